"""The rules that make a larger selection from a smaller one."""

from collections import Counter
from collections.abc import Sequence

from onnxlab.draw.outline import Item, Outline
from onnxlab.errors import InputError
from onnxlab.graph.network import Network
from onnxlab.graph.selection import Selection


def grown(selection: Selection, rule: str, outline: Outline) -> set[str]:
    """Raises `InputError` where a rule does not apply, since nothing at all would seem to happen."""
    names = set(selection._names)
    if rule == "all":
        return set(outline.network)
    if not names:
        raise InputError("Select a node first.")
    if rule == "operator":
        ops = {outline.network.nodes[name]["op"] for name in names}
        return {name for name, node in outline.network.nodes.items() if node["op"] in ops}
    if rule == "twins":
        return _twins(names, outline)
    if rule == "between":
        between = set((selection.downstream() & selection.upstream())._names)
        if between == names:
            raise InputError("Nothing lies between these. Shift-click two nodes, one of which leads to the other.")
        return between
    return set((selection.upstream() if rule == "upstream" else selection.downstream())._names)


def _twins(nodes: set[str], outline: Outline) -> set[str]:
    """`nodes`, and those at the same place in every copy of a block that they lie in."""
    if not (found := outline.series_around(nodes)):
        raise InputError("The selection lies in no repeated block.")
    for copies in found:
        places = _places(copies, outline.network)
        taken = {places[name] for name in nodes & places.keys()}
        nodes |= {name for name, place in places.items() if place in taken}
    return nodes


def _places(copies: Sequence[Item], network: Network) -> dict[str, object]:
    """A node's kind, and its number among those of the kind in its copy. Where a copy lacks some, its name decides."""

    def kind(name: str) -> tuple[str, ...]:
        node = network.nodes[name]
        return node["op"], node["role"], "".join(char for char in "/".join(node["scope"]) if not char.isdigit())

    kinds = [{name: kind(name) for name in copy.nodes} for copy in copies]
    tallies = [Counter(copy.values()) for copy in kinds]
    even = {each for each, number in tallies[0].items() if all(tally[each] == number for tally in tallies)}
    places: dict[str, object] = {}
    for copy in kinds:
        seen: Counter[object] = Counter()
        for name, each in copy.items():
            key = each if each in even else (*each, name.rpartition("/")[2])
            seen[key] += 1
            places[name] = key, seen[key]
    return places
