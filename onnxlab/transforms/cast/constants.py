"""Convert a constant's values to another float type."""

from typing import Any

import ml_dtypes
import numpy as np
import onnx_ir as ir

from onnxlab.draw.numbers import amount
from onnxlab.graph.elements import dtype_name
from onnxlab.graph.weights import ON_DISK, Array, read_only


def clamping(tensor: ir.TensorProtocol, dtype: ir.DataType) -> str | None:
    """Says what must be clamped for `tensor` to fit `dtype`, if anything.

    A finite value must not become inf (a mask would give 0 * inf), nor a non-zero scalar 0 (an epsilon guards a
    division). A tensor that repeats one value counts as a scalar.
    """
    limits, (low, high) = ml_dtypes.finfo(dtype.numpy()), _finite_range(tensor)
    extreme = max(low, high, key=abs)
    if abs(extreme) > float(limits.max):
        bound = float(limits.max)
    elif low == high and 0 < abs(low) <= float(limits.smallest_subnormal) / 2:
        bound = float(limits.smallest_subnormal)
    else:
        return None
    return f"from {amount(extreme)} to {amount(np.copysign(bound, extreme))}, where {dtype_name(dtype)} ends"


def convert(tensor: ir.TensorProtocol, dtype: ir.DataType) -> ir.TensorProtocol:
    """`tensor` in `dtype`, clamped. It is computed when first read, and held unless the source stays on disk."""
    clamp, limits = clamping(tensor, dtype) is not None, ml_dtypes.finfo(dtype.numpy())

    def compute() -> ir.TensorProtocol:
        values = tensor.numpy()
        if clamp:
            low, high = _finite_range(tensor)
            wide = values.astype(np.float64)
            size = np.clip(np.abs(wide), float(limits.smallest_subnormal) * (low == high), float(limits.max))
            values = np.where(np.isfinite(wide), np.copysign(size, wide), wide)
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
