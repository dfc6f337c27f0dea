"""How far one tensor is from another."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxlab.formats.arrays import Array, chunks, count_true, dot, is_float, l2_norm


def relative_error(reference: Any, candidate: Any, *, norm: float | None = None) -> float:
    """The 2-norm of the difference over that of the reference, in float64.

    A zero reference divides by 1. Non-finite values that match are skipped; any other, or another shape, gives inf.
    For integers, booleans and strings it is the fraction that differs. A sequence or a map counts as its worst item.

    `norm` replaces the reference's norm. It is for the many tensors inside a model: float32 values are then summed in
    float32, which is several times as fast and right to about five digits.
    """
    if isinstance(reference, Mapping) and isinstance(candidate, Mapping) and reference.keys() == candidate.keys():
        return relative_error(np.array(list(reference.values())), np.array([candidate[key] for key in reference]))
    if isinstance(reference, list) and isinstance(candidate, list) and len(reference) == len(candidate):
        return max(map(relative_error, reference, candidate), default=0.0)
    if not isinstance(reference, np.ndarray) or not isinstance(candidate, np.ndarray):
        return 0.0 if reference is None and candidate is None else math.inf
    if reference.shape != candidate.shape:
        return math.inf
    if not is_float(reference):
        return float(np.mean(reference != candidate)) if reference.size else 0.0
    wide = np.complex128 if reference.dtype.kind == "c" else _sum_type(reference, candidate, norm)
    distance = size = 0.0
    with np.errstate(all="ignore"):
        for pair in chunks(reference, candidate):
            a, b = (part.astype(wide, copy=False) for part in pair)
            if math.isinf(distance := math.hypot(distance, _distance(a, b, b - a))):
                return math.inf
            if norm is None:
                size = math.hypot(size, l2_norm(a[np.isfinite(a)]))
    return distance / (norm or size or 1.0)


def _sum_type(reference: Array, candidate: Array, norm: float | None) -> Any:
    return np.float32 if norm is not None and reference.dtype == candidate.dtype == np.float32 else np.float64


def _distance(a: Array, b: Array, difference: Array) -> float:
    if math.isfinite(distance := l2_norm(difference)):
        return distance
    finite = np.isfinite(a) & np.isfinite(b)
    if not (finite | (a == b) | ((a != a) & (b != b))).all():
        return math.inf
    return l2_norm(b[finite].astype(np.result_type(b, np.float64)) - a[finite])


@dataclass(frozen=True)
class Agreement:
    """A candidate's tensor beside the reference's. NaN stands for what cannot be measured."""

    error: float = math.nan
    max_abs: float = math.nan
    cosine: float = math.nan
    min: float = math.nan
    max: float = math.nan
    n_inf: int = 0
    n_nan: int = 0
    n_flushed: int = 0


def agreement(reference: Array, candidate: Array, smallest_normal: float, norm: float) -> Agreement:
    """`relative_error` and other statistics in one pass. `norm` is that of the reference's finite values."""
    if not candidate.size or candidate.dtype.kind in "OUSc" or reference.dtype.kind in "OUSc":
        return Agreement(relative_error(reference, candidate))
    wide, has_shape = _sum_type(reference, candidate, norm), reference.shape == candidate.shape
    low = high = math.nan
    distance = max_abs = ab = aa = bb = 0.0
    n_inf = n_nan = n_flushed = 0
    with np.errstate(all="ignore"):
        for pair in chunks(reference if has_shape else candidate, candidate):
            a, b = (part.astype(wide, copy=False) for part in pair)
            low, high = float(np.fmin.reduce(b, initial=low)), float(np.fmax.reduce(b, initial=high))
            if not math.isfinite(own := dot(b, b)):
                n_inf, n_nan = n_inf + count_true(np.isinf(b)), n_nan + count_true(b != b)
            if count_true(zero := b == 0):
                n_flushed += count_true(zero & (a != 0) & (np.abs(a) < smallest_normal))
            if distance < math.inf:
                distance = math.hypot(distance, _distance(a, b, difference := b - a))
                max_abs = float(np.fmax.reduce(np.abs(difference, out=difference), initial=max_abs))
                ab, bb = ab + dot(a, b), bb + own
                aa += 0 if norm else dot(a, a)
    if not has_shape:
        return Agreement(math.inf, min=low, max=high, n_inf=n_inf, n_nan=n_nan)
    error = distance / (norm or 1.0) if is_float(reference) else relative_error(reference, candidate)
    sizes = (norm or math.sqrt(aa)) * math.sqrt(bb)
    cosine = float(np.clip(ab / sizes, -1, 1)) if sizes else float(not distance)
    if math.isinf(error):
        max_abs = math.inf
    if math.isinf(error) or n_inf or n_nan:
        cosine = math.nan
    return Agreement(error, max_abs, cosine, low, high, n_inf, n_nan, n_flushed)
