"""Shapes with symbols in them, from onnx-shape-inference, without the guesses that its version 0.4 makes.

ONNX's own inference knows more operators and decides what is an error; this one follows symbols further, also through
the values of shape tensors. Each gets the best that either has found so far, which reaches further than both do apart.
"""

import contextlib
import re
from collections.abc import Sequence

import onnx_ir as ir
from onnx_shape_inference import ShapeInferenceContext, registry

from onnxlab.graph.walk import is_op
from onnxlab.infer.facts import Fact
from onnxlab.infer.schemas import onnx_schema


def by_symbols(node: ir.Node, context: ShapeInferenceContext) -> Sequence[Fact]:
    """The outputs of `node`, which reads facts, filled in. `context` remembers the symbols that they hold."""
    registry.collect()
    opset = context.get_opset_version(node.domain)
    rule = registry.get(node.domain, node.op_type, version=opset)
    if node.domain == "com.microsoft" and node.op_type in _CORRECTED:
        rule = _CORRECTED[node.op_type]
    if rule is not None and not _would_guess(node):
        with contextlib.suppress(Exception):  # A rule raises whatever it runs into, and ONNX has checked the node.
            rule(context, node)
    if node.outputs and (shape := node.outputs[0].shape) is not None:
        doubtful = _doubtful_axes(node, shape, opset)
        dims = [_capped(node, axis - len(shape)) if axis in doubtful else dim for axis, dim in enumerate(shape)]
        node.outputs[0].shape = ir.Shape(dims)
    if is_op(node, "Split") and len(node.inputs) > 1 and node.inputs[1] and node.inputs[1].const_value is None:
        _open_axis(node.outputs, node.attributes.get_int("axis", 0))
    if not _has_sound_values(node, context):
        return [Fact(name=fact.name, type=fact.type, shape=fact.shape) for fact in node.outputs]
    return node.outputs


def _quantized_pool(context: ShapeInferenceContext, node: ir.Node) -> None:
    """It takes each to keep its input's shape."""
    source, result = node.inputs[0], node.outputs[0]
    assert source is not None
    if node.op_type != "QLinearReduceMean" and not node.attributes.get_int("channels_last"):
        plain = ir.Node("", node.op_type.removeprefix("QLinear"), [source], node.attributes.values())
        result.shape = by_symbols(plain, context)[0].shape
    result.type = source.type


def _quantized_gemm(context: ShapeInferenceContext, node: ir.Node) -> None:
    """It gives the result the type of its scale, and not that of its zero point."""
    plain = ir.Node("", "Gemm", [node.inputs[0], node.inputs[3]], node.attributes.values())
    zero_point = node.inputs[8] if len(node.inputs) > 8 else None
    node.outputs[0].shape = by_symbols(plain, context)[0].shape
    node.outputs[0].type = ir.TensorType(ir.DataType.FLOAT) if zero_point is None else zero_point.type


_CORRECTED = {
    "QGemm": _quantized_gemm,
    **dict.fromkeys(("QLinearAveragePool", "QLinearGlobalAveragePool", "QLinearReduceMean"), _quantized_pool),
}


def _capped(node: ir.Node, back: int) -> ir.SymbolicDim | None:
    """`N` where it meets `Min(512, N)`, as tokens meet a slice of a table of positions: neither is 1 alone."""
    shapes = [fact.shape for fact in node.inputs if fact is not None]
    if is_op(node, "Slice") or any(shape is None for shape in shapes):
        return None
    dims = {str(dim): dim for shape in shapes if shape and len(shape) >= -back and (dim := shape[back]) != 1}
    short, long, *rest = [*sorted(dims, key=len), "", ""]
    is_capped = not rest[0] and re.fullmatch(rf"Min\((?:[2-9]|\d\d+), {re.escape(short)}\)", long)
    return dim if is_capped and isinstance(dim := dims[short], ir.SymbolicDim) else None


def _has_sound_values(node: ir.Node, context: ShapeInferenceContext) -> bool:
    """It computes all values as integers that Python divides, and can lose the last one of a backward Slice."""
    if any(fact.dtype not in (ir.DataType.INT32, ir.DataType.INT64) for fact in node.outputs):
        return False
    signed = node.inputs[4:] if is_op(node, "Slice") else node.inputs if is_op(node, "Div", "Mod") else ()
    values = (value for fact in signed if fact is not None for value in context.get_symbolic_value(fact) or ())
    return not any(isinstance(value, int) and value < 0 for value in values)


def _open_axis(facts: Sequence[Fact], axis: int) -> None:
    for fact in facts:
        if fact.shape is not None:
            fact.shape = ir.Shape([None if i == axis % len(fact.shape) else dim for i, dim in enumerate(fact.shape)])


def _would_guess(node: ir.Node) -> bool:
    second = node.inputs[1] if len(node.inputs) > 1 else None
    if is_op(node, "Squeeze") and second is not None:
        return second.const_value is None
    if is_op(node, "Resize"):
        return node.attributes.get_string("keep_aspect_ratio_policy", "stretch") != "stretch"
    return is_op(node, "MelWeightMatrix") or (is_op(node, "Squeeze") and "axes" not in node.attributes)


def _doubtful_axes(node: ir.Node, shape: ir.Shape, opset: int) -> set[int]:
    shapes = [fact.shape for fact in node.inputs if fact is not None and fact.shape is not None]
    if is_op(node, "Slice") and node.inputs[0] is not None and (source := node.inputs[0].shape) is not None:
        steps = node.inputs[4].const_value if len(node.inputs) > 4 and node.inputs[4] is not None else None
        if steps is not None and (steps.numpy() < 0).any():
            return {axis for axis, (had, has) in enumerate(zip(source, shape, strict=False)) if had != has}
        # It takes a dynamic axis to be as long as the slice asks.
        pairs = enumerate(zip(source, shape, strict=False))
        return {axis for axis, (had, has) in pairs if not isinstance(had, int) and isinstance(has, int) and has > 1}
    schema = onnx_schema(node.domain, node.op_type, opset)
    if schema is None or "multidirectional" not in (schema.doc or ""):
        return set()
    # It takes two symbols that meet to be equal, where one may be 1.
    meeting = [{s[back] for s in shapes if len(s) >= -back} - {1} for back in range(-len(shape), 0)]
    return {axis for axis, dims in enumerate(meeting) if len(dims) > 1 and not isinstance(shape[axis], int)}
