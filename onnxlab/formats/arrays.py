"""Sums over large arrays, which need little memory and do not overflow."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

_CHUNK = 2**16


def is_float(array: Array) -> bool:
    return array.dtype.kind in "fc" or "float" in array.dtype.name


def chunks(*arrays: Array) -> Iterator[list[Array]]:
    """Slices that stay in the processor's cache through several passes, and whose temporaries are small."""
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, flat[0].size, _CHUNK):
        yield [array[start : start + _CHUNK] for array in flat]


def count_true(mask: Array) -> int:
    return int(np.count_nonzero(mask))


def dot(a: Array, b: Array) -> float:
    """Computed in float64 only where float32 would overflow or lose the result."""
    if a.dtype == np.float32 and (1e-20 < abs(product := float(a.dot(b))) < math.inf or not a.any()):
        return product
    # For float64, BLAS starts threads that then spin, and take the cores from the runtime.
    return float(np.einsum("i,i", a.astype(np.float64, copy=False), b.astype(np.float64, copy=False)))


def l2_norm(values: Array) -> float:
    """The 2-norm of a flat array, also where the squares of its values lie outside the range of float64."""
    values = np.abs(values) if values.dtype.kind == "c" else values
    if 1e-280 < (squares := dot(values, values)) < math.inf or values.itemsize < 8:
        return math.sqrt(squares)
    scale = float(np.abs(values).max(initial=0))
    return scale * math.sqrt(dot(scaled := values / scale, scaled)) if 0 < scale < math.inf else scale
