"""Convert a constant's values to another float type."""

import math
from typing import Any

import ml_dtypes
import numpy as np
import onnx_ir as ir

from onnxlab.draw.numbers import amount
from onnxlab.graph.elements import dtype_name
from onnxlab.graph.walk import name_of
from onnxlab.graph.weights import ON_DISK, Array, read_only
from onnxlab.infer.type_text import FLOATS
from onnxlab.transforms.changes import Change

VALUE_ATTRIBUTES = {
    "Constant": ("value", "value_float", "value_floats"),
    "ConstantOfShape": ("value",),
    "Clip": ("min", "max"),
    "Pad": ("value",),
}
"""The attributes whose numbers can appear in an operator's output."""

_WIDE = {*FLOATS, ir.DataType.INT32, ir.DataType.INT64, ir.DataType.UINT16, ir.DataType.UINT32, ir.DataType.UINT64}


def misfits(tensor: ir.TensorProtocol, dtype: ir.DataType) -> list[float]:
    """The ends of the tensor's range that must be clamped to fit `dtype`, the larger first.

    A finite value must not become inf (a mask would give 0 * inf), nor a non-zero one 0 (an epsilon or a variance
    guards a division). Only in a matrix or a kernel is a tiny weight beside others that fit just rounded.
    """
    if tensor.dtype not in _WIDE or dtype in (tensor.dtype, ir.DataType.DOUBLE):
        return []
    limits, ends = ml_dtypes.finfo(dtype.numpy()), sorted(set(_finite_range(tensor)), key=abs, reverse=True)
    if 0 < abs(ends[0]) <= float(limits.smallest_subnormal) / 2:
        return ends[:1]
    found = [end for end in ends if abs(end) > float(limits.max)]
    if sum(size > 1 for size in tensor.shape.numpy()) == 1 and dtype.bitwidth < tensor.dtype.bitwidth:
        values = tensor.numpy()
        tiny = values[(values != 0) & (np.abs(values) <= float(limits.smallest_subnormal) / 2)]
        found += [float(tiny[np.abs(tiny).argmax()])] if tiny.size else []
    return found


def clamped(number: float, dtype: ir.DataType) -> float:
    """What takes the place of a misfit."""
    limits = ml_dtypes.finfo(dtype.numpy())
    return math.copysign(float(limits.max if abs(number) > 1 else limits.smallest_subnormal), number)


def clamp_record(node: ir.Node, constant: str, number: float, dtype: ir.DataType) -> Change:
    limit, name = clamped(number, dtype), dtype_name(dtype)
    message = f"Clamped {constant!r} from {amount(number)} to {amount(limit)}, where {name} ends."
    return Change(name_of(node), True, message, "clamped", {"tensor": constant, "old": number, "new": limit})


def convert(tensor: ir.TensorProtocol, dtype: ir.DataType) -> ir.TensorProtocol:
    """`tensor` in `dtype`, clamped. It is computed when first read, and held unless the source stays on disk."""
    unfit = misfits(tensor, dtype)

    def compute() -> ir.TensorProtocol:
        values = tensor.numpy()
        if unfit:
            wide, bounds = values.astype(np.float64), [abs(clamped(number, dtype)) for number in unfit]
            least, most = (bounds[-1] if bounds[-1] < 1 else 0), (bounds[0] if bounds[0] > 1 else np.inf)
            fitted = np.copysign(np.where(wide == 0, 0, np.clip(np.abs(wide), least, most)), wide)
            values = np.where(np.isfinite(wide), fitted, wide)
        return ir.Tensor(read_only(np.asarray(values).astype(dtype.numpy())), dtype)

    on_disk = bool(tensor.meta.get(ON_DISK))
    labels: dict[str, Any] = {"doc_string": tensor.doc_string, "metadata_props": dict(tensor.metadata_props)}
    result = ir.LazyTensor(
        compute, dtype, ir.Shape(tensor.shape.numpy()), cache=not on_disk, name=tensor.name, **labels
    )
    result.meta[ON_DISK] = on_disk
    return result


def _finite_range(tensor: ir.TensorProtocol) -> tuple[float, float]:
    """Remembered on the tensor, which all casts of a model share."""
    if "onnxlab.range" not in tensor.meta:
        tensor.meta["onnxlab.range"] = _measure(tensor.numpy())
    low, high = tensor.meta["onnxlab.range"]
    return low, high


def _measure(values: Array) -> tuple[float, float]:
    if not values.size:
        return 0.0, 0.0
    with np.errstate(invalid="ignore"):
        low, high = float(values.min()), float(values.max())
    return (low, high) if np.isfinite([low, high]).all() else _measure(values[np.isfinite(values)])
