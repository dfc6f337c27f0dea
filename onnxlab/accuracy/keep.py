"""The nodes that must stay in float32 to fix a fault.

One node is rarely enough: a result that did not fit overflows in the next Cast, and a node that amplifies rounding
needs inputs that were not rounded.
"""

import math
from collections.abc import Iterable, Sequence

from onnxlab.accuracy.fault_candidates import FaultCandidate, Measurements
from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.errors import RunError
from onnxlab.formats import float_format
from onnxlab.graph.walk import is_op, name_of, read_values
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.partition import run_part
from onnxlab.runtime.session import Values
from onnxlab.transforms.dequantize.forms import is_quantized

_DEPTHS = 6
_FEW = 32
_HEADROOM = 2


def nodes_to_keep(measurements: Measurements, faults: Sequence[FaultCandidate]) -> list[tuple[str, ...]]:
    """For each fault, names of the reference's nodes, in its order."""
    amplifying = [fault for fault in faults if amplifies(measurements, fault)]
    ancestry = _Ancestry(measurements, amplifying)
    tensors = [ancestry.enough(s) if s in amplifying else _with_it(measurements, s) for s in faults]
    nodes = [node for node in measurements.models.evaluator.model.graph if not is_op(node, "Shape", "Size")]
    return [tuple(name_of(n) for n in nodes if any(value.name in names for value in n.outputs)) for names in tensors]


def amplifies(measurements: Measurements, fault: FaultCandidate) -> bool:
    """Whether the fault goes once the node's inputs are exact enough."""
    return fault.kind in ("rounding", "decision") and measurements.models.narrow and fault.reshaped is None


def most_kept(measurements: Measurements) -> int:
    """With more nodes than this, `keep` is no fix but the float32 model again."""
    return max(_FEW, len(measurements.rows) // 2)


def _with_it(measurements: Measurements, fault: FaultCandidate) -> set[str]:
    if fault.kind in ("overflow", "underflow"):
        return _until_it_fits(measurements, fault)
    if fault.reshaped is not None and measurements.models.narrow:  # Even the smallest error can change the decision.
        kept = {fault.row.pair.tensor}
        for name, row in reversed(list(measurements.rows.items())):
            kept.update(row.pair.sources if name in kept else ())
        return {name for name in kept if measurements.rows[name].pair.narrow}
    if fault.kind == "edit" or not fault.row.pair.quantized:  # No type fixes that.
        return set()
    # A tensor stays quantized for as long as a quantized layer reads it.
    readers = measurements.readers(fault.row) if fault.row.pair.format else []
    rows = [fault.row, *(row for row in readers if any(map(is_quantized, row.pair.nodes)))]
    nodes = (node for row in rows for node in row.pair.origin if not is_op(node, "Constant"))
    return {name_of(value) for node in nodes for value in node.outputs} - {""}


def _until_it_fits(measurements: Measurements, fault: FaultCandidate) -> set[str]:
    """The faulty tensor, and those after it for as long as they are computed from one that does not fit."""
    models, start = measurements.models, fault.row.pair.tensor

    def misfits(name: str) -> bool:
        if name not in measurements.rows:
            return False
        fit = measurements.rows[name].fit
        lost = fault.kind == "underflow" and bool(fit.n_zero)
        return lost or fit.peak * _HEADROOM > models.format.max or fit.tiny_error > models.noise / 4

    kept = {start, *(symptom.row.pair.tensor for symptom in fault.symptoms)}
    spilling = {start} if fault.operand is None else set()
    for node in models.evaluator.model.graph:
        outputs = [name_of(value) for value in node.outputs]
        if any(value.name in spilling for value in read_values(node)):
            kept.update(outputs)
        if not kept.isdisjoint(outputs):
            spilling.update(filter(misfits, outputs))
    return kept - {""}


class _Ancestry:
    """Tries more and more of the nodes before a fault in float32, on the values that the candidate gives them."""

    def __init__(self, measurements: Measurements, faults: Sequence[FaultCandidate]) -> None:
        self._measurements, models = measurements, measurements.models
        self._regions = {fault: self._grow(fault.row.pair.tensor) for fault in faults}
        borders = {name for regions in self._regions.values() for region in regions for name in self._border(region)}
        results = borders | {fault.row.pair.tensor for fault in faults}
        self._expected = run_part(models.reference, sorted(results), models.reference_feeds) if faults else {}
        # A value that another fault has ruined will be right once that fault is fixed, so it counts as rounded.
        sound = [
            models.pairs[name] for name in sorted(borders) if measurements.rows[name].agreement.error < 8 * models.noise
        ]
        self._given: Values = {name: self._expected[name] for name in borders}
        for name in self._floats(borders):
            self._given[name] = float_format(models.pairs[name].dtype).round(self._given[name])
        self._given |= models.computed(sound, {}) if sound else {}

    def _border(self, region: Iterable[str]) -> set[str]:
        return {source for name in region for source in self._measurements.rows[name].pair.sources} - set(region)

    def _floats(self, names: Iterable[str]) -> set[str]:
        return {name for name in names if self._measurements.rows[name].pair.dtype.is_floating_point()}

    def _grow(self, tensor: str) -> list[set[str]]:
        regions = [{tensor}]
        while len(regions) < _DEPTHS and (more := self._floats(self._border(regions[-1]))):
            regions.append(regions[-1] | more)
        return regions

    def enough(self, fault: FaultCandidate) -> set[str]:
        models, tensor = self._measurements.models, fault.row.pair.tensor
        # If the outputs respond in proportion, this much error at the node uses half of the tolerance.
        share = fault.row.made / fault.effect if 0 < fault.effect < math.inf else 1.0
        allowed = min(share, 1.0) * models.evaluator.tolerance / 2 if models.noise_of(fault.row.pair) else 0.0
        for region in self._regions[fault]:
            given = {**models.reference_feeds, **{name: self._given[name] for name in self._border(region)}}
            try:
                found = run_part(models.reference, [tensor], given)[tensor]
            except OutOfMemoryError:
                raise
            except RunError:
                continue
            if relative_error(self._expected[tensor], found) <= allowed:
                return region
        everything = {tensor}
        for name, row in reversed(list(self._measurements.rows.items())):
            if name in everything:
                everything.update(row.pair.sources)
        # A comparison gives no float, and still computes in one.
        rows = self._measurements.rows
        return {name for name in everything if self._floats([name, *rows[name].pair.sources])}
