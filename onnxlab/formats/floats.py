"""Floating-point formats: float64, float32, float16, bfloat16 and the float8 types."""

import math
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array, chunks, count_true, is_float, l2_norm
from onnxlab.formats.base import Fit, NumberFormat

HALF_TYPES = frozenset({ir.DataType.FLOAT16, ir.DataType.BFLOAT16})
"""The 16-bit floats, which a model computes in under mixed precision."""


class FloatFormat(NumberFormat):
    """A float type. Values past its range become inf, or NaN in a type that has no inf."""

    def __init__(self, dtype: ir.DataType) -> None:
        info = ml_dtypes.finfo(dtype.numpy())
        self.dtype, self.max, self.eps = dtype, float(info.max), float(info.eps)
        self.smallest_normal, self.smallest = float(info.smallest_normal), float(info.smallest_subnormal)

    def limits(self, shape: tuple[int, ...] = ()) -> tuple[float, float]:
        return -self.max, self.max

    def step(self, values: Any) -> Array:
        _, exponent = np.frexp(np.clip(np.abs(np.asarray(values, np.float64)), self.smallest_normal, self.max))
        return np.asarray(np.ldexp(self.eps, exponent - 1))

    def round(self, values: Array) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return values.astype(self.dtype.numpy(), copy=False).astype(values.dtype, copy=False)

    def fit(self, values: Any) -> Fit:
        if not isinstance(values, np.ndarray) or not is_float(values) or not values.size:
            return Fit()
        peak = norm = extreme = clipped = lost = 0.0
        n_over, n_tiny, n_zero, least = 0, 0, 0, math.inf
        with np.errstate(all="ignore"):
            for (part,) in chunks(values):
                size = np.abs(part := part if part.itemsize >= 4 else part.astype(np.float32))
                if not math.isfinite(most := float(size.max())):
                    part, size = part[finite := np.isfinite(size)], size[finite]
                    most = float(size.max(initial=0))
                if most > self.max:
                    excess = size[size > self.max] - self.max
                    n_over, clipped = n_over + excess.size, math.hypot(clipped, l2_norm(excess))
                    extreme = math.copysign(most, part[size.argmax()].real) if most > peak else extreme
                peak, norm = max(peak, most), math.hypot(norm, l2_norm(size))
                if (small := size < self.smallest_normal).any() and (small := small & (size > 0)).any():
                    tiny = size.compress(small).astype(np.float64)
                    rounded = np.rint(tiny / self.smallest) * self.smallest
                    n_tiny, n_zero = n_tiny + tiny.size, n_zero + count_true(rounded == 0)
                    least, lost = min(least, float(tiny.min())), math.hypot(lost, l2_norm(rounded - tiny))
        over = n_over, extreme, self.limits(), clipped / (norm or 1.0)
        return Fit(values.size, peak, norm, *over, n_tiny, n_zero, least if n_tiny else 0.0, lost / (norm or 1.0))


@cache
def float_format(dtype: ir.DataType) -> FloatFormat:
    return FloatFormat(dtype)
