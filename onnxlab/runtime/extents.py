"""What calibration needs of a tensor. The worker computes it, so that the tensor need not travel."""

import math
from typing import Any, NamedTuple

import numpy as np


class Extent(NamedTuple):
    shape: tuple[int, ...]
    low: float
    """The least finite value of a float tensor that has one, and else 0."""
    high: float

    @classmethod
    def of(cls, array: "np.ndarray[Any, Any]") -> "Extent":
        if not array.size or not (array.dtype.kind == "f" or "float" in array.dtype.name):
            return cls(array.shape, 0.0, 0.0)
        with np.errstate(invalid="ignore"):
            low, high = float(array.min()), float(array.max())
        if math.isfinite(high - low):
            return cls(array.shape, low, high)
        finite = array[np.isfinite(array)]
        return cls(array.shape, float(finite.min()), float(finite.max())) if finite.size else cls(array.shape, 0.0, 0.0)
