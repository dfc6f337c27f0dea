"""The body of a call, an If, a Loop or a Scan as a model of its own."""

from collections.abc import Iterator, Mapping, Sequence

import onnx
import onnx_ir as ir
from onnx.helper import make_node

from onnxlab.formats import HALF_TYPES
from onnxlab.graph.names import proto_subgraphs
from onnxlab.graph.proto import from_proto, to_proto
from onnxlab.graph.shelf import Shelf
from onnxlab.graph.walk import name_of
from onnxlab.infer.dtypes import infer_types
from onnxlab.infer.type_text import element, is_tensor, to_ir
from onnxlab.runtime.signatures import signature


def types_by_name(model: ir.Model) -> dict[str, str]:
    return {name_of(value): type_ for value, type_ in infer_types(model, signature).items()}


def opened(
    model: ir.Model,
    nodes: Sequence[ir.Node],
    holder: ir.Node,
    branch: str | None,
    inputs: Mapping[str, tuple[str, str]],
    results: Mapping[int, str],
) -> ir.Model:
    """The nodes of `holder`'s body, under their names, after those of `nodes` that come before it.

    Args:
        branch: The attribute that holds the body, or `None` for the function that is called.
        inputs: For each tensor that is fed, beside the model's own inputs, its new name and its type.
        results: The positions of the body's outputs that become outputs, and their names.
    """
    shelf, types = Shelf(), types_by_name(model)
    proto = to_proto(model, shelf)
    graph, before = proto.graph, {node.name for node in nodes[: nodes.index(holder)]}
    call = next(node for node in graph.node if node.name == holder.name)
    if branch is None:
        inner, outputs = _called(proto, call)
    else:
        body = next(attribute.g for attribute in call.attribute if attribute.name == branch)
        inner, outputs = list(body.node), [info.name for info in body.output]
        graph.initializer.extend(body.initializer)
    inner = [node for node in graph.node if node.name in before] + inner
    inner += [make_node("Identity", [outputs[index]], [name], name) for index, name in results.items()]

    casts, renamed = [], {}
    for old, (new, type_) in inputs.items():
        graph.input.add(name=new, type=ir.serde.serialize_type(to_ir(type_)))  # type: ignore[arg-type]
        renamed[old] = new
        if is_tensor(own := types.get(old)) and own != type_ and element(own) in HALF_TYPES:
            renamed[old] = f"{new}/narrow"
            casts.append(make_node("Cast", [new], [renamed[old]], renamed[old], to=element(own)))
    for node in _nested(inner):
        node.input[:] = [renamed.get(name, name) for name in node.input]
    fresh = onnx.GraphProto(node=[*casts, *inner], output=[onnx.ValueInfoProto(name=name) for name in results.values()])
    for field in ("node", "output", "value_info"):
        graph.ClearField(field)
    graph.MergeFrom(fresh)
    return from_proto(proto, shelf=shelf)


def _called(model: onnx.ModelProto, call: onnx.NodeProto) -> tuple[list[onnx.NodeProto], list[str]]:
    """The function's nodes with the call's inputs and attributes in them, and its outputs."""
    function = onnx.FunctionProto()
    key = call.domain, call.op_type, call.overload
    function.CopyFrom(next(f for f in model.functions if (f.domain, f.name, f.overload) == key))
    known = {entry.domain for entry in model.opset_import}
    model.opset_import.extend(entry for entry in function.opset_import if entry.domain not in known)
    given = dict(zip(function.input, [*call.input, *[""] * len(function.input)], strict=False))
    values = {attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)}
    for node in _nested(list(function.node)):
        node.input[:] = [given.get(name, name) for name in node.input]
        for attribute in [attribute for attribute in node.attribute if attribute.ref_attr_name]:
            if (value := values.get(attribute.ref_attr_name)) is None:
                node.attribute.remove(attribute)
            else:
                name = attribute.name
                attribute.CopyFrom(value)
                attribute.name = name
    return list(function.node), [given.get(name, name) for name in function.output]


def _nested(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for graph in proto_subgraphs(node):
            yield from _nested(graph.node)
