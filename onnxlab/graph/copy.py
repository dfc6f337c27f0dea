"""A copy of a model that is safe to change."""

import contextlib

import onnx_ir as ir

from onnxlab.errors import OnnxLabError
from onnxlab.graph.bulk import in_bulk
from onnxlab.graph.order import cycles, is_undefined
from onnxlab.graph.proto import light_copy
from onnxlab.graph.walk import all_graphs


@in_bulk()
def working_copy(model: ir.Model, failure: type[OnnxLabError] | None) -> ir.Model:
    """A sorted copy that shares the weights. Raises `failure`, if given, for a cycle or an undefined tensor.

    The copy shares type objects too: assign a value a new `.type`, and never set its `.dtype`.
    """
    try:
        return model.clone()
    except RuntimeError:  # onnx-ir clones only sorted graphs.
        pass
    for graph in all_graphs(model):
        if failure and (problem := _undefined_tensor(graph) or _cycle(graph)):
            raise failure(f"{problem} Fix the graph first, for example with model.edit.")
    copy = light_copy(model)
    for root in (copy.graph, *(function.graph for function in copy.functions.values())):
        with contextlib.suppress(ValueError):  # A cycle has no order.
            root.sort()
    return copy


def _undefined_tensor(graph: ir.Graph) -> str | None:
    for node in graph:
        for value in node.inputs:
            if value is not None and is_undefined(value):
                return f"Node {node.name!r} reads {value.name!r}, which nothing produces."
    return next(
        (f"Nothing produces the output {value.name!r}." for value in graph.outputs if is_undefined(value)), None
    )


def _cycle(graph: ir.Graph) -> str | None:
    names = (", ".join(repr(node.name) for node in cycle[:8]) for cycle in cycles(graph))
    return next((f"These nodes form a cycle: {text}." for text in names), None)
