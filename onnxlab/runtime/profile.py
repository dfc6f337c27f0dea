"""Where the time goes."""

import bisect
import json
import re
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx_ir as ir

from onnxlab.draw.numbers import duration
from onnxlab.draw.pages import profile_page
from onnxlab.errors import InputError
from onnxlab.graph.walk import all_nodes, bodies, name_of
from onnxlab.runtime.devices import CPU, find_device
from onnxlab.runtime.generate import GENERATED_NOTE, generate
from onnxlab.runtime.inputs import Sample, prepare
from onnxlab.runtime.program import Program
from onnxlab.runtime.progress import Progress

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_WARM_UP = 2
_TRACED = 3


@dataclass(frozen=True, eq=False, repr=False)
class Profile:
    """The timing of a model on a device."""

    latency_ms: float
    """The median time of a whole run, with tracing off. It includes copying inputs and outputs."""
    nodes: "pd.DataFrame"
    """`node op device time_ms` for each kernel, slowest first. A fused kernel counts for the node it is named after."""
    device: str
    notes: tuple[str, ...]

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Bars of the time that each operator takes."""
        from onnxlab.draw.charts import bars

        return bars(self._times_by("op"), "time per run (ms)", ax)

    def _times_by(self, column: str) -> dict[str, float]:
        return {str(key): float(time) for key, time in self.nodes.groupby(column).time_ms.sum().items()}

    def __repr__(self) -> str:
        generated = "; generated inputs" * (GENERATED_NOTE in self.notes)
        return f"<Profile {duration(self.latency_ms)} on {self.device}{generated}>"

    def _repr_html_(self) -> str:
        return profile_page(self.latency_ms, self.device, self.nodes, self.notes)


def profile(model: ir.Model, sample: Sample | None, device_name: str, repeats: int, progress: Progress) -> Profile:
    import pandas as pd

    if repeats < 1:
        raise InputError(f"`repeats` is {repeats}, and must be at least 1.")
    device, outputs = find_device(device_name), dict.fromkeys(map(name_of, model.graph.outputs))
    given = None if sample is None else prepare(model, sample)
    program = Program(model, device, faithful=False)
    session = program.session(outputs)
    feeds = session.feeds(generate(model, session.run) if given is None else given)
    times, runs = [], 2 * _WARM_UP + repeats + _TRACED
    for done in range(_WARM_UP + repeats):
        progress(done / runs, "Timing whole runs")
        times.append(_timed(lambda: session.run_feeds(feeds)))
    with tempfile.TemporaryDirectory() as folder:

        def traced(options: Any) -> None:
            options.enable_profiling, options.profile_file_prefix = True, str(Path(folder) / "trace")

        session = program.session(outputs, configure=traced)
        try:
            for done in range(len(times), runs):
                progress(done / runs, "Timing each node")
                session.run_feeds(feeds)
        finally:
            trace = Path(session.runtime.end_profiling())
        events = json.loads(trace.read_bytes())
    rows = [(*key, statistics.median(each) / 1000) for key, each in _kernel_times(model, events).items()]
    nodes = pd.DataFrame(rows, columns=["node", "op", "device", "time_ms"])
    nodes = nodes.sort_values("time_ms", ascending=False, ignore_index=True)

    latency, notes = statistics.median(times[_WARM_UP:]), [GENERATED_NOTE] * (sample is None)
    if nodes.time_ms.sum() > 1.5 * latency:
        notes.append("Tracing slows such short kernels down, so their times add up to more than a run takes.")
    if device != CPU:
        notes.append("On a GPU, a node's time is the cost of launching its kernel. Only the latency includes its work.")
        if on_cpu := int((nodes.device == "cpu").sum()):
            notes.append(f"{on_cpu} of {len(nodes)} kernels ran on the CPU.")
    elif ir.DataType.FLOAT16 in program.dtypes:
        notes.append("The CPU computes most float16 nodes in float32, so this says nothing about a GPU's speed.")
    return Profile(latency, nodes, device.name, tuple(notes))


def _timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def _kernel_times(model: ir.Model, events: list[dict[str, Any]]) -> dict[tuple[str, str, str], list[float]]:
    """Microseconds by node, operator and device, in each run after the warm-up."""
    nodes = list(all_nodes(model))
    owners = {name_of(value): node for node in nodes for value in node.outputs} | {
        name_of(node): node for node in nodes
    }
    # The CPU provider's Cast of a float16 weight counts for a node that reads the weight.
    owners = {name_of(value): node for node in nodes for value in node.inputs if value is not None} | owners
    starts = sorted(event["ts"] for event in events if event["name"] == "model_run")[_WARM_UP:]
    totals: dict[tuple[str, str, str], list[float]] = defaultdict(lambda: [0.0] * len(starts))
    for event in events:
        if event.get("cat") == "Node" and event["name"].endswith("_kernel_time") and event["ts"] >= starts[0]:
            kernel = event["name"].removesuffix("_kernel_time").removeprefix("InsertedPrecisionFreeCast_")
            # The optimizer names a new kernel after a node or a tensor that it replaces, and adds a suffix.
            prefixes = (kernel[: match.start()] for match in reversed(list(re.finditer("[/_]|$", kernel))))
            owner = next((owners[prefix] for prefix in prefixes if prefix and prefix in owners), None)
            if owner is None or not any(bodies(owner)):  # The time of a Loop is that of its body, over again.
                device = event["args"]["provider"].removesuffix("ExecutionProvider").lower()
                key = kernel if owner is None else name_of(owner), event["args"]["op_name"], device
                totals[key][bisect.bisect(starts, event["ts"]) - 1] += event["dur"]
    return totals
