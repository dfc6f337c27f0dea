"""`diff` and its result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING

from onnxlab.difference.findings import Comparison, Verb
from onnxlab.difference.merging import Merger
from onnxlab.difference.search import find
from onnxlab.draw.differences import diff_overlay, diff_page
from onnxlab.draw.overlays import Overlay
from onnxlab.draw.terminal import join_lines, truncated
from onnxlab.graph.network import Network
from onnxlab.graph.walk import name_of
from onnxlab.model import Model, Source, load

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Difference:
    name: str
    """In the second model or, for what was removed, in the first."""
    kind: str
    """`node`, `weight`, `input` or `output`."""
    message: str


class Differences(tuple[Difference, ...]):
    """Records, in a tuple for which `in` also takes a name."""

    def __contains__(self, item: object) -> bool:
        return item in self._names if isinstance(item, str) else super().__contains__(item)

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(record.name for record in self)


@dataclass(frozen=True, eq=False, repr=False)
class Diff:
    """What differs between two models. It is false if only names do, and `print` lists its records."""

    added: Differences
    removed: Differences
    retyped: Differences
    """The same thing with another dtype. A weight that is only rounded is not `changed` as well."""
    changed: Differences
    """Another operator, or other attributes, values, shapes or sources."""
    renamed: Mapping[str, str]
    """From a name in the first model to that in the second. Where a node and a tensor share one, the node counts."""
    _before: Model
    _after: Model
    _comparison: Comparison

    def __bool__(self) -> bool:
        return any(self._lists.values())

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The second model's graph with the removed nodes in it, opened at the first differences."""
        from onnxlab.draw.figure import plot_graph

        return plot_graph(self._network(), self._overlay(), ax)

    def _network(self) -> Network:
        """In the form of `Model.to_networkx`, and the same object each time."""
        return self._merged

    def _overlay(self) -> Overlay:
        return diff_overlay(self._merged, {name: {verb for verb, _ in marks} for name, marks in self._marks.items()})

    @property
    def _sources(self) -> dict[str, str]:
        return self._merger.sources

    @cached_property
    def _notes(self) -> dict[str, list[str]]:
        return {name: [sentence for _, sentence in marks] for name, marks in self._marks.items()}

    @cached_property
    def _merger(self) -> Merger:
        return Merger(self._comparison)

    @cached_property
    def _merged(self) -> Network:
        return self._merger.network(self._before.to_networkx(), self._after.to_networkx())

    @cached_property
    def _marks(self) -> dict[str, list[tuple[str, str]]]:
        return self._merger.marks()

    @property
    def _lists(self) -> dict[str, Differences]:
        return {"added": self.added, "removed": self.removed, "retyped": self.retyped, "changed": self.changed}

    @property
    def _summary(self) -> str:
        counts = ", ".join(f"{len(records):,} {verb}" for verb, records in self._lists.items() if records)
        return (counts or "no differences") + (f"; {len(self.renamed):,} renamed" if self.renamed else "")

    def _lines(self, hint: str = "") -> list[str]:
        sections = {
            verb: [f"  {r.kind} {r.name}: {r.message}" for r in records] for verb, records in self._lists.items()
        }
        sections["renamed"] = [f"  {old} → {new}" for old, new in self.renamed.items()]
        lines = [self._summary.capitalize()]
        for verb, rows in sections.items():
            if rows:
                lines += [verb.title(), *truncated(rows, hint=hint)]
        return lines

    def __str__(self) -> str:
        return join_lines(self._lines())

    def __repr__(self) -> str:
        return f"<Diff: {self._summary}>"

    def _repr_html_(self) -> str:
        rows = {verb: [(r.kind, r.name, r.message) for r in records] for verb, records in self._lists.items()}
        return diff_page(self._summary, rows, self._network(), self._overlay())


def diff(a: Source, b: Source) -> Diff:
    """The nodes, weights, inputs and outputs that were added, removed, retyped or changed from `a` to `b`.

    Both are anything that `load` takes. Things are matched by name where the names are credible, else by structure.

    Examples:
        >>> text = '<opset_import: ["" : 18]> g (float[2,2] x) => (float[2,2] y) { [%s] y = Softmax %s (x) }'
        >>> diff(text % ("old", "<axis = 0>"), text % ("new", "")).changed
        (Difference(name='new', kind='node', message='axis: 0 → -1'),)
    """
    before, after = load(a), load(b)
    comparison = find(before._catalog, after._catalog)

    def records(verb: Verb) -> Differences:
        chosen = (change for change in comparison.all if change.verb == verb)
        return Differences(Difference(p.name, p.kind if p.node is None else "node", text) for _, p, text in chosen)

    renamed = MappingProxyType({old: new for old, new in dict(_names(comparison)).items() if old != new})
    lists = records("added"), records("removed"), records("retyped"), records("changed")
    return Diff(*lists, renamed, before, after, comparison)


def _names(comparison: Comparison) -> Iterable[tuple[str, str]]:
    """Tensors, then the model's own, then nodes: of two that share a name, the later counts."""
    pairs = comparison.pairs.items()
    # A Cast or a bypass at an output moves the output's name to another tensor, which renames nothing.
    ours, theirs = ({part.name for part in parts.outputs} for parts in (comparison.a, comparison.b))
    tensors = ((name_of(p), name_of(q)) for x, y in pairs for p, q in zip(x.values, y.values, strict=False))
    yield from ((p, q) for p, q in tensors if p and q and p not in ours and q not in theirs)
    yield from ((x.name, y.name) for x, y in pairs if x.node is None and x.kind != "body" and y.node is None)
    yield from ((x.name, y.name) for x, y in pairs if x.node and y.node and x.name != y.name)
