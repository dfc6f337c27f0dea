"""What the samples tried, and what they did not."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from onnxlab.accuracy.calibration import Branch, Calibration
from onnxlab.accuracy.evaluation import Evaluation
from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.formats.arrays import is_float
from onnxlab.graph.elements import plain_shape
from onnxlab.graph.walk import fed_inputs, name_of
from onnxlab.reports.findings import Finding
from onnxlab.reports.html import coverage_page
from onnxlab.runtime.extents import Extent

_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """What was tried and what was not. `str` says it in sentences."""

    given: int
    """The number of the caller's samples."""
    generated: int
    """The number of seeded samples, which are made when the caller has none."""
    derived: int
    """The number of further samples that were made from those."""
    skipped: int
    """Of all those, the number on which the reference gives nothing to compare."""
    dimensions: Mapping[str, tuple[int, int]] = field(hash=False)
    """The least and the largest size of each open dimension. One without a name is called `input[axis]`."""
    values: Mapping[str, tuple[float, float]] = field(hash=False)
    """The least and the largest finite value of each input that has numbers."""
    branches_never_ran: tuple[Branch, ...]
    """The subgraphs that no sample entered, each as its `node` and its `attribute`."""
    never_ran: tuple[str, ...]
    """The nodes in those, and in the functions that only they call."""
    outputs_never_compared: tuple[str, ...]
    """Those that count, and in which the reference gave no finite number on any sample."""
    outputs_ignored: tuple[str, ...]
    """Those that `outputs` leaves out."""

    @property
    def note(self) -> Finding | None:
        """What never ran, if anything."""
        if not self.branches_never_ran:
            return None
        branches = tuple(Finding("branch", node, attribute=attribute) for node, attribute in self.branches_never_ran)
        return Finding("branches_never_ran", *self.never_ran, branches=branches)

    @property
    def sentences(self) -> tuple[str, ...]:
        counts = {"given": self.given, "generated": self.generated, "derived": self.derived, "skipped": self.skipped}
        findings = [Finding("samples_tried", **counts)]
        for kind, ranges in (("sizes_tried", self.dimensions), ("values_tried", self.values)):
            parts = tuple(Finding("range", name=name, low=low, high=high) for name, (low, high) in ranges.items())
            findings += [Finding(kind, ranges=parts)] if parts else []
        findings += filter(None, [self.note])
        for kind, names in (("never_compared", self.outputs_never_compared), ("ignored", self.outputs_ignored)):
            findings += [Finding(f"outputs_{kind}", outputs=tuple(map(repr, names)))] if names else []
        return tuple(map(str, findings))

    def __str__(self) -> str:
        return " ".join(self.sentences)

    def _repr_html_(self) -> str:
        return coverage_page(self.sentences)


def coverage(evaluator: OutputEvaluator, evaluation: Evaluation, calibration: Calibration | None) -> Coverage:
    """Of the samples in `evaluation`. A model without subgraphs needs no `calibration`."""
    samples, graph = evaluator.samples, evaluator.model.graph
    tried = {*evaluation.errors, *evaluation.skipped}
    own = sum(index < samples.n_given for index in tried)
    shapes = {name_of(value): plain_shape(value.shape) for value in fed_inputs(graph)}
    dimensions: dict[str, tuple[int, int]] = {}
    values: dict[str, tuple[float, float]] = {}

    def see_shape(name: str, shape: tuple[int, ...]) -> None:
        for axis, (size, symbol) in enumerate(zip(shape, shapes.get(name) or [None] * len(shape), strict=False)):
            if not isinstance(symbol, int) or symbol < 0:
                _widen(dimensions, symbol if isinstance(symbol, str) else f"{name}[{axis}]", size, size)

    for index in evaluation.errors:
        for name, fed in samples[index].items():
            for array in _arrays(fed):
                see_shape(name, array.shape)
                if array.dtype.kind in "iub" and array.size:
                    _widen(values, name, int(array.min()), int(array.max()))
                elif is_float(array) and array.dtype.kind != "c" and np.isfinite(array).any():
                    _widen(values, name, *Extent.of(array)[1:])
    for name, shape in sorted(evaluation.later_shapes):
        see_shape(name, shape)
    never_ran = {} if calibration is None else calibration.never_ran
    return Coverage(
        given=0 if samples.generated else own,
        generated=own if samples.generated else 0,
        derived=len(tried) - own,
        skipped=len(evaluation.skipped - evaluation.errors.keys()),
        dimensions=dimensions,
        values=values,
        branches_never_ran=tuple(never_ran),
        never_ran=_without((name for names in never_ran.values() for name in names), ()),
        outputs_never_compared=_without(evaluator.outputs, evaluation.compared) if evaluation.compared else (),
        outputs_ignored=_without(map(name_of, graph.outputs), evaluator.outputs),
    )


def _arrays(value: Any) -> list[np.ndarray]:
    """A sequence has several, and an empty optional none."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, np.ndarray)]


def _widen(ranges: dict[str, tuple[_Number, _Number]], name: str, low: _Number, high: _Number) -> None:
    least, largest = ranges.get(name, (low, high))
    ranges[name] = min(least, low), max(largest, high)


def _without(names: Iterable[str], others: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in dict.fromkeys(names) if name not in others)
