"""Quantized formats: integers of any width, or float8, with a scale for the tensor, for an axis or for each block."""

import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array, chunks, count_true, is_float, l2_norm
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
        return self._step(values, np.abs(self._parameters(np.shape(values))[0]))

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
        peak = norm = clipped = lost = farthest = extreme = 0.0
        n_over, n_tiny, n_zero, least, limits = 0, 0, 0, math.inf, (0.0, 0.0)
        normal = 1.0 if self.dtype.is_integer() else self._float.smallest_normal
        with np.errstate(all="ignore"):  # A range that holds an attention mask ends where float32 does.
            bounds = (*self.limits(values.shape), np.abs(self._parameters(values.shape)[0]))
            for x, low, high, scale in chunks(values, *(np.broadcast_to(np.float32(b), values.shape) for b in bounds)):
                x = np.where(np.isfinite(x), x if x.itemsize >= 4 else x.astype(np.float32), 0)
                size, excess = np.abs(x), np.abs(x - np.clip(x, low, high))
                peak, norm = max(peak, float(size.max())), math.hypot(norm, l2_norm(size))
                if excess.any():
                    clipped = math.hypot(clipped, l2_norm(excess))
                    # The rounding of the zero point can move the range by up to a step, and that is not clipping.
                    excess *= excess > self._step(x, scale)
                    n_over += count_true(excess)
                    if excess[i := excess.argmax()] > farthest:
                        farthest, extreme, limits = excess[i], float(x[i]), (float(low[i]), float(high[i]))
                if (is_tiny := (size > 0) & (size < normal * scale)).any():
                    tiny, step = size.compress(is_tiny), self._step(0.0, scale.compress(is_tiny))
                    rounded = np.rint(tiny / step) * step
                    n_tiny, n_zero = n_tiny + tiny.size, n_zero + count_true(rounded == 0)
                    least, lost = min(least, float(tiny.min())), math.hypot(lost, l2_norm(rounded - tiny))
        over = n_over, extreme, limits, clipped / (norm or 1.0)
        return Fit(values.size, peak, norm, *over, n_tiny, n_zero, least if n_tiny else 0.0, lost / (norm or 1.0))

    def _step(self, values: Any, scale: Array) -> Array:
        stored = np.ones_like(values) if self.dtype.is_integer() else self._float.step(values / scale)
        return np.asarray(stored * scale)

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
