"""Remove the nodes that a model does not need.

onnx-ir's passes for this take any operator to be free of effects, and merge nodes that omit different outputs.
"""

from collections.abc import Collection

import onnx_ir as ir

from onnxlab.graph.rewrite import is_used, remove_node
from onnxlab.graph.walk import RANDOM_OPS, all_graphs, bodies, is_op, name_of
from onnxlab.infer.schemas import opset_of
from onnxlab.runtime.signatures import signature


def merge_repeats(model: ir.Model) -> None:
    for graph in all_graphs(model):
        first: dict[object, ir.Node] = {}
        for node in graph:
            if any(bodies(node)) or not _is_pure(node, model) or any(value.is_graph_output() for value in node.outputs):
                continue
            attributes = sorted(
                ir.serde.serialize_attribute(a).SerializeToString() for a in node.attributes.values() if not a.is_ref()
            )
            references = sorted((a.name, a.ref_attr_name) for a in node.attributes.values() if a.is_ref())
            given = tuple(bool(value.name) for value in node.outputs)
            original = first.setdefault((node.op_identifier(), node.inputs, given, *attributes, *references), node)
            for value, other in zip(node.outputs, original.outputs, strict=True) if original is not node else ():
                value.replace_all_uses_with(other)


def remove_unused(model: ir.Model) -> None:
    """An operator that is not known stays, since it may send or write something."""
    for graph in reversed(list(all_graphs(model))):
        for node in reversed(list(graph)):
            if not is_used(node) and _is_known(node, model):
                remove_node(node)
    for graph in all_graphs(model):
        for weight in list(graph.initializers.values()):
            if not (weight.uses() or weight.is_graph_input() or weight.is_graph_output()):
                del graph.initializers[name_of(weight)]


def called_functions(model: ir.Model, nodes: Collection[ir.Node]) -> set[ir.OperatorIdentifier]:
    called, pending = set(), list(nodes)
    while pending:
        node = pending.pop()
        pending += [inner for _, body in bodies(node) for inner in body]
        if (key := node.op_identifier()) in model.functions and key not in called:
            called.add(key)
            pending += model.functions[key]
    return called


def _parts(node: ir.Node, model: ir.Model, calls: tuple[object, ...] = ()) -> list[ir.Node]:
    """The operators that `node` runs."""
    inner = [part for _, body in bodies(node) for child in body for part in _parts(child, model, calls)]
    if (key := node.op_identifier()) not in model.functions or key in calls:
        return [node, *inner]
    return inner + [part for child in model.functions[key] for part in _parts(child, model, (*calls, key))]


def _is_known(node: ir.Node, model: ir.Model) -> bool:
    return all(signature(p.domain, p.op_type, opset_of(model.opset_imports, p.domain)) for p in _parts(node, model))


def _is_pure(node: ir.Node, model: ir.Model) -> bool:
    parts = _parts(node, model)
    return _is_known(node, model) and not any(part.domain or is_op(part, *RANDOM_OPS, "Dropout") for part in parts)
