"""The nodes that must stay in float32 to fix a fault.

One node is rarely enough: a result that did not fit overflows in the next Cast, and a node that amplifies rounding
needs inputs that were not rounded.
"""

import math
from collections.abc import Iterable, Sequence

from onnxlab.errors import RunError
from onnxlab.formats import float_format
from onnxlab.graph.walk import is_op, name_of, read_values
from onnxlab.precision.measure import relative_error
from onnxlab.precision.suspects import Evidence, Suspect
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.session import Values
from onnxlab.runtime.slices import run_part
from onnxlab.transforms.dequantize.forms import is_quantized

_DEPTHS = 6
_HEADROOM = 2


def nodes_to_keep(evidence: Evidence, suspects: Sequence[Suspect]) -> list[tuple[str, ...]]:
    """For each fault, names of the reference's nodes, in its order."""
    amplifying = [s for s in suspects if s.kind in ("rounding", "decision") and evidence.bench.narrow]
    amplifying = [suspect for suspect in amplifying if suspect.reshaped is None]
    ancestry = _Ancestry(evidence, amplifying)
    tensors = [ancestry.enough(s) if s in amplifying else _with_it(evidence, s) for s in suspects]
    nodes = [node for node in evidence.bench.judge.model.graph if not is_op(node, "Shape", "Size")]
    return [tuple(name_of(n) for n in nodes if any(value.name in names for value in n.outputs)) for names in tensors]


def _with_it(evidence: Evidence, suspect: Suspect) -> set[str]:
    if suspect.kind in ("overflow", "underflow"):
        return _until_it_fits(evidence, suspect)
    if suspect.reshaped is not None and evidence.bench.narrow:  # Even the smallest error can change the decision.
        kept = {suspect.row.pair.tensor}
        for name, row in reversed(list(evidence.rows.items())):
            kept.update(row.pair.sources if name in kept else ())
        return {name for name in kept if evidence.rows[name].pair.narrow}
    if suspect.kind == "edit" or not suspect.row.pair.quantized:  # No type fixes that.
        return set()
    # A tensor stays quantized for as long as a quantized layer reads it.
    readers = evidence.readers(suspect.row) if suspect.row.pair.format else []
    rows = [suspect.row, *(row for row in readers if any(map(is_quantized, row.pair.nodes)))]
    nodes = (node for row in rows for node in row.pair.origin if not is_op(node, "Constant"))
    return {name_of(value) for node in nodes for value in node.outputs} - {""}


def _until_it_fits(evidence: Evidence, suspect: Suspect) -> set[str]:
    """The faulty tensor, and those after it for as long as they are computed from one that does not fit."""
    bench, start = evidence.bench, suspect.row.pair.tensor

    def misfits(name: str) -> bool:
        if name not in evidence.rows:
            return False
        fit = evidence.rows[name].fit
        lost = suspect.kind == "underflow" and bool(fit.n_zero)
        return lost or fit.peak * _HEADROOM > bench.format.max or fit.tiny_error > bench.noise / 4

    kept = {start, *(symptom.row.pair.tensor for symptom in suspect.symptoms)}
    spilling = {start} if suspect.operand is None else set()
    for node in bench.judge.model.graph:
        outputs = [name_of(value) for value in node.outputs]
        if any(value.name in spilling for value in read_values(node)):
            kept.update(outputs)
        if not kept.isdisjoint(outputs):
            spilling.update(filter(misfits, outputs))
    return kept - {""}


class _Ancestry:
    """Tries more and more of the nodes before a fault in float32, on the values that the candidate gives them."""

    def __init__(self, evidence: Evidence, suspects: Sequence[Suspect]) -> None:
        self._evidence, bench = evidence, evidence.bench
        self._regions = {suspect: self._grow(suspect.row.pair.tensor) for suspect in suspects}
        borders = {name for regions in self._regions.values() for region in regions for name in self._border(region)}
        results = borders | {suspect.row.pair.tensor for suspect in suspects}
        self._expected = run_part(bench.reference, sorted(results), bench.reference_feeds) if suspects else {}
        # A value that another fault has ruined will be right once that fault is fixed, so it counts as rounded.
        sound = [bench.pairs[name] for name in sorted(borders) if evidence.rows[name].agreement.error < 8 * bench.noise]
        self._given: Values = {name: self._expected[name] for name in borders}
        for name in self._floats(borders):
            self._given[name] = float_format(bench.pairs[name].dtype).round(self._given[name])
        self._given |= bench.computed(sound, {}) if sound else {}

    def _border(self, region: Iterable[str]) -> set[str]:
        return {source for name in region for source in self._evidence.rows[name].pair.sources} - set(region)

    def _floats(self, names: Iterable[str]) -> set[str]:
        return {name for name in names if self._evidence.rows[name].pair.dtype.is_floating_point()}

    def _grow(self, tensor: str) -> list[set[str]]:
        regions = [{tensor}]
        while len(regions) < _DEPTHS and (more := self._floats(self._border(regions[-1]))):
            regions.append(regions[-1] | more)
        return regions

    def enough(self, suspect: Suspect) -> set[str]:
        bench, tensor = self._evidence.bench, suspect.row.pair.tensor
        # If the outputs respond in proportion, this much error at the node uses half of the tolerance.
        share = suspect.row.made / suspect.effect if 0 < suspect.effect < math.inf else 1.0
        allowed = min(share, 1.0) * bench.judge.tolerance / 2 if bench.noise_of(suspect.row.pair) else 0.0
        for region in self._regions[suspect]:
            given = {**bench.reference_feeds, **{name: self._given[name] for name in self._border(region)}}
            try:
                found = run_part(bench.reference, [tensor], given)[tensor]
            except OutOfMemoryError:
                raise
            except RunError:
                continue
            if relative_error(self._expected[tensor], found) <= allowed:
                return region
        everything = {tensor}
        for name, row in reversed(list(self._evidence.rows.items())):
            if name in everything:
                everything.update(row.pair.sources)
        # A comparison gives no float, and still computes in one.
        rows = self._evidence.rows
        return {name for name in everything if self._floats([name, *rows[name].pair.sources])}
