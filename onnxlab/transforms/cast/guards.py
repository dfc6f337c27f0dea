"""Hide from ONNX Runtime's optimizer two patterns that it gets wrong once a Cast is in them.

From opset 17 on, it swallows the Casts before and inside a decomposed LayerNorm, and then refuses its own fused node
if that leaves the input and the scale with two types. CUDA has no kernel either where one of the two is bfloat16, at
any opset and also for an RMSNorm.

To fuse a Transpose into a MatMul, it swaps the Transpose with a Cast between them, such as the one that its CPU
provider adds for float16. If the Transpose moves the first axis and the factors differ in rank, it gives up halfway,
and a later pass crashes on what is left.

A Concat of one tensor hides either. An Identity would be removed first.
"""

import itertools
from collections.abc import Iterator, Mapping

import onnx
import onnx_ir as ir

from onnxlab.graph.names import Namer, proto_bodies
from onnxlab.graph.proto import to_proto
from onnxlab.graph.rewrite import Builder, remove_node
from onnxlab.graph.shelf import Shelf
from onnxlab.graph.walk import all_nodes, constant_of, is_op, name_of
from onnxlab.infer.schemas import opset_of
from onnxlab.transforms.changes import Change

_SUFFIX = "_guard"


def remove_guards(model: ir.Model) -> set[str]:
    """Returns their names. Those that are still needed come back under them."""
    removed = set()
    for node in [node for node in all_nodes(model) if is_op(node, "Concat") and name_of(node).endswith(_SUFFIX)]:
        source = _made_by(node.inputs[0], "Cast", "Transpose") if len(node.inputs) == 1 else None
        if source is not None and not node.outputs[0].is_graph_output():
            node.outputs[0].replace_all_uses_with(source.outputs[0])
            remove_node(node)
            removed.add(name_of(node))
    return removed


def add_guards(model: ir.Model, dtypes: Mapping[ir.Value, ir.DataType], fresh: Namer) -> Iterator[Change]:
    is_strict = opset_of(model.opset_imports) >= 17
    for product in [node for node in all_nodes(model) if is_op(node, "Mul")]:
        for index, find in itertools.product(range(len(product.inputs)), (_casts_in_norm, _casts_in_rms_norm)):
            if (value := product.inputs[index]) is not None and (casts := find(value)):
                types = {dtypes.get(casts[-1].inputs[0] or value), dtypes.get(value)}
                if len(types) > 1 and (ir.DataType.BFLOAT16 in types or (is_strict and find is _casts_in_norm)):
                    yield _guard(casts[0], fresh, "fuse a normalization into a node of two types")
    for transpose in _half_fused(model, dtypes):
        yield _guard(transpose, fresh, "crash on a Transpose that it cannot fuse into a MatMul")


def _guard(node: ir.Node, fresh: Namer, danger: str) -> Change:
    guard, result = Builder(node, fresh).after("Concat", node.outputs[0], axis=0), node.outputs[0]
    guard.name = name = fresh(name_of(node) + _SUFFIX)
    guard.outputs[0].name = fresh(name_of(result) + _SUFFIX)
    return Change(name, True, f"Added, or ONNX Runtime would {danger}.", "guard", nodes=(name_of(node),))


def _half_fused(model: ir.Model, dtypes: Mapping[ir.Value, ir.DataType]) -> list[ir.Node]:
    candidates = [
        (transpose, product)
        for transpose, product in _transposed_products(model)
        if {dtypes.get(transpose.outputs[0]), dtypes.get(product.outputs[0])} != {ir.DataType.FLOAT}
    ]
    ranks = _ranks(model) if candidates else {}
    found: dict[ir.Node, None] = {}
    for transpose, product in candidates:
        if {ranks.get(name_of(value)) for value in product.inputs if value} != {
            len(transpose.attributes["perm"].value)
        }:
            found[transpose] = None
    return list(found)


def _ranks(model: ir.Model) -> dict[str, int]:
    """By ONNX's own inference, which is what the runtime knows."""
    try:
        proto = onnx.shape_inference.infer_shapes(to_proto(model, Shelf()))
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return {}
    graphs = [body for body in proto_bodies(proto) if isinstance(body, onnx.GraphProto)]
    types = ((i.name, i.type.tensor_type) for graph in graphs for i in (*graph.input, *graph.value_info, *graph.output))
    ranks = {name: len(type_.shape.dim) for name, type_ in types if type_.HasField("shape")}
    return ranks | {weight.name: len(weight.dims) for graph in graphs for weight in graph.initializer}


def _made_by(value: ir.Value | None, *ops: str) -> ir.Node | None:
    node = None if value is None else value.producer()
    return node if node is not None and is_op(node, *ops) and node.inputs else None


def _casts_in_norm(value: ir.Value | None) -> list[ir.Node]:
    """If `value` is `(x - mean(x)) / sqrt(...)`, the Casts on the way back from it to x, and one before x."""
    casts = []
    for op, second in (("Div", "Sqrt"), ("Sub", "ReduceMean")):
        if (cast := _made_by(value, "Cast")) is not None:
            casts.append(cast)
            value = cast.inputs[0]
        if (node := _made_by(value, op)) is None or _made_by(node.inputs[-1], second) is None:
            return []
        value = node.inputs[0]
    return casts + [cast for cast in [_made_by(value, "Cast")] if cast is not None]


def _casts_in_rms_norm(value: ir.Value | None) -> list[ir.Node]:
    """If `value` is `x / sqrt(...)` or `x * (1 / sqrt(...))`, the Cast that gives it and the one that gives x."""
    last = _made_by(value, "Cast")
    node = _made_by(value if last is None else last.inputs[0], "Div", "Mul")
    if node is None:
        return []
    for data, factor in (node.inputs, node.inputs[::-1]) if len(node.inputs) == 2 else ():
        inverse = _made_by(factor, "Div", "Reciprocal") if is_op(node, "Mul") else node
        if inverse is not None and _made_by(inverse.inputs[-1], "Sqrt"):
            return [cast for cast in (last, _made_by(data, "Cast")) if cast is not None]
    return []


def _transposed_products(model: ir.Model) -> Iterator[tuple[ir.Node, ir.Node]]:
    """Each Transpose that moves the first of three or more axes back, with a MatMul that it leads to."""
    for product in (node for node in all_nodes(model) if is_op(node, "MatMul")):
        for value in product.inputs:
            node = None if value is None else value.producer()
            while node is not None and (value := _passed_on(node)) is not None:
                node = value.producer()
            perm = node.attributes.get("perm") if node is not None and is_op(node, "Transpose") else None
            if (
                node is not None
                and perm is not None
                and not perm.is_ref()
                and len(perm.value) > 2
                and perm.value[0] == 1
            ):
                yield node, product


def _passed_on(node: ir.Node) -> ir.Value | None:
    """The input of a node that the optimizer removes, steps over, or takes into the MatMul as its scale."""
    if is_op(node, "Cast", "Identity", "Dropout"):
        return next(iter(node.inputs), None)
    inputs = [value for value in node.inputs if value is not None] if is_op(node, "Mul", "Div") else []
    varying = [value for value in inputs if (tensor := constant_of(value)) is None or tensor.size > 1]
    return varying[0] if len(varying) == 1 else None
