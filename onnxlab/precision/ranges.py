"""How values fit into a narrow float type."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import onnx_ir as ir

from onnxlab.graph.weights import Array
from onnxlab.precision.measure import is_float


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
        size = np.abs(array.ravel() if array.itemsize >= 4 else array.ravel().astype(np.float32))
        peak = float(size.max())
        if not np.isfinite(peak):
            size = size[np.isfinite(size)]
            peak = float(size.max(initial=0))
        n_over = int((size > self.max).sum()) if peak > self.max else 0
        tiny = size[(size < self.smallest_normal) & (size > 0)].astype(np.float64)
        if not tiny.size:
            return Fit(array.size, peak, n_over)
        rounded = np.rint(tiny / self.smallest) * self.smallest
        loss = float(np.linalg.norm((rounded - tiny) / peak) / np.linalg.norm(size / peak))
        return Fit(array.size, peak, n_over, tiny.size, int((rounded == 0).sum()), float(tiny.min()), loss)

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
