"""How much arithmetic each node does."""

import math
from collections.abc import Mapping

import onnx_ir as ir

from onnxlab.graph.walk import all_nodes, constant_of, name_of
from onnxlab.runtime.profiling.flops import PRODUCTS, flops


def flops_by_node(model: ir.Model, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, float]:
    """For the nodes of the main graph, whose tensors have `shapes`."""

    def shape_of(value: ir.Value | None) -> tuple[int, ...] | None:
        tensor = None if value is None else constant_of(value)
        return tuple(tensor.shape.numpy()) if tensor is not None else shapes.get(name_of(value)) if value else None

    return {name_of(node): amount for node in model.graph if not math.isnan(amount := flops(node, shape_of))}


def hides_products(model: ir.Model) -> bool:
    """Whether a subgraph or a function has products, so that much of the work is not known."""
    return any(node.op_type in PRODUCTS and node.graph is not model.graph for node in all_nodes(model))
