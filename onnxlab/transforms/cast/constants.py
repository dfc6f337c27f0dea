"""Convert a constant's values to another float type."""

import math
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.draw.numbers import amount
from onnxlab.formats.arrays import Array
from onnxlab.formats.floats import float_format
from onnxlab.graph.elements import dtype_name
from onnxlab.graph.walk import name_of
from onnxlab.graph.weights import ON_DISK, read_only
from onnxlab.infer.type_text import FLOATS
from onnxlab.transforms.changes import Change

VALUE_ATTRIBUTES = {
    "Constant": ("value", "value_float", "value_floats"),
    "ConstantOfShape": ("value",),
    "Clip": ("min", "max"),
    "Pad": ("value",),
}
"""The attributes whose numbers can appear in an operator's output."""

_BLOCK = 2**15
_FEWEST_STORED = 1024
"""Values. A smaller weight saves little more than its Cast costs."""
_WIDE = {*FLOATS, ir.DataType.INT32, ir.DataType.INT64, ir.DataType.UINT16, ir.DataType.UINT32, ir.DataType.UINT64}


def can_be_out_of_range(source: ir.DataType, target: ir.DataType) -> bool:
    """If not, no value needs to be read."""
    if target is ir.DataType.FLOAT:
        return source is ir.DataType.DOUBLE
    return source in _WIDE and target not in (source, ir.DataType.DOUBLE)


def out_of_range(tensor: ir.TensorProtocol, dtype: ir.DataType) -> list[float]:
    """The ends of the tensor's range that must be clamped to fit `dtype`, the larger first.

    A finite value must not become inf (a mask would give 0 * inf), nor a non-zero one 0 (an epsilon or a variance
    guards a division). Only in a matrix or a kernel is a tiny weight beside others that fit just rounded.
    """
    if not can_be_out_of_range(tensor.dtype, dtype):
        return []
    limits, ends = float_format(dtype), sorted(set(_finite_range(tensor)), key=abs, reverse=True)
    if 0 < abs(ends[0]) <= limits.smallest / 2:
        return ends[:1]
    found = [end for end in ends if abs(end) > limits.max]
    if sum(size > 1 for size in tensor.shape.numpy()) == 1 and dtype.bitwidth < tensor.dtype.bitwidth:
        values = tensor.numpy()
        tiny = values[(values != 0) & (np.abs(values) <= limits.smallest / 2)]
        found += [float(tiny[np.abs(tiny).argmax()])] if tiny.size else []
    return found


def can_store(tensor: ir.TensorProtocol, dtype: ir.DataType) -> bool:
    """Whether a weight is worth storing in `dtype`, and loses no more there than a rounding."""
    if tensor.size < _FEWEST_STORED or tensor.dtype.bitwidth <= dtype.bitwidth or out_of_range(tensor, dtype):
        return False
    return not 0 < max(map(abs, _finite_range(tensor))) < float_format(dtype).smallest_normal


def clamped(number: float, dtype: ir.DataType) -> float:
    """What takes the place of a value that is out of range."""
    limits = float_format(dtype)
    return math.copysign(limits.max if abs(number) > 1 else limits.smallest, number)


def clamp_record(node: ir.Node, constant: str, number: float, dtype: ir.DataType) -> Change:
    limit, name = clamped(number, dtype), dtype_name(dtype)
    message = f"Clamped {constant!r} from {amount(number)} to {amount(limit)}, where {name} ends."
    return Change(name_of(node), True, message, "clamped", {"tensor": constant, "old": number, "new": limit})


def convert(tensor: ir.TensorProtocol, dtype: ir.DataType) -> ir.TensorProtocol:
    """`tensor` in `dtype`, clamped. It is computed when first read, and held unless the source stays on disk."""
    unfit = out_of_range(tensor, dtype)

    def compute() -> ir.TensorProtocol:
        values = tensor.numpy()
        if unfit:
            wide, bounds = values.astype(np.float64), [abs(clamped(number, dtype)) for number in unfit]
            least, most = (bounds[-1] if bounds[-1] < 1 else 0), (bounds[0] if bounds[0] > 1 else np.inf)
            fitted = np.copysign(np.where(wide == 0, 0, np.clip(np.abs(wide), least, most)), wide)
            values = np.where(np.isfinite(wide), fitted, wide)
        if dtype is ir.DataType.FLOAT16 and values.dtype == np.float32 and values.size >= 1024:
            return ir.Tensor(read_only(to_float16(values)), dtype)
        return ir.Tensor(read_only(np.asarray(values).astype(dtype.numpy())), dtype)

    on_disk = bool(tensor.meta.get(ON_DISK))
    labels: dict[str, Any] = {"doc_string": tensor.doc_string, "metadata_props": dict(tensor.metadata_props)}
    result = ir.LazyTensor(
        compute, dtype, ir.Shape(tensor.shape.numpy()), cache=not on_disk, name=tensor.name, **labels
    )
    result.meta[ON_DISK] = on_disk
    return result


def to_float16(values: Array) -> Array:
    """The same bits as `astype` gives for float32, sooner. NumPy converts one value at a time, and subnormals slowly.

    Adding a power of two that is 2**13 times the value's own makes the processor round to float16's precision. The
    low bits of the sum are then the significand.
    """
    source, result = values.reshape(-1), np.empty(values.size, np.uint16)
    buffers = np.empty((3, min(values.size, _BLOCK)), np.uint32)
    for start in range(0, values.size, _BLOCK):
        part, out = source[start : start + _BLOCK], result[start : start + _BLOCK]
        bits, (size, power, sign) = part.view(np.uint32), buffers[:, : part.size]
        np.bitwise_and(bits, 0x7FFFFFFF, out=size)
        if size.max() >= 0x47800000:  # From 65,536 on, with inf and NaN.
            out[:] = part.astype(np.float16).view(np.uint16)
            continue
        np.bitwise_and(bits, 0x7F800000, out=power)
        np.clip(power, np.uint32(0x38800000), np.uint32(0x47000000), out=power)  # Subnormals round as 2**-14 does.
        power += 13 << 23
        np.add(size.view(np.float32), power.view(np.float32), out=size.view(np.float32))
        size += np.right_shift(power, 13, out=power)
        size += np.bitwise_and(np.right_shift(bits, 16, out=sign), 0x8000, out=sign)
        out[:] = size
        out += 0x800  # The exponent's bias, modulo 2**16.
    return result.view(np.float16).reshape(values.shape)


def _finite_range(tensor: ir.TensorProtocol) -> tuple[float, float]:
    """Remembered on the tensor, which all casts of a model share."""
    if "onnxlab.range" not in tensor.meta:
        tensor.meta["onnxlab.range"] = _measure(tensor.numpy())
    low, high = tensor.meta["onnxlab.range"]
    return low, high


def _measure(values: Array) -> tuple[float, float]:
    if not values.size:
        return 0.0, 0.0
    if values.size == 1:
        return (only, only) if math.isfinite(only := float(values.item())) else (0.0, 0.0)
    with np.errstate(invalid="ignore"):
        low, high = float(values.min()), float(values.max())
    return (low, high) if math.isfinite(low) and math.isfinite(high) else _measure(values[np.isfinite(values)])
