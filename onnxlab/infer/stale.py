"""Declared shapes from before an input was made dynamic by hand. ONNX Runtime folds them into constants."""

import re
from weakref import WeakSet

import onnx_ir as ir

from onnxlab.graph.elements import plain_shape
from onnxlab.graph.walk import all_nodes, bodies, defined_values, fed_inputs, is_op, nested_graphs, read_values
from onnxlab.infer import facts
from onnxlab.infer.schemas import Signatures

_CURRENT: WeakSet[ir.Model] = WeakSet()
"""The models that were found to have no stale shape."""


def drop_stale_shapes(model: ir.Model, signatures: Signatures, original: ir.Model | None = None) -> None:
    """If `model` is a fresh copy of `original`, then later copies of that are not searched again."""
    if original not in _CURRENT and may_be_stale(model.graph):
        from onnxlab.infer.analysis import Analysis

        if (analysis := Analysis.of(model, signatures)).stale:
            ranks = {value: len(value.shape) for value in model.graph.outputs if value.shape is not None}
            forget_shapes(model)
            for value, rank in ranks.items():
                found = facts.shape_of(analysis.facts[value])
                value.shape = ir.Shape([None] * rank if found is None else found)
            return
    if original is not None:
        _CURRENT.add(original)


def forget_shapes(model: ir.Model) -> None:
    """All but those of the model's inputs and weights, and of a Loop's counter and condition, which it requires."""
    loops = (body for node in all_nodes(model) if is_op(node, "Loop") for _, body in bodies(node))
    spared = {*model.graph.inputs, *(value for body in loops for value in body.inputs[:2])}
    for graph in nested_graphs(model.graph):
        for value in defined_values(graph):
            if not value.is_initializer() and value not in spared:
                value.shape = None


def may_be_stale(graph: ir.Graph) -> bool:
    """A quick test that spares most models the inference: no inner shape mentions some dynamic size of an input."""
    computed = set(fed_inputs(graph))
    for node in graph:
        if not is_op(node, "Shape", "Size") and not computed.isdisjoint(read_values(node)):
            computed.update(node.outputs)
    results = [value for value in computed if not value.is_graph_input() and not all(map(_ends, value.consumers()))]
    inner = {dim for value in results for dim in plain_shape(value.shape) or ()}
    sizes = (dim for value in fed_inputs(graph) for dim in plain_shape(value.shape) or ())
    symbols = {word for dim in inner if isinstance(dim, str) for word in (dim, *re.findall(r"[\w.]+", dim))}
    is_open = (dim is None or (dim < 0 if isinstance(dim, int) else dim not in symbols) for dim in sizes)
    return any(is_open) and any(map(_has_unconfirmed_size, results))


def _ends(node: ir.Node) -> bool:
    """The Cast that restores an output's type. What it reads has the shape that the exporter gave the output."""
    return is_op(node, "Cast") and node.outputs[0].is_graph_output() and not node.outputs[0].uses()


def _has_unconfirmed_size(value: ir.Value) -> bool:
    """A Concat, such as that of a key-value cache, has the sizes of an input of the model on all its other axes."""
    shape, node = plain_shape(value.shape) or (), value.producer()
    fixed = {axis: dim for axis, dim in enumerate(shape) if isinstance(dim, int)}
    if fixed and node is not None and is_op(node, "Concat") and node.inputs and (first := node.inputs[0]) is not None:
        joined = node.attributes["axis"].value if "axis" in node.attributes else None
        if (
            isinstance(joined, int)
            and first.is_graph_input()
            and len(given := plain_shape(first.shape) or ()) == len(shape)
        ):
            return any(axis == joined % len(shape) or dim != given[axis] for axis, dim in fixed.items())
    return bool(fixed)
