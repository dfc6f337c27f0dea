"""Cast a model, and keep in float32 only what its accuracy needs."""

import math
import time
from dataclasses import dataclass

import numpy.typing as npt
import onnx_ir as ir

from onnxlab.draw.numbers import count, error_text
from onnxlab.draw.pages import fix_page
from onnxlab.errors import InputError
from onnxlab.fixing.search import Search
from onnxlab.graph.elements import Nodes, dtype_name
from onnxlab.graph.summary import bytes_by_dtype
from onnxlab.infer.type_text import FLOATS, LOW
from onnxlab.model import Model, Source, load
from onnxlab.precision.caveats import caveats
from onnxlab.precision.judge import Judge, Metric
from onnxlab.precision.samples import Inputs
from onnxlab.runtime.devices import CPU, DeviceSpec, find_device
from onnxlab.runtime.failures import frees_sessions
from onnxlab.runtime.generate import GENERATED_NOTE
from onnxlab.runtime.program import Program
from onnxlab.runtime.progress import Progress, reporting
from onnxlab.transforms.cast import float_type


@dataclass(frozen=True, eq=False, repr=False)
class Fix:
    """A cast model, and the error that was measured on that very model."""

    model: Model
    kept: list[str]
    """The nodes that stay float32 for accuracy, those that the caller asked for among them."""
    error: float
    tolerance: float
    notes: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return self.error <= self.tolerance

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        generated = "; generated inputs" * (GENERATED_NOTE in self.notes)
        state = "ok" if self.ok else "not ok"
        return f"<Fix {state}: error {error_text(self.error)}, {count(len(self.kept), 'node')} kept{generated}>"

    def _repr_html_(self) -> str:
        return fix_page(self.error, self.tolerance, self.kept, self.notes)


@frees_sessions
def autocast(
    model: Source,
    inputs: Inputs | None = None,
    *,
    dtype: npt.DTypeLike = "float16",
    device: DeviceSpec = "cpu",
    tolerance: float = 1e-2,
    metric: Metric | None = None,
    keep: Nodes | None = None,
    budget_s: float | None = None,
    progress: Progress | bool = True,
) -> Fix:
    """Cast `model` to `dtype`, searching by experiment for few nodes to keep in float32 so that it meets `tolerance`.

    `inputs`, `device`, `tolerance`, `metric` and `progress` are as in `compare`; the reference runs on the CPU.
    Nodes in `keep` stay in any case. After `budget_s` seconds no further trial starts, and the best so far is returned.
    """
    deadline = time.monotonic() + (math.inf if budget_s is None else budget_s)
    model, target = load(model), float_type(dtype)
    if target not in LOW:
        raise InputError(f"autocast narrows to float16 or bfloat16. For {dtype_name(target)}, use model.cast.")
    pinned, where = model._names(keep) or frozenset(), find_device(device)
    with reporting(progress) as report:
        report(0.0, "Loading the model")
        search = Search(
            model, target, pinned, Judge(model._ir, inputs, CPU, tolerance, metric), where, report, deadline
        )
        best = search.run()
        program = Program(best.model._ir, where, comparable=True)
        limits = list(caveats(search.judge, best.sample, best.model._ir, program))
    notes = _share_of_weights(best.model, target)
    if best.error > search.judge.tolerance:
        notes.append("No trial met the tolerance. This is the nearest.")
    if search.out_of_time:
        notes.append("The time ran out. A longer search may keep fewer nodes.")
    notes += limits
    kept = [node.name for node in model.nodes if node.name in best.kept | pinned]
    return Fix(best.model, kept, best.error, search.judge.tolerance, tuple(notes))


def _share_of_weights(model: Model, dtype: ir.DataType) -> list[str]:
    counts = {type_: size / type_.itemsize for type_, size in bytes_by_dtype(model._ir).items() if type_ in FLOATS}
    total = sum(counts.values())
    return (
        [f"{math.floor(100 * counts.get(dtype, 0) / total)}% of the weights are {dtype_name(dtype)}."] if total else []
    )
