"""How values fit into a narrow float type."""

import math
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import onnx_ir as ir

from onnxlab.graph.weights import Array
from onnxlab.precision.measure import chunks, dot, is_float, tally


@dataclass(frozen=True)
class Fit:
    size: int = 0
    peak: float = 0.0
    """The largest finite magnitude."""
    n_over: int = 0
    """Finite values past the type's end."""
    n_tiny: int = 0
    """Values that are not zero and lie below the normal range, where digits get lost."""
    n_zero: int = 0
    """Those of them that round to zero."""
    least: float = 0.0
    """The smallest magnitude among them."""
    loss: float = 0.0
    """The relative error that rounding them causes."""
    norm: float = 0.0
    """That of the finite values."""


class Format:
    """The narrowest float type of a model."""

    def __init__(self, dtypes: frozenset[ir.DataType | None]) -> None:
        self.dtype = next((t for t in (ir.DataType.FLOAT16, ir.DataType.BFLOAT16) if t in dtypes), ir.DataType.FLOAT)
        self.numpy: np.dtype[Any] = self.dtype.numpy()
        limits = ml_dtypes.finfo(self.numpy)
        self.name, self.max, self.roundoff = self.numpy.name, float(limits.max), float(limits.eps) / 2
        self.smallest_normal, self.smallest = float(limits.smallest_normal), float(limits.smallest_subnormal)

    def fit(self, array: Any) -> Fit:
        if not isinstance(array, np.ndarray) or not is_float(array) or not array.size:
            return Fit()
        peak = squares = lost = 0.0
        n_over, n_tiny, n_zero, least = 0, 0, 0, math.inf
        with np.errstate(all="ignore"):
            for (part,) in chunks(array):
                size = np.abs(part if part.itemsize >= 4 else part.astype(np.float32))
                if not math.isfinite(most := float(size.max())):
                    size = size[np.isfinite(size)]
                    most = float(size.max(initial=0))
                peak, squares = max(peak, most), squares + dot(size, size)
                n_over += tally(size > self.max) if most > self.max else 0
                if (small := size < self.smallest_normal).any() and (small := small & (size > 0)).any():
                    tiny = size.compress(small).astype(np.float64)
                    rounded = np.rint(tiny / self.smallest) * self.smallest
                    n_tiny, n_zero = n_tiny + tiny.size, n_zero + tally(rounded == 0)
                    least, lost = min(least, float(tiny.min())), lost + dot(rounded - tiny, rounded - tiny)
        norm = math.sqrt(squares)
        loss = math.sqrt(lost) / (norm or 1.0)
        return Fit(array.size, peak, n_over, n_tiny, n_zero, least if n_tiny else 0.0, loss, norm)

    def spacing(self, value: float) -> float:
        """The distance between neighbouring numbers near `value`."""
        return max(float(2 ** np.floor(np.log2(max(value, self.smallest)))) * 2 * self.roundoff, self.smallest)


def rounded(array: Array, dtype: ir.DataType) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(dtype.numpy(), copy=False)


def rounded_in_range(array: Array, dtype: ir.DataType) -> Array:
    """As `rounded`, if the type had all its digits and no end in either direction."""
    limits, size = ml_dtypes.finfo(dtype.numpy()), np.abs(array)
    inside = (size >= float(limits.smallest_normal)) & (size <= float(limits.max))
    return np.where(inside, rounded(array, dtype).astype(array.dtype), array)
