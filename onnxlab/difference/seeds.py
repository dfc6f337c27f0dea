"""The pairs that a matching starts from: by names, or by positions."""

from collections.abc import Iterable

from onnxlab.difference.flow import Flow
from onnxlab.difference.matching import Matching, Pair
from onnxlab.difference.parts import Part, Parts, origin_of


def by_position(a: Parts, b: Parts) -> Matching:
    """Inputs and outputs, where both models have as many."""
    sides = ((a.inputs, b.inputs), (a.outputs, b.outputs))
    return Matching(pair for xs, ys in sides if len(xs) == len(ys) for pair in zip(xs, ys, strict=True))


def by_name(a: Parts, b: Parts, flow_a: Flow, flow_b: Flow) -> Matching:
    """Inputs and outputs, and nodes if most of their names are credible: a neighbour has the same name too."""
    ends = [*namesakes(a.inputs, b.inputs), *namesakes(a.outputs, b.outputs)]
    nodes = namesakes(a.of_kind("node"), b.of_kind("node"))
    agreeing = {x for x, y in nodes if not _neighbours(flow_a, x).isdisjoint(_neighbours(flow_b, y))}
    if 2 * len(agreeing) <= len(nodes):
        return Matching(ends)
    credible = [(x, y) for x, y in nodes if x in agreeing or flow_a.label(x) == flow_b.label(y)]
    # An output that is an inner tensor of the other model is no renamed output.
    paired = {part for pair in ends for part in pair}
    unpaired = ((part, other) for own, other in ((a, b), (b, a)) for part in (*own.inputs, *own.outputs))
    barred = [part for part, other in unpaired if part not in paired and part.name in other.catalog.values]
    return Matching([*ends, *credible], barred)


def namesakes(ours: Iterable[Part], theirs: Iterable[Part]) -> list[Pair]:
    named = {part.name: part for part in theirs}
    return [(part, named.pop(part.name)) for part in ours if part.name in named]


def _neighbours(flow: Flow, part: Part) -> set[tuple[object, ...]]:
    sources = ((origin_of(port)[0], slot) for slot, port in part.reads.items())
    readers = flow.readers.get(part, ())
    return {(p.name, p.op, slot) for p, slot in sources} | {(p.name, p.op, slot, i) for p, slot, i in readers}
