"""How far one tensor is from another."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxlab.graph.weights import Array


def is_float(array: Array) -> bool:
    return array.dtype.kind in "fc" or "float" in array.dtype.name


def relative_error(reference: Any, candidate: Any, unit: Array | None = None) -> float:
    """The 2-norm of the difference over that of the reference (or of `unit`), in float64.

    A zero reference divides by 1. Non-finite values that match are skipped; any other, or another shape, gives inf.
    For integers, booleans and strings it is the fraction that differs. A sequence or a map counts as its worst item.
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
    wide = np.complex128 if reference.dtype.kind == "c" else np.float64
    a, b = reference.astype(wide).ravel(), candidate.astype(wide).ravel()
    finite = np.isfinite(a) & np.isfinite(b)
    if not finite.all():
        if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
            return math.inf
        a, b = a[finite], b[finite]
    size = a if unit is None else unit[np.isfinite(unit)].astype(wide)
    scale = float(np.abs(size).max(initial=0)) or 1.0  # Squares of float64 values can leave its range too.
    with np.errstate(over="ignore"):
        return float(np.linalg.norm((b - a) / scale) / (np.linalg.norm(size / scale) or 1.0))


def quick_error(reference: Array, candidate: Array, unit: Array | None = None) -> float:
    """`relative_error` to about five digits, several times as fast, for the many tensors inside a model."""
    if reference.dtype == candidate.dtype == np.float32 and reference.shape == candidate.shape:
        with np.errstate(all="ignore"):
            a, difference = (reference if unit is None else unit).ravel(), (candidate - reference).ravel()
            size, distance = float(a @ a), float(difference @ difference)
        if 1e-16 < size < math.inf and distance < math.inf:
            return math.sqrt(distance / size)
        if not np.isfinite(candidate).all() and np.isfinite(reference).all():
            return math.inf
    return relative_error(reference, candidate, unit)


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


def agreement(reference: Array, candidate: Array, smallest_normal: float) -> Agreement:
    error = quick_error(reference, candidate)
    if not candidate.size or candidate.dtype.kind in "OUSc":
        return Agreement(error)
    wide: Any = np.float32 if reference.dtype == candidate.dtype == np.float32 else np.float64
    a, b = reference.astype(wide, copy=False).ravel(), candidate.astype(wide, copy=False).ravel()
    low, high, n_inf, n_nan = float(b.min()), float(b.max()), 0, 0
    if not math.isfinite(high - low):
        n_inf, n_nan = int(np.isinf(b).sum()), int(np.isnan(b).sum())
        low, high = float(np.fmin.reduce(b)), float(np.fmax.reduce(b))
    if reference.shape != candidate.shape:
        return Agreement(error, min=low, max=high, n_inf=n_inf, n_nan=n_nan)
    with np.errstate(all="ignore"):
        difference = np.abs(b - a)
        max_abs = math.inf if error == math.inf else float(np.fmax.reduce(difference, initial=0))
        cosine = math.nan if n_inf or n_nan else _cosine(a, b)
    lost = np.abs(a[b == 0])
    return Agreement(
        error, max_abs, cosine, low, high, n_inf, n_nan, int(((lost > 0) & (lost < smallest_normal)).sum())
    )


def _cosine(a: Array, b: Array) -> float:
    product, sizes = float(a @ b), float(a @ a) * float(b @ b)
    if not 1e-32 < sizes < math.inf and a.dtype == np.float32:
        return _cosine(a.astype(np.float64), b.astype(np.float64))
    if not sizes:
        return float(np.array_equal(a, b))
    return float(np.clip(product / math.sqrt(sizes), -1, 1))
