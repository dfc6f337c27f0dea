"""Remove a node, and let its readers take its data input."""

from collections.abc import Mapping
from dataclasses import replace

import onnx_ir as ir

from onnxlab.errors import TransformError
from onnxlab.graph.names import Namer
from onnxlab.graph.order import is_undefined
from onnxlab.graph.rewrite import Builder, can_be_output, remove_node, remove_unread, replace_value
from onnxlab.graph.walk import is_op, name_of, read_values
from onnxlab.infer import facts
from onnxlab.infer.facts import Fact
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.declarations import correct_declarations
from onnxlab.transforms.prune import called_functions
from onnxlab.transforms.site import Known


def bypass(model: ir.Model, known: Known, roles: Mapping[str, str], node: ir.Node) -> Changes:
    """`roles` are those of `Model.to_networkx`, by node."""
    who = f"{node.op_type} {node.name!r}"
    for value in node.outputs[1:]:
        if value.uses() or value.is_graph_output():
            raise TransformError(
                f"{who} cannot be bypassed: no input can stand in for its output {value.name!r}, which is in use. "
                "Bypass its readers first, or use model.edit."
            )
    if (source := _data_input(node, known, roles)) is None:
        raise TransformError(f"{who} cannot be bypassed: it has nothing to pass on. Use model.edit.")
    needs_link = node.outputs[0].is_graph_output() and not can_be_output(source, node.graph)
    if needs_link and is_op(node, "Identity"):
        raise TransformError(
            f"{who} cannot be bypassed: it gives {source.name!r} the output's name, and both names must stay."
        )
    message = f"Removed. Its input {source.name!r} is passed on."
    records = [Change(name_of(node), True, message, "bypassed", {"tensor": source.name})]
    read, called = read_values(node), called_functions(model, model.graph)
    # Through an Identity, the node's result gets its new type like any other tensor.
    link = Builder(node, Namer.of(model)).op("Identity", source)
    replace_value(node.outputs[0], link)
    remove_node(node)
    records += [Change(name_of(n), True, "Removed, as nothing reads it.", "removed") for n in remove_unread(read)]
    for key in called - called_functions(model, model.graph):
        del model.functions[key]
    identity = link.producer()
    assert identity is not None
    corrected = correct_declarations(model, [identity], known)
    if needs_link:
        records.append(Change(name_of(identity), True, "Added, to keep the output's name.", "added"))
        return Changes([*records, *corrected])
    writer = name_of(source.producer() or source)
    if link.is_graph_output():
        message = f"Its result {source.name!r} is the output {link.name!r} now."
        records.append(Change(writer, True, message, "renamed_tensor", {"old": source.name, "new": link.name}))
        replace_value(link, source)
    link.replace_all_uses_with(source)
    remove_node(identity)
    return Changes(
        [*records, *(replace(c, node=writer, nodes=()) if c.node == identity.name else c for c in corrected)]
    )


def _data_input(node: ir.Node, known: Known, roles: Mapping[str, str]) -> ir.Value | None:
    """The first that carries data. One of the result's dtype comes before others, such as the condition of a Where."""

    def dtype(value: ir.Value) -> ir.DataType | None:
        return facts.dtype_of(known.get(name_of(value), Fact()))

    def rank(value: ir.Value) -> tuple[bool, ...]:
        producer = value.producer()
        role = roles[name_of(producer)] if producer else "constant" if value.is_initializer() else "data"
        is_other = None not in (dtypes := {dtype(value), dtype(node.outputs[0])}) and len(dtypes) > 1
        return role != "data", is_other, role == "constant"

    usable = [v for v in node.inputs if v is not None and v.producer() is not node and not is_undefined(v)]
    return min(usable, key=rank) if usable and node.outputs and node.outputs[0].name else None
