"""The forms in which a model holds a quantized layer."""

from collections.abc import Iterator
from typing import NamedTuple

import onnx_ir as ir

from onnxlab.graph.walk import constant_of, is_op

_DOMAINS = ("", "com.microsoft")
_MOVES = ("Flatten", "Gather", "MaxPool", "Reshape", "Resize", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze")
_FUSED = "Add AveragePool Clip Concat Conv Gemm GlobalAveragePool LeakyRelu MatMul Mul Pad Relu Sigmoid Softmax Where"
INTEGER = ("MatMulInteger", "ConvInteger")
_OTHERS = ("QGemm", "QAttention", "MatMulIntegerToFloat", "MatMulNBits", "GatherBlockQuantized")


class Quantization(NamedTuple):
    """What turns the integers of a tensor into floats."""

    scale: ir.Value | None
    zero: ir.Value | None


def input_at(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def quantization_at(node: ir.Node, index: int) -> Quantization:
    return Quantization(input_at(node, index), input_at(node, index + 1))


def is_quantize(node: ir.Node | None) -> bool:
    return node is not None and node.op_type == "QuantizeLinear" and node.domain in _DOMAINS


def is_dequantize(node: ir.Node | None) -> bool:
    return node is not None and node.op_type == "DequantizeLinear" and node.domain in _DOMAINS


def is_dynamic(node: ir.Node | None) -> bool:
    return node is not None and is_op(node, "DynamicQuantizeLinear")


def is_droppable(node: ir.Node) -> bool:
    """An activation that a quantizer drops, since the range of the integers cuts off the same values."""
    return is_op(node, "Relu", "Clip")


def is_operator_form(node: ir.Node) -> bool:
    op = node.op_type
    named = op in (*INTEGER, *_OTHERS) or op.startswith(("QLinear", "DynamicQuantize"))
    return named and node.domain in _DOMAINS and not is_dynamic(node)


def is_quantized(node: ir.Node) -> bool:
    """Whether `node` is a layer that works on integers, or that a runtime would make one of."""
    if is_quantize(node) or is_dequantize(node):
        return False
    return is_operator_form(node) or moved_quantization(node) is not None or _is_wrapped(node)


def needs_pairs(node: ir.Node) -> bool:
    """Whether a runtime would fuse a quantized node with the Q and DQ nodes around it. A Tanh just sits between two."""
    return is_op(node, *_FUSED.split(), *_MOVES) or any(map(_is_dequantized_weight, node.inputs))


def _is_dequantized_weight(value: ir.Value | None) -> bool:
    return value is not None and is_dequantize(value.producer()) and holds_weight(value)


def _is_wrapped(node: ir.Node) -> bool:
    """The QDQ form: a float node with a quantized weight, or with none and between a DQ and a Q."""
    inputs = [value for value in node.inputs if value is not None]
    wrapped = [value for value in inputs if is_dequantize(value.producer())]
    if any(map(_is_dequantized_weight, wrapped)):
        return True
    has_float_weight = any(
        t is not None and t.dtype.is_floating_point() and len(t.shape) > 1 for t in map(constant_of, inputs)
    )
    feeds = any(is_quantize(reader) for value in node.outputs for reader in value.consumers())
    return bool(wrapped) and feeds and not has_float_weight


def holds_weight(value: ir.Value) -> bool:
    """Whether `value` is a constant, perhaps behind Q and DQ nodes."""
    node = value.producer()
    if node is not None and (is_quantize(node) or is_dequantize(node)) and node.inputs[0] is not None:
        return holds_weight(node.inputs[0])
    return constant_of(value) is not None


def operands(node: ir.Node) -> list[int]:
    """The positions of a QLinear operator's tensors. Each is followed by its scale and its zero point."""
    if node.op_type == "QLinearConcat":
        return list(range(2, len(node.inputs), 3))
    if node.op_type == "QLinearWhere":
        return [1, 4]
    return [0, 3] if node.op_type in ("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul", "QGemm") else [0]


def result_quantization(node: ir.Node) -> Quantization:
    """That of a QLinear operator's output."""
    return quantization_at(node, {"QLinearConcat": 0, "QGemm": 7}.get(node.op_type, operands(node)[-1] + 3))


def is_linear(node: ir.Node) -> bool:
    return node.domain in _DOMAINS and (node.op_type.startswith("QLinear") or node.op_type == "QGemm")


def moved_quantization(node: ir.Node) -> Quantization | None:
    """If `node` only moves quantized integers, as a Gather does in a quantized table, their quantization."""
    if not is_op(node, *_MOVES) or not node.outputs:
        return None
    quantizations = (quantization for quantization in _grids_after(node.outputs[0]) if quantization.scale is not None)
    # With a scale for each channel, the quantization would have to move too.
    return next(
        (g for g in quantizations if g.scale and (scale := constant_of(g.scale)) is not None and scale.size == 1), None
    )


def _grids_after(value: ir.Value) -> Iterator[Quantization]:
    pending = [value]
    while pending:
        for reader, index in pending.pop().uses():
            if (is_dequantize(reader) and index == 0) or (is_linear(reader) and index in operands(reader)):
                yield quantization_at(reader, index + 1)
            elif is_op(reader, *_MOVES) and index == 0:
                pending += reader.outputs
