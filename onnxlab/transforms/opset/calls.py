"""Write into a function what it takes from its calls, with a copy for each call that differs."""

from collections import defaultdict

import onnx_ir as ir

from onnxlab.graph.names import Namer
from onnxlab.graph.walk import all_nodes, call_attributes, defined_values, name_of, nested_graphs
from onnxlab.transforms.changes import Change


def specialize(model: ir.Model, node: str) -> list[Change]:
    """One step for the function that holds `node`, or for one that calls it. Empty if there is none to take."""
    function = next((f for f in model.functions.values() if any(n.name == node for n in f.all_nodes())), None)
    if function is None:
        return []
    calls = [call for call in all_nodes(model) if call.op_identifier() == function.identifier()]
    if not calls:
        del model.functions[function.identifier()]
        return [Change(node, True, f"Removed with function {function.name!r}, which nothing calls.", "removed")]
    if (handing_on := next(filter(_has_reference, calls), None)) is not None:
        return specialize(model, name_of(handing_on))
    has_references = any(map(_has_reference, function.all_nodes()))
    if len(calls) == 1 and not has_references:
        return specialize(model, name_of(calls[0]))
    groups = defaultdict(list)
    for call in calls:
        given = sorted(ir.serde.serialize_attribute(a).SerializeToString() for a in call.attributes.values())
        groups[tuple(given) if has_references else call].append(call)
    functions = [function, *(_copy(model, function) for _ in range(len(groups) - 1))]
    for own, group in zip(functions, groups.values(), strict=True):
        _bind(own, group)
    message = "Calls function {!r}, which was rewritten for the attributes and inputs of this call."
    return [
        Change(name_of(call), True, message.format(call.op_type), "specialized", {"function": call.op_type})
        for call in calls
    ]


def _has_reference(node: ir.Node) -> bool:
    return any(attribute.is_ref() for attribute in node.attributes.values())


def _copy(model: ir.Model, function: ir.Function) -> ir.Function:
    copy, fresh = function.clone(), Namer.of(model)
    copy.name = Namer(other.name for other in model.functions.values())(function.name)
    for graph in nested_graphs(copy.graph):
        for part in (*graph, *defined_values(graph)):
            part.name = fresh(name_of(part))
    model.functions[copy.identifier()] = copy
    return copy


def _bind(function: ir.Function, calls: list[ir.Node]) -> None:
    given = {**function.attributes, **calls[0].attributes}
    for node in list(filter(_has_reference, function.all_nodes())):
        attributes = call_attributes(node, given)
        node.attributes.clear()
        node.attributes.update(attributes)
    function.attributes.clear()
    for call in calls:
        call.op_type = function.name
        call.attributes.clear()
