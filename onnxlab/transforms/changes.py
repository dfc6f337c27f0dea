"""What a transform did, and what it left alone."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import onnx_ir as ir

from onnxlab.draw.markup import first
from onnxlab.draw.numbers import count
from onnxlab.draw.pages import changes_page
from onnxlab.draw.terminal import join_lines, truncated
from onnxlab.graph.walk import all_nodes, name_of

_MOST_OF_A_KIND = 3


@dataclass(frozen=True)
class Change:
    """One thing that a transform did or left alone."""

    node: str
    """A name. It is empty for a record about the whole model."""
    applied: bool
    message: str
    """For people. Programs read `kind` and `figures`, since the wording may change."""
    kind: str = "other"
    figures: Mapping[str, object] = field(default_factory=dict, hash=False)
    """The numbers and names that the message quotes."""
    nodes: tuple[str, ...] = ()
    """`node`, and then any other node that is involved."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "nodes", tuple(filter(None, dict.fromkeys((self.node, *self.nodes)))))


class Changes(tuple[Change, ...]):
    """The records of one transform. `print` lists them, with those that repeat as one."""

    def __new__(cls, records: Iterable[Change] = ()) -> "Changes":
        return super().__new__(cls, records)

    def __repr__(self) -> str:
        applied = {change.node for change in self if change.applied}
        return f"<Changes: {len(applied):,} applied, {len({change.node for change in self} - applied):,} left alone>"

    def __str__(self) -> str:
        return join_lines(self._lines())

    def _repr_html_(self) -> str:
        return changes_page(self._rows())

    def _lines(self, hint: str = "") -> list[str]:
        lines = [f"{title} ({names}): {text}" if names else text for title, text, names in self._rows()]
        return truncated(lines, hint=hint) or ["No changes."]

    def _rows(self) -> list[tuple[str, str, str]]:
        """A title, a message and the first nodes of each group. Many messages of one kind share a row."""
        kinds: dict[tuple[bool, str], dict[str, list[Change]]] = {}
        for change in sorted(self, key=lambda change: not change.applied):
            kinds.setdefault((change.applied, change.kind), {}).setdefault(change.message, []).append(change)
        rows = []
        for by_message in kinds.values():
            groups = list(by_message.values())
            if is_merged := len(groups) > _MOST_OF_A_KIND:
                groups = [[change for group in groups for change in group]]
            for group in groups:
                names = list(dict.fromkeys(change.node for change in group if change.node))
                title = f"{count(len(names), 'node')} {'changed' if group[0].applied else 'left alone'}"
                text = f"For example: {group[0].message}" if is_merged else group[0].message
                rows.append((title if names else "", text, first(names, 3)))
        return rows


def differences(before: ir.Model, after: ir.Model) -> Iterator[Change]:
    """Records for a transform that keeps none: the nodes that were removed, added or changed, by name."""
    old, new = ({name_of(node): node for node in all_nodes(model)} for model in (before, after))
    yield from (Change(name, True, "Removed.", "removed") for name in old if name not in new)
    for name, node in new.items():
        if name not in old:
            yield Change(name, True, "Added.", "added")
        elif _form(node) != _form(old[name]):
            yield Change(name, True, "Its operator, attributes or tensors changed.", "rewritten")
        elif not all(map(_same_weight, old[name].inputs, node.inputs)):
            yield Change(name, True, "Reads a weight whose values changed.", "weight_changed")


def _form(node: ir.Node) -> object:
    plain = (a for a in node.attributes.values() if a.type not in (ir.AttributeType.GRAPH, ir.AttributeType.GRAPHS))
    attributes = {a.name: a.value.numpy().tolist() if hasattr(a.value, "numpy") else repr(a) for a in plain}
    return (
        node.op_identifier(),
        repr(sorted(attributes.items())),
        [value and value.name for value in (*node.inputs, *node.outputs)],
    )


def _same_weight(a: ir.Value | None, b: ir.Value | None) -> bool:
    x, y = (None if value is None else value.const_value for value in (a, b))
    if x is None or y is None or x is y:
        return x is y
    return (x.dtype, x.shape) == (y.dtype, y.shape) and (x.dtype is ir.DataType.STRING or x.tobytes() == y.tobytes())
