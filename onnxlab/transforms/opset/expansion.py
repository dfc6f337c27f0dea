"""Replace a node by several, mostly by what one of ONNX's tools makes of a model that holds it alone."""

from collections.abc import Callable

import numpy as np
import onnx
import onnx.inliner
import onnx.version_converter
import onnx_ir as ir

from onnxlab.graph.rewrite import move_nodes, remove_node, replace_value, scope_metadata
from onnxlab.graph.walk import bodies, defined_values, name_of, nested_graphs
from onnxlab.infer import facts
from onnxlab.infer.schemas import onnx_schema
from onnxlab.transforms.site import Site


def expand(site: Site) -> None:
    """Decompose an operator, where ONNX defines it by others."""
    op = site.node.op_type
    if op in ("LayerNormalization", "RMSNormalization") and not any(
        value.uses() or value.is_graph_output() for value in site.node.outputs[1:]
    ):
        _decompose_layer_norm(site)
        return
    schema = onnx_schema("", op, site.opset)
    lacks = f"is an operator that opset {site.opset - 1} lacks."
    # ONNX Runtime refuses ONNX's definition of AffineGrid, which gives a Range a tensor of rank 1.
    if schema is None or any(bodies(site.node)) or op == "AffineGrid":
        site.refuse(lacks)

    def inline(model: onnx.ModelProto) -> onnx.ModelProto:
        given = model.graph.node[0].attribute
        defaults = [a.default_value for a in schema.attributes.values() if a.default_value.name]
        given.extend([default for default in defaults if all(default.name != other.name for other in given)])
        result = onnx.inliner.inline_selected_functions(model, [("", op)], inline_schema_functions=True)
        if any(node.op_type == op for node in result.graph.node):
            site.refuse(lacks)
        return result

    for value in filter(None, site.node.inputs):
        site.dtype(value)  # The definition may depend on them.
    _replace_by(site, inline)


def _decompose_layer_norm(site: Site) -> None:
    """As exporters do. ONNX's definitions compute their axes, and a variance in a way that cancels."""
    node, op, axis = site.node, site.build.op, site.pop("axis", -1)
    x, bias = site.input(0), site.input(2)
    dtype, axes = site.dtype(x), list(range(axis if axis < 0 else axis - site.rank(), 0))
    wide = max(dtype, ir.DataType.FLOAT, key=lambda type_: type_.bitwidth)
    x = x if wide is dtype else op("Cast", x, to=int(wide))

    def mean(value: ir.Value | None) -> ir.Value:
        is_input = site.opset >= 18
        return (
            op("ReduceMean", value, site.build.constant(axes, np.int64))
            if is_input
            else op("ReduceMean", value, axes=axes)
        )

    centred = op("Sub", x, mean(x)) if node.op_type == "LayerNormalization" else x
    variance = mean(op("Pow", centred, site.build.constant(2, wide.numpy().type)))
    deviation = op("Sqrt", op("Add", variance, site.build.constant(site.pop("epsilon", 1e-5), wide.numpy().type)))
    normal = op("Div", centred, deviation)
    result = site.dtype(site.input(1))
    site.set_input(0, normal if wide is result else op("Cast", normal, to=int(result)))
    node.attributes.clear()
    node.resize_outputs(1)
    node.op_type = "Mul"
    if bias is not None:
        site.follow("Add", bias)
    node.resize_inputs(2)


def from_legacy(site: Site, opset: int) -> None:
    if site.node.op_type != "Gemm" and site.pop("broadcast", None) is not None:
        # The converter refuses an operand that is aligned anywhere but at the last axis.
        shape, axis = site.shape(site.input(1)), site.pop("axis")
        if axis is not None and shape is None:
            site.refuse("broadcasts an input of unknown rank.")
        if axis is not None and shape is not None and (after := site.rank() - axis % site.rank() - len(shape)) > 0:
            site.set_input(
                1, site.build.op("Unsqueeze", site.input(1), axes=list(range(len(shape), len(shape) + after)))
            )
        site.pop("consumed_inputs")
        return
    _replace_by(site, lambda model: onnx.version_converter.convert_version(model, opset))


def _replace_by(site: Site, tool: Callable[[onnx.ModelProto], onnx.ModelProto]) -> None:
    node = site.node
    try:
        made = ir.serde.deserialize_graph(tool(_alone(site)).graph)
    except (
        onnx.version_converter.ConvertError,
        onnx.shape_inference.InferenceError,
        onnx.checker.ValidationError,
        RuntimeError,
        IndexError,
    ) as error:
        site.refuse(f"cannot be converted: {str(error).rpartition('failed: ')[2].strip().rstrip('.')}.")
    sources = {name_of(value): value for value in filter(None, node.inputs)}
    for value in [*made.inputs, *made.initializers.values()]:
        is_weight = value.const_value is not None
        value.replace_all_uses_with(
            site.build.op("Constant", value=value.const_value) if is_weight else sources[name_of(value)]
        )
    results, nodes = list(made.outputs), list(made)
    for inner in nested_graphs(made):
        for value in (
            list(defined_values(inner)) if inner is not made else [v for n in nodes for v in n.outputs if v.name]
        ):
            value.name = site.fresh(f"{name_of(node)}_{name_of(value)}")
        for new in inner:
            new.name = name_of(node) if new is results[0].producer() else site.fresh(f"{name_of(node)}_{new.op_type}")
            new.metadata_props.update(node.metadata_props if new.name == node.name else scope_metadata(node))
            new.doc_string = node.doc_string if new.name == node.name else None
            new.device_configurations = node.device_configurations if new.name == node.name else ()
    for old, value in zip([value for value in node.outputs if value.name], move_nodes(made, node), strict=True):
        replace_value(old, value)
    remove_node(node)


def _alone(site: Site) -> onnx.ModelProto:
    for name in site.node.attributes:
        site.get(name)  # A reference to the function's call would mean nothing here.
    proto = ir.serde.serialize_node(site.node)
    proto.ClearField("device_configurations")
    inputs, outputs = (
        [
            onnx.ValueInfoProto(name=v.name, type=facts.to_proto(site.fact(v)))
            for v in dict.fromkeys(values)
            if v and v.name
        ]
        for values in (site.node.inputs, site.node.outputs)
    )
    graph = onnx.GraphProto(name="alone", node=[proto], input=inputs, output=outputs)
    return onnx.ModelProto(
        ir_version=onnx.IR_VERSION, graph=graph, opset_import=[onnx.helper.make_opsetid("", site.opset)]
    )
