"""Cut a selection out as a model of its own."""

from collections.abc import Collection

import onnx_ir as ir

from onnxlab.errors import InputError, TransformError
from onnxlab.graph.walk import RANDOM_OPS, bodies, is_op, name_of, nested_graphs, read_values
from onnxlab.infer import facts
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.prune import called_functions
from onnxlab.transforms.site import Known


def extract(model: ir.Model, known: Known, nodes: Collection[str]) -> Changes:
    """What the nodes read from others is an input, unless it is constant. What others read of them is an output."""
    graph = model.graph
    chosen = [node for node in graph if node.name in nodes]
    _require_top_level(model, chosen, nodes)
    kept = set(chosen) | _constants_before(graph, chosen)
    read = dict.fromkeys(value for node in graph if node in kept for value in read_values(node))
    inputs = [value for value in graph.inputs if value in read]
    borders = [value for value in read if value.producer() is not None and value.producer() not in kept]
    wanted = {value for node in graph if node not in kept for value in read_values(node)}
    outputs = [value for value in graph.outputs if value.producer() in kept and name_of(value.producer()) in nodes]  # type: ignore[arg-type]
    outputs += [
        v for node in chosen for v in node.outputs if v in wanted and v not in outputs and not is_op(node, "Constant")
    ]
    if len(chosen) == len(graph):  # With outputs that are inputs or weights, which belong to no node.
        outputs = list(graph.outputs)
        inputs = [value for value in graph.inputs if value in read or value in outputs]
    outputs = outputs or [value for value in chosen[-1].outputs if value.name]

    for value in (*borders, *outputs):
        _declare(value, known)
    graph.outputs[:] = outputs
    for value in borders:
        stand_in = ir.Value(name=value.name, type=value.type, shape=value.shape, doc_string=value.doc_string)
        stand_in.metadata_props.update(value.metadata_props)
        value.replace_all_uses_with(stand_in)
        inputs.append(stand_in)
    graph.inputs[:] = inputs
    removed = [node for node in graph if node not in kept]
    graph.remove(removed)
    for name in [name for name, weight in graph.initializers.items() if weight not in read and weight not in outputs]:
        del graph.initializers[name]
    _drop_uncalled_functions(model)
    return Changes(
        [
            *(Change(name_of(node), False, "Kept.", "kept") for node in chosen),
            *(Change(name_of(node), True, "Removed.", "removed") for node in removed),
        ]
    )


def _require_top_level(model: ir.Model, chosen: list[ir.Node], nodes: Collection[str]) -> None:
    """A node in a body comes along with the node that holds or calls it, and cannot come without."""
    if not nodes:
        raise InputError("There is nothing to extract: the selection is empty.")
    graphs = [inner for node in chosen for _, body in bodies(node) for inner in nested_graphs(body)]
    graphs += [inner for key in called_functions(model, chosen) for inner in nested_graphs(model.functions[key].graph)]
    covered = {name_of(node) for members in (chosen, *graphs) for node in members}
    if strays := sorted(set(nodes) - covered):
        raise TransformError(
            f"Node {strays[0]!r} lies in a subgraph or a function, and cannot run by itself. "
            "Select the node that holds or calls it too."
        )


def _constants_before(graph: ir.Graph, chosen: list[ir.Node]) -> set[ir.Node]:
    constant: set[ir.Node | None] = set()
    for node in graph:
        if not is_op(node, *RANDOM_OPS) and all(
            v.is_initializer() or v.producer() in constant for v in read_values(node)
        ):
            constant |= {node} if node.inputs or is_op(node, "Constant") else set()
    found, pending = set(), list(chosen)
    while pending:
        for source in (value.producer() for value in read_values(pending.pop())):
            if source is not None and source in constant and source not in found:
                found.add(source)
                pending.append(source)
    return found


def _declare(value: ir.Value, known: Known) -> None:
    if value.is_graph_output():
        return
    fact = known[name_of(value)]
    shape = facts.shape_of(fact)
    if fact.type is None or (shape is None and not facts.kind_of(fact)):
        raise TransformError(
            f"The cut would pass through {value.name!r}, from node {name_of(value.producer() or value)!r}, whose "
            f"{'type' if fact.type is None else 'rank'} is not known. Cut elsewhere, or declare it with model.edit."
        )
    value.type, value.shape = fact.type, None if shape is None else ir.Shape(shape)


def _drop_uncalled_functions(model: ir.Model) -> None:
    for key in model.functions.keys() - called_functions(model, model.graph):
        del model.functions[key]
