"""Attention masks: large negative numbers that stand for minus infinity, and hide the other values from any norm."""

import numpy as np

from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.formats.arrays import Array

LEAST = 9000
"""The mildest mask in use is -10,000, and a score is added to it."""


def unmasked(values: Array) -> Array | None:
    """Which values are not masked, or `None` if the tensor holds no mask."""
    if values.dtype.kind != "f" or not values.max(initial=0) < LEAST / 10:
        return None
    is_real = values > -LEAST
    masked = values[~is_real]
    is_one = masked.size > 1 and masked.max() <= 0.99 * masked.min()
    return is_real if is_one and np.abs(values[is_real]).max(initial=0) < LEAST / 10 else None


def error_beside(is_real: Array, expected: Array, found: Array | None) -> float:
    if found is None or found.shape != is_real.shape:
        return 0.0
    return relative_error(expected[is_real], found[is_real])
