"""Quantization scales and divisors that a type cannot hold. A clamp would change every value that they scale."""

from collections.abc import Mapping

import ml_dtypes
import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array
from onnxlab.graph.walk import constant_of, is_op
from onnxlab.infer.dtypes import ValueTypes
from onnxlab.infer.folding import fold
from onnxlab.infer.schemas import node_signature, opset_of, parameter_at
from onnxlab.infer.ties import Use
from onnxlab.infer.type_text import element
from onnxlab.runtime.signatures import signature

_QUANTIZED = ("Quant", "Dequant", "QLinear", "QGemm", "QAttention", "QMoE", "Integer", "NBits")
_DIVISORS = {"Div": 1, "Mod": 1, "Reciprocal": 0, "Log": 0, "Max": 1}


def needs_its_scale(use: Use, types: ValueTypes, opsets: Mapping[str, int], dtype: ir.DataType) -> bool:
    node = use.owner
    if not isinstance(node, ir.Node):
        return False
    if is_op(node, "Mul"):
        return any(map(_is_integer_sum, node.inputs))
    if node.domain == "" and _DIVISORS.get(node.op_type) == use.position:
        tensor = constant_of(use.value)
        return tensor is not None and tensor.size > 1 and _loses_some(tensor.numpy(), dtype)
    schema = any(word in node.op_type for word in _QUANTIZED) and node_signature(node, opsets, signature)
    if not schema or "scale" not in parameter_at(schema.inputs, use.position).name:
        return False
    if node.inputs[0] is not None and element(types.get(node.inputs[0])) is ir.DataType.INT32:
        return dtype is ir.DataType.FLOAT16  # A kernel may convert the integers before it scales them.
    scales = fold(use.value, opset_of(opsets))
    return dtype is not ir.DataType.DOUBLE and (scales is None or not _fits(scales, dtype))


def _is_integer_sum(value: ir.Value | None) -> bool:
    """A dynamically quantized layer casts its sums, which reach millions, and multiplies them by two scales."""
    cast = None if value is None else value.producer()
    source = cast.inputs[0] if cast is not None and is_op(cast, "Cast") and cast.inputs else None
    layer = None if source is None else source.producer()
    return layer is not None and is_op(layer, "MatMulInteger", "ConvInteger")


def _fits(values: Array, dtype: ir.DataType) -> bool:
    """A subnormal number has fewer digits than the type's others."""
    with np.errstate(over="ignore"):
        rounded, wide = values.astype(dtype.numpy()).astype(np.float64), values.astype(np.float64)
    return np.allclose(rounded, wide, rtol=float(ml_dtypes.finfo(dtype.numpy()).eps), atol=0, equal_nan=True)


def _loses_some(values: Array, dtype: ir.DataType) -> bool:
    """Whether some values become 0 and others do not. Where all do, they are clamped."""
    with np.errstate(over="ignore"):
        return bool(0 < np.count_nonzero(values.astype(dtype.numpy())) < np.count_nonzero(values))
