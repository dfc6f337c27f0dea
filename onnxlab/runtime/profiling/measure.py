"""Profile a model."""

import statistics
from numbers import Integral

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError
from onnxlab.graph.elements import dtype_name
from onnxlab.graph.scopes import node_scopes
from onnxlab.graph.walk import name_of
from onnxlab.runtime.devices import Device, DeviceSpec, find_device
from onnxlab.runtime.failures import frees_sessions
from onnxlab.runtime.generate import GENERATED_NOTE, generate
from onnxlab.runtime.inputs import Sample, prepare
from onnxlab.runtime.profiling import notes
from onnxlab.runtime.profiling.kernels import Run, all_calls
from onnxlab.runtime.profiling.mapping import map_kernels
from onnxlab.runtime.profiling.measurements import Span
from onnxlab.runtime.profiling.memory import peak_bytes
from onnxlab.runtime.profiling.result import Profile
from onnxlab.runtime.profiling.shapes import run_shapes
from onnxlab.runtime.profiling.source import Source
from onnxlab.runtime.profiling.table import Row, kernel_rows
from onnxlab.runtime.profiling.timing import time_runs
from onnxlab.runtime.profiling.tracing import trace
from onnxlab.runtime.program import Program
from onnxlab.runtime.progress import Progress, stage
from onnxlab.runtime.providers import is_emulated
from onnxlab.runtime.session import Values


@frees_sessions
def profile(model: ir.Model, sample: Sample | None, spec: DeviceSpec, repeats: int, progress: Progress) -> Profile:
    import pandas as pd

    if isinstance(repeats, bool) or not isinstance(repeats, Integral | int) or repeats < 1:
        raise InputError(f"`repeats` is {repeats!r}, and must be a whole number of at least 1.")
    device = find_device(spec)
    values, times, floats, remarks = _whole_runs(model, sample, device, repeats, progress)
    advance = stage(progress, 0.55, 0.9, "Timing each node")
    source = Source(model)
    plan, runs = trace(source, device, values, advance)
    progress(0.9, "Counting each node's work")
    typical = sorted(runs, key=lambda run: run.duration)[len(runs) // 2] if runs else Run(0, 0, [])
    calls = list(all_calls(typical.calls))
    shapes = run_shapes(source, values, calls)
    rows = kernel_rows(source, map_kernels(source, plan), runs, typical, shapes, node_scopes(model))
    remarks += notes.kernel_notes(list(rows.values()), device, statistics.median(times)) if runs else [notes.TOO_LONG]
    inputs = {name: value.nbytes for name, value in values.items() if isinstance(value, np.ndarray)}
    is_traced = bool(runs) and all(kernel.outputs for kernel in rows)
    positions = {kernel: position for position, kernel in enumerate(rows)}
    return Profile(
        times_ms=times,
        nodes=pd.DataFrame(rows.values(), columns=list(Row._fields)).astype(_NUMBERS),
        peak_bytes=peak_bytes(typical.calls, inputs, plan.outputs) if is_traced else None,
        device=device.name,
        notes=tuple(remarks),
        _model=model,
        _floats=floats,
        _rows=tuple(rows.values()),
        _spans=tuple(
            Span(positions[c.kernel], (c.event["ts"] - typical.start) / 1000, c.event["dur"] / 1000, not c.inner)
            for c in calls
        ),
    )


_FLOATS = (ir.DataType.FLOAT16, ir.DataType.BFLOAT16, ir.DataType.FLOAT, ir.DataType.DOUBLE)
_NUMBERS = {"time_ms": float, "shared": bool, "launch_only": bool, "flops": float, "bytes": float}


def _whole_runs(
    model: ir.Model, sample: Sample | None, device: Device, repeats: int, progress: Progress
) -> tuple[Values, tuple[float, ...], str, list[str]]:
    """The inputs, the times, the float types, and notes. The session ends here, to leave the traced one its memory."""
    given = None if sample is None else prepare(model, sample)
    advance = stage(progress, 0, 0.55, "Timing whole runs")
    program = Program(model, device, faithful=False)
    session = program.session(dict.fromkeys(map(name_of, model.graph.outputs)))
    values = generate(model, session.run) if given is None else given
    is_bound = session.hold(values)
    applies = {
        GENERATED_NOTE: sample is None,
        notes.EMULATED: is_emulated(device.provider),
        notes.UNBOUND: not device.is_cpu and not is_bound,
        notes.WIDENED: device.is_cpu and ir.DataType.FLOAT16 in program.dtypes,
    }
    floats = "+".join(dtype_name(dtype) for dtype in _FLOATS if dtype in program.dtypes)
    return values, time_runs(session, repeats, advance), floats, [note for note, holds in applies.items() if holds]
