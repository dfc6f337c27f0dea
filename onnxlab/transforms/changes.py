"""What a transform did, and what it left alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import onnx_ir as ir

from onnxlab.draw.pages import changes_page
from onnxlab.graph.walk import all_nodes, name_of


@dataclass(frozen=True)
class Change:
    node: str
    applied: bool
    message: str


class Changes(tuple[Change, ...]):
    """The records of one transform, in a tuple that shows itself briefly."""

    def __new__(cls, records: Iterable[Change] = ()) -> "Changes":
        return super().__new__(cls, records)

    def __repr__(self) -> str:
        applied = {change.node for change in self if change.applied}
        return f"<Changes: {len(applied):,} applied, {len({change.node for change in self} - applied):,} left alone>"

    def _repr_html_(self) -> str:
        return changes_page([(change.node, change.applied, change.message) for change in self])


def differences(before: ir.Model, after: ir.Model) -> Iterator[Change]:
    """Records for a transform that keeps none: the nodes that went, came or changed, by name."""
    old, new = ({name_of(node): node for node in all_nodes(model)} for model in (before, after))
    yield from (Change(name, True, "Removed.") for name in old if name not in new)
    for name, node in new.items():
        if name not in old:
            yield Change(name, True, "Added.")
        elif _form(node) != _form(old[name]):
            yield Change(name, True, "Has another operator, or other attributes or tensors.")
        elif not all(map(_same_weight, old[name].inputs, node.inputs)):
            yield Change(name, True, "Reads a weight whose values changed.")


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
