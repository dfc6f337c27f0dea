"""Add a few nodes to a graph."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.graph.names import Namer
from onnxlab.graph.walk import name_of


class Builder:
    """Inserts nodes before `anchor`, named after it, so that they are drawn in its scope."""

    def __init__(self, anchor: ir.Node, fresh: Namer) -> None:
        self._anchor, self._fresh = anchor, fresh

    def op(self, op: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        name = self._fresh(f"{name_of(self._anchor)}_{op}")
        node = ir.node(op, inputs, attributes, name=name, metadata_props=scope_metadata(self._anchor))
        node.outputs[0].name = self._fresh(f"{name}_output")
        self._anchor.prepend(node)
        return node.outputs[0]

    def constant(self, values: Any, dtype: type[np.generic]) -> ir.Value:
        """A Constant node, which unlike a weight is also allowed in a function and in IR version 3."""
        return self.op("Constant", value=ir.Tensor(np.asarray(values, dtype)))


def scope_metadata(node: ir.Node | None) -> dict[str, str]:
    """The metadata that puts a new node in the scope of `node`."""
    namespace = None if node is None else node.metadata_props.get("namespace")
    return {"namespace": namespace} if namespace else {}


def insert_after_source(source: ir.Value, node: ir.Node) -> None:
    """Put `node` where it is visible to every reader of `source`."""
    producer, graph = source.producer(), source.graph
    assert graph is not None
    if producer is not None:
        producer.append(node)
    elif not len(graph):
        graph.append(node)
    elif graph[0] is not node:
        graph[0].prepend(node)


def swap_names(a: ir.Value, b: ir.Value) -> None:
    """Let two node outputs trade their names, and what the model says about them."""
    a.name, b.name = b.name, a.name
    a.doc_string, b.doc_string = b.doc_string, a.doc_string
    notes = dict(a.metadata_props), dict(b.metadata_props)
    for value, note in zip((b, a), notes, strict=True):
        value.metadata_props.clear()
        value.metadata_props.update(note)
