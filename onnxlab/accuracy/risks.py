"""The 16-bit tensors that come near overflow, on any sample and at any depth."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from onnxlab.accuracy import masks
from onnxlab.accuracy.calibration import Calibration
from onnxlab.accuracy.layerwise import Row
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.formats import HALF_TYPES
from onnxlab.graph.scopes import node_scopes
from onnxlab.graph.walk import all_nodes, name_of, read_values
from onnxlab.infer.type_text import element
from onnxlab.reports.findings import Finding, Risk
from onnxlab.runtime.subgraphs import types_by_name

_NEAR = 4


class Extreme(NamedTuple):
    """A large tensor of the reference, which has 16 bits in the candidate."""

    tensor: str
    node: str
    op: str
    sources: Sequence[str]
    peak: float
    sample: int
    overflows: bool
    is_mask: bool


def extremes(models: ModelPair, rows: Sequence[Row], sample: int, calibration: Calibration | None) -> list[Extreme]:
    """The largest first. `rows` are of `sample`. Of a chain of overflows, only the start is given."""
    end = models.format.max
    peaks = {name: peak for name, peak in (calibration.peaks if calibration else {}).items() if peak.size * _NEAR > end}
    found = {
        p.tensor: Extreme(p.tensor, p.node, p.op, p.sources, row.fit.peak, sample, bool(row.fit.n_over), row.has_mask)
        for row in rows
        if (p := row.pair).dtype in HALF_TYPES
    }
    found |= {each.tensor: each for each in _unmeasured(models, peaks.keys() - {row.pair.tensor for row in rows})}
    for name in (name for name in found.keys() & peaks.keys() if peaks[name].size > found[name].peak):
        (size, where, is_negative), own = peaks[name], found[name]
        is_mask = own.is_mask or (is_negative and own.peak < masks.LEAST and size >= 1e9)
        found[name] = own._replace(peak=size, sample=where, overflows=own.overflows or size > end, is_mask=is_mask)
    over = {name for name, each in found.items() if each.overflows}
    near = (each for each in found.values() if end / _NEAR < each.peak <= end)
    first = (found[name] for name in found if name in over and over.isdisjoint(found[name].sources))
    return sorted([*near, *(each for each in first if not each.is_mask)], key=lambda each: -each.peak)


def _unmeasured(models: ModelPair, names: Collection[str]) -> Iterator[Extreme]:
    """Those in a body that the table's sample did not enter. They are paired by the name of their node."""
    reference = models.evaluator.model
    inner = (node for node in all_nodes(reference) if names and node.graph is not reference.graph)
    if not (made := [(node, value) for node in inner for value in node.outputs if value.name in names]):
        return
    types, theirs = types_by_name(models.shown), {node.name: node for node in all_nodes(models.shown)}
    for node, value in made:
        outputs = theirs[node.name].outputs if node.name in theirs else ()
        if any(
            other.index() == value.index() and element(types.get(name_of(other))) in HALF_TYPES for other in outputs
        ):
            sources = list(map(name_of, read_values(node)))
            yield Extreme(name_of(value), name_of(node), node.op_type, sources, 0.0, 0, False, False)


def risks(models: ModelPair, found: Sequence[Extreme], worst: int) -> list[Risk]:
    scopes = node_scopes(models.shown) if found else {}

    def risk(each: Extreme) -> Risk:
        kind = "harmless_overflow" if each.overflows else "near_overflow"
        return Risk(
            node=each.node,
            kind=kind,
            op=each.op,
            scope=scopes.get(each.node, ()),
            cause=Finding(kind, each.node, peak=each.peak, format=models.format.name, limit=models.format.max),
            tensor=each.tensor,
            peak=each.peak,
            sample=each.sample,
            remarks=() if each.sample == worst else (Finding("on_sample", index=each.sample),),
        )

    return list(map(risk, found))
