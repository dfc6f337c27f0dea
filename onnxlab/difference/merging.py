"""Both models on one graph: the second, with the nodes that only the first has."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from onnxlab.difference.findings import Comparison, PartChange
from onnxlab.difference.parts import Part, origin_of
from onnxlab.graph.names import Namer
from onnxlab.graph.network import Network
from onnxlab.graph.order import sorted_knots
from onnxlab.graph.scopes import Scope


class Merger:
    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison
        fresh = Namer([*comparison.a.catalog.nodes, *comparison.b.catalog.nodes])
        gone = [f.part.name for f in comparison.all if f.verb == "removed" and f.part.node is not None]
        taken = comparison.b.catalog.nodes
        self.sources = {fresh(f"{name} (removed)") if name in taken else name: name for name in gone}
        """The names in the first model of the removed nodes, by their vertices."""
        self._vertices = {x.name: y.name for x, y in comparison.pairs.items() if x.node and y.node}
        self._vertices.update((name, vertex) for vertex, name in self.sources.items())

    def marks(self) -> dict[str, list[tuple[str, str]]]:
        """By vertex, a verb and a sentence for each thing that differs there."""
        found = self._comparison
        touching: dict[Part, list[Part]] = defaultdict(list)
        for part in (*found.a.all, *found.b.all):
            for port in part.reads.values():
                for source in {port[0], origin_of(port)[0]}:
                    touching[source].append(part)
        ours = set(found.a.all)
        marks: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for change in sorted(found.all, key=lambda change: change.part.kind != "node"):
            part = change.part
            others = [] if part.kind == "node" else [part.reads[0][0]] if part.kind == "output" else touching[part]
            for at in dict.fromkeys(other for other in (part, *others) if other.node is not None):
                if (vertex := self._vertices.get(at.name) if at in ours else at.name) is not None:
                    marks[vertex].append(_mark(change, at is part, marks[vertex]))
        return dict(marks)

    def network(self, before: Network, after: Network) -> Network:
        """Takes `after` over."""
        if not self.sources:
            return after
        vertices = self._vertices
        position = {name: float(index) for index, name in enumerate(after)}
        last = -1.0
        for vertex in (vertices[name] for name in before if name in vertices):
            last = position.setdefault(vertex, last + 1 / (len(self.sources) + 1))
        after.add_nodes_from((vertex, before.nodes[name]) for vertex, name in self.sources.items())
        for source, reader, data in before.edges(data=True):
            ends = [vertices[name] for name in (source, reader) if name in vertices]
            if len(ends) == 2 and any(end in self.sources for end in ends):
                after.add_edge(*ends, **data)
        for x, y in self._comparison.pairs.items():
            if x.kind in ("input", "output"):
                nodes = map(vertices.get, before.graph[f"{x.kind}s"][x.name]["nodes"])
                after.graph[f"{y.kind}s"][y.name]["nodes"] += [name for name in nodes if name in self.sources]
        order = [vertex for knot in sorted_knots(after, position.__getitem__) for vertex in knot]  # type: ignore[arg-type]
        for vertex, scope in dict(self._scopes(before, after, order)).items():
            after.nodes[vertex]["scope"] = scope
        merged = Network(**after.graph)
        merged.add_nodes_from((vertex, after.nodes[vertex]) for vertex in order)
        merged.add_edges_from(after.edges(data=True))
        return merged

    def _scopes(self, before: Network, merged: Network, order: list[str]) -> Iterator[tuple[str, Scope]]:
        """Where the models have other scopes, a removed node joins that of a node next to it."""
        kept = {name: vertex for name, vertex in self._vertices.items() if vertex not in self.sources}
        if 2 * sum(before.nodes[x]["scope"] == merged.nodes[y]["scope"] for x, y in kept.items()) >= len(kept):
            return
        scopes = {vertex: data["scope"] for vertex, data in merged.nodes.items() if vertex not in self.sources}
        sweeps: list[tuple[list[str], Mapping[str, Any]]] = [(order[::-1], merged.succ), (order, merged.pred)]
        for sweep, neighbours in sweeps:
            for vertex in (vertex for vertex in sweep if vertex not in scopes):
                if (near := next((other for other in neighbours[vertex] if other in scopes), None)) is not None:
                    scopes[vertex] = scopes[near]
        yield from ((vertex, scopes.get(vertex, ())) for vertex in self.sources)


def _mark(change: PartChange, is_own: bool, earlier: list[tuple[str, str]]) -> tuple[str, str]:
    verb, part, message = change
    if is_own:
        return verb, f"{verb.capitalize()}: {message}."
    # To a node that stays, a weight that comes or goes is a change.
    fate = earlier[0][0] if earlier and earlier[0][0] in ("added", "removed") else None
    sentence = f"{part.kind.capitalize()} {part.values[0].name!r} {verb}: {message}."
    return fate or ("retyped" if verb == "retyped" else "changed"), sentence
