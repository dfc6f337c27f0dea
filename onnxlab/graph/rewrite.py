"""Splice a graph: add nodes with a `Builder`, connect them with `replace_value`, and remove what they replace."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.graph.names import Namer
from onnxlab.graph.walk import bodies, name_of, read_values


class Builder:
    """Adds nodes beside `anchor`. They are named after it, with `infix` and their operator, and share its scope."""

    def __init__(self, anchor: ir.Node, fresh: Namer, infix: str = "_") -> None:
        self._anchor, self._fresh, self._infix = anchor, fresh, infix

    def op(self, op: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        """Add a node before the anchor."""
        self._anchor.prepend(node := self._node(op, inputs, attributes))
        return node.outputs[0]

    def constant(self, values: Any, dtype: type[np.generic]) -> ir.Value:
        """A Constant node, which unlike an initializer is also allowed in a function and in IR version 3."""
        return self.op("Constant", value=ir.Tensor(np.asarray(values, dtype)))

    def after(self, op: str, value: ir.Value, *inputs: ir.Value | None, **attributes: Any) -> ir.Node:
        """Add a node between `value`, an output of the anchor, and its consumers. A graph output stays `value`."""
        uses = value.uses()
        self._anchor.append(node := self._node(op, (value, *inputs), attributes))
        for consumer, index in uses:
            consumer.replace_input_with(index, node.outputs[0])
        return node

    def _node(self, op: str, inputs: Iterable[ir.Value | None], attributes: dict[str, Any]) -> ir.Node:
        name = self._fresh(f"{name_of(self._anchor)}{self._infix}{op}")
        node = ir.node(op, list(inputs), attributes, name=name, metadata_props=scope_metadata(self._anchor))
        node.outputs[0].name = self._fresh(f"{name}_output")
        return node


def scope_metadata(node: ir.Node | None) -> dict[str, str]:
    """The metadata that puts a new node in the scope of `node`."""
    namespace = None if node is None else node.metadata_props.get("namespace")
    return {"namespace": namespace} if namespace else {}


def insert_after_source(source: ir.Value, node: ir.Node) -> None:
    """Put `node` where it is visible to every consumer of `source`."""
    producer, graph = source.producer(), source.graph
    assert graph is not None
    if producer is not None:
        producer.append(node)
    elif not len(graph):
        graph.append(node)
    elif graph[0] is not node:
        graph[0].prepend(node)


def move_nodes(source: ir.Graph, before: ir.Node) -> list[ir.Value]:
    """Move all nodes of `source` into another graph. Returns the values that were its outputs."""
    outputs, nodes = list(source.outputs), list(source)
    source.outputs.clear()
    source.remove(nodes)
    before.prepend(nodes)
    return outputs


def replace_value(old: ir.Value, new: ir.Value) -> None:
    """`new` takes over the consumers of `old`, and everything that `replace_output` moves."""
    for consumer, index in old.uses():
        consumer.replace_input_with(index, new)
    replace_output(old, new)


def replace_output(old: ir.Value, new: ir.Value) -> None:
    """`new` takes over the name and the declared type of `old`, and its place among the graph's outputs."""
    if old.is_graph_output() and (graph := old.graph) is not None:
        for index in [index for index, output in enumerate(graph.outputs) if output is old]:
            graph.outputs[index] = new
    new.type, new.shape = old.type, old.shape
    swap_names(old, new)


def can_be_output(value: ir.Value, graph: ir.Graph | None) -> bool:
    """Whether `value` can take the name of an output of `graph`. Otherwise it needs an Identity."""
    return value.producer() is not None and value.graph is graph and not value.is_graph_output()


def swap_names(a: ir.Value, b: ir.Value) -> None:
    """Swap the names, doc strings and metadata of two node outputs."""
    a.name, b.name = b.name, a.name
    a.doc_string, b.doc_string = b.doc_string, a.doc_string
    notes = dict(a.metadata_props), dict(b.metadata_props)
    for value, note in zip((b, a), notes, strict=True):
        value.metadata_props.clear()
        value.metadata_props.update(note)


def is_used(node: ir.Node) -> bool:
    return any(value.uses() or value.is_graph_output() for value in node.outputs)


def remove_node(node: ir.Node) -> None:
    """The outer values that its subgraphs read lose those uses too."""
    assert node.graph is not None
    for inner in (inner for _, body in bodies(node) for inner in ir.traversal.RecursiveGraphIterator(body)):
        for index in range(len(inner.inputs)):
            inner.replace_input_with(index, None)
    node.graph.remove(node, safe=True)


def remove_unread(values: Iterable[ir.Value | None]) -> list[ir.Node]:
    """Remove what computes `values`, as far as nothing else reads it. Returns the removed nodes."""
    removed, pending = [], list(values)
    while pending:
        value = pending.pop()
        if value is None or value.graph is None or value.uses() or value.is_graph_output() or value.is_graph_input():
            continue
        if (producer := value.producer()) is None:
            del value.graph.initializers[name_of(value)]
        elif not is_used(producer):
            pending += read_values(producer)
            remove_node(producer)
            removed.append(producer)
    return removed
