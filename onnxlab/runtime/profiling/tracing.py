"""Run a model with the runtime's tracing on, and leave no file behind."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx

from onnxlab.errors import RunError
from onnxlab.graph.walk import name_of
from onnxlab.runtime.config import Config
from onnxlab.runtime.devices import Device
from onnxlab.runtime.profiling.kernels import Plan, Run, read_runs
from onnxlab.runtime.profiling.source import Source
from onnxlab.runtime.profiling.timing import WARM_UP
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Session, Values

TRACED = 3
_OPTIMIZED = "optimized.onnx"
_FORCED = "forceCpuNodeNames"  # WebGPU's option names nodes, a line each, and the traced ones have other names.


def trace(source: Source, device: Device, values: Values, advance: Callable[[float], None]) -> tuple[Plan, list[Run]]:
    """The optimized graph, and the runs after the warm-up."""
    # After an interruption the session may still hold its file open, which Windows then cannot delete.
    with tempfile.TemporaryDirectory(prefix="onnxlab-", ignore_cleanup_errors=True) as folder:
        try:
            session, plan = _open(source, device, Path(folder))
            session.hold(values)
            for done in range(WARM_UP + TRACED):
                advance(done / (WARM_UP + TRACED))
                session.time()
            file = session.end_trace()
        except RunError as error:
            error.args = (source.unlabel(str(error)),)
            raise
        events = json.loads(file.read_bytes(), object_hook=_without_thread_statistics)
    # The runtime stops recording at a million events, which may leave only the warm-up.
    return plan, read_runs(events, plan)[-TRACED:]


def _open(source: Source, device: Device, folder: Path) -> tuple[Session, Plan]:
    traced = Config(trace_to=str(folder / "trace"))
    given = dict(device.options)
    if _FORCED in given:
        given[_FORCED] = "\n".join(source.labels(given[_FORCED].split("\n")))
    program = Program(source.model, replace(device, options=tuple(given.items())), faithful=False)
    outputs = dict.fromkeys(map(name_of, source.model.graph.outputs))
    try:
        session = program.session(outputs, replace(traced, save_to=str(folder / _OPTIMIZED)))
    except RunError as error:
        if "contains compiled nodes" not in str(error):  # As those of TensorRT, which cannot be saved.
            raise
        return program.session(outputs, traced), Plan()
    return session, _saved_plan(folder)


def optimized_plan(source: Source, device: Device) -> Plan:
    """The optimized graph alone, which needs no run."""
    with tempfile.TemporaryDirectory(prefix="onnxlab-") as folder:
        outputs = dict.fromkeys(map(name_of, source.model.graph.outputs))
        program = Program(source.model, device, faithful=False)
        program.session(outputs, Config(save_to=str(Path(folder) / _OPTIMIZED)))
        return _saved_plan(Path(folder))


def _saved_plan(folder: Path) -> Plan:
    return Plan.of(onnx.load(folder / _OPTIMIZED, load_external_data=False).graph)


def _without_thread_statistics(entry: dict[str, Any]) -> dict[str, Any]:
    entry.pop("thread_scheduling_stats", None)  # They are most of a trace.
    return entry
