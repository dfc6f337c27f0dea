"""Quantized formats: integers of any width, or float8, with a scale for the tensor, for an axis or for each block."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array, count_true, is_float, l2_norm
from onnxlab.formats.base import Fit, NumberFormat
from onnxlab.formats.floats import FloatFormat, float_format


@dataclass(frozen=True, eq=False)
class QuantizedFormat(NumberFormat):
    """The numbers `(stored - zero_point) * scale`, as in ONNX's QuantizeLinear. Values past the range are clipped."""

    dtype: ir.DataType
    scale: Array
    """One number, one for each index of `axis`, or one for each `block_size` values along `axis`."""
    zero_point: Array
    axis: int = 1
    block_size: int = 0

    def applies_to(self, shape: tuple[int, ...]) -> bool:
        """Whether there is a scale for each value of a tensor of this shape."""
        if self.scale.size == 1 or not -len(shape) <= self.axis < len(shape):
            return self.scale.size == 1
        if not self.block_size:
            return self.scale.shape == (shape[self.axis],)
        blocks = list(shape)
        blocks[self.axis] = -(-shape[self.axis] // self.block_size)
        return self.scale.shape == tuple(blocks)

    def limits(self, shape: tuple[int, ...] = ()) -> tuple[Array, Array]:
        (scale, zero), (low, high) = self._parameters(shape), self._stored_limits()
        a, b = ((end - zero.astype(np.float64)) * scale for end in (low, high))
        return np.minimum(a, b), np.maximum(a, b)  # A scale may be negative.

    def step(self, values: Any) -> Array:
        scale = np.abs(self._parameters(np.shape(values))[0])
        if self.dtype.is_integer():
            return np.broadcast_to(scale, np.shape(values))
        return np.asarray(self._float.step(values / scale) * scale)

    def quantize(self, values: Array) -> Array:
        scale, zero = self._parameters(values.shape)
        with np.errstate(all="ignore"):
            scaled = np.rint(values / scale) if self.dtype.is_integer() else values / scale
            return np.asarray(np.clip(scaled + zero, *self._stored_limits())).astype(self.dtype.numpy())

    def dequantize(self, stored: Array) -> Array:
        scale, zero = self._parameters(stored.shape)
        with np.errstate(over="ignore"):
            return np.asarray((stored.astype(np.float32) - zero) * scale)

    def round(self, values: Array) -> Array:
        return self.dequantize(self.quantize(values)).astype(values.dtype, copy=False)

    def fit(self, values: Any) -> Fit:
        if not isinstance(values, np.ndarray) or not is_float(values) or not self.applies_to(values.shape):
            return Fit()
        x = np.where(np.isfinite(values), values if values.itemsize >= 4 else values.astype(np.float32), 0)
        with np.errstate(all="ignore"):  # A range that holds an attention mask ends where float32 does.
            low, high = (np.broadcast_to(end.astype(x.dtype), x.shape) for end in self.limits(x.shape))
            size, excess = np.abs(x).ravel(), np.abs(x - np.clip(x, low, high)).ravel()
            norm, over = l2_norm(size), (0, 0.0, (0.0, 0.0), 0.0)
            # The rounding of the zero point can move the range by up to a step, and that is not clipping.
            if excess.any() and (n_over := count_true(is_over := excess > self.step(x).ravel())):
                worst = int((excess * is_over).argmax())
                limits = float(low.flat[worst]), float(high.flat[worst])
                over = n_over, float(x.flat[worst]), limits, l2_norm(excess) / norm
            scale = np.broadcast_to(np.abs(self._parameters(x.shape)[0]), x.shape).ravel()
            is_tiny = (size > 0) & (size < (scale if self.dtype.is_integer() else scale * self._float.smallest_normal))
            tiny, step = size[is_tiny], scale[is_tiny] * (1 if self.dtype.is_integer() else self._float.smallest)
            rounded = np.rint(tiny / step) * step
            under = tiny.size, count_true(rounded == 0), float(tiny.min()) if tiny.size else 0.0
            return Fit(x.size, float(size.max(initial=0)), norm, *over, *under, l2_norm(rounded - tiny) / (norm or 1.0))

    @property
    def _float(self) -> FloatFormat:
        return float_format(self.dtype)

    def _stored_limits(self) -> tuple[float, float]:
        if not self.dtype.is_integer():
            return self._float.limits()
        info = ml_dtypes.iinfo(self.dtype.numpy())
        return int(info.min), int(info.max)

    def _parameters(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """The scale and the zero point in float32, laid out so that they broadcast to `shape`."""

        def spread(parameter: Array) -> Array:
            parameter = parameter.astype(np.float32)
            if parameter.size == 1:
                return parameter.reshape(())
            if self.block_size:
                return parameter.take(np.arange(shape[self.axis]) // self.block_size, self.axis)
            return parameter.reshape(-1, *[1] * (len(shape) - 1 - self.axis % len(shape)))

        return spread(self.scale), spread(self.zero_point)
