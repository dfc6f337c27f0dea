"""How far one tensor is from another."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxlab.graph.weights import Array

_CHUNK = 2**16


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
        gap, size = (np.abs(values / scale) for values in (b - a, size))
        return math.sqrt(dot(gap, gap)) / (math.sqrt(dot(size, size)) or 1.0)


def chunks(*arrays: Array) -> Iterator[list[Array]]:
    """Pieces that stay in the processor's cache through several passes, and whose temporaries are small."""
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, flat[0].size, _CHUNK):
        yield [array[start : start + _CHUNK] for array in flat]


def tally(mask: Array) -> int:
    return int(np.count_nonzero(mask))


def dot(a: Array, b: Array) -> float:
    """In float64 only where float32 would overflow or lose the result."""
    if a.dtype == np.float32 and (1e-20 < abs(product := float(a.dot(b))) < math.inf or not a.any()):
        return product
    # For float64, BLAS starts threads that then spin, and take the cores from the runtime.
    return float(np.einsum("i,i", a.astype(np.float64, copy=False), b.astype(np.float64, copy=False)))


def quick_error(reference: Array, candidate: Array, unit: Array | None = None, norm: float | None = None) -> float:
    """`relative_error` to about five digits, several times as fast, for the many tensors inside a model.

    `norm` is that of the unit's finite values, if it is at hand.
    """
    unit = reference if unit is None else unit
    if not (reference.dtype == candidate.dtype == unit.dtype == np.float32 and reference.shape == candidate.shape):
        return relative_error(reference, candidate, unit)
    distance = 0.0
    with np.errstate(all="ignore"):
        for a, b in chunks(reference, candidate):
            if math.isinf(distance := distance + _squared_gap(a, b, b - a)):
                return math.inf
        if norm is None:
            norm = math.sqrt(sum(dot(finite := a[np.isfinite(a)], finite) for (a,) in chunks(unit)))
    return math.sqrt(distance) / (norm or 1.0)


def _squared_gap(a: Array, b: Array, difference: Array) -> float:
    if math.isfinite(squares := dot(difference, difference)):
        return squares
    finite = np.isfinite(a) & np.isfinite(b)
    if not (finite | (a == b) | ((a != a) & (b != b))).all():
        return math.inf
    return dot(wide := b[finite].astype(np.float64) - a[finite], wide)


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
    """`norm` is that of the reference's finite values."""
    if not candidate.size or candidate.dtype.kind in "OUSc" or reference.dtype.kind in "OUSc":
        return Agreement(relative_error(reference, candidate))
    is_quick, fits = reference.dtype == candidate.dtype == np.float32, reference.shape == candidate.shape
    wide: Any = np.float32 if is_quick else np.float64
    low = high = math.nan
    distance = max_abs = ab = aa = bb = 0.0
    n_inf = n_nan = n_flushed = 0
    with np.errstate(all="ignore"):
        for pair in chunks(reference if fits else candidate, candidate):
            a, b = (part.astype(wide, copy=False) for part in pair)
            low, high = float(np.fmin.reduce(b, initial=low)), float(np.fmax.reduce(b, initial=high))
            if not math.isfinite(own := dot(b, b)):
                n_inf, n_nan = n_inf + tally(np.isinf(b)), n_nan + tally(b != b)
            if tally(zero := b == 0):
                n_flushed += tally(zero & (a != 0) & (np.abs(a) < smallest_normal))
            if distance < math.inf:
                distance += _squared_gap(a, b, difference := b - a)
                max_abs = float(np.fmax.reduce(np.abs(difference, out=difference), initial=max_abs))
                ab, bb = ab + dot(a, b), bb + own
                aa += 0 if is_quick else dot(a, a)
    if not fits:
        return Agreement(math.inf, min=low, max=high, n_inf=n_inf, n_nan=n_nan)
    error = math.sqrt(distance) / (norm or 1.0) if is_quick else relative_error(reference, candidate)
    sizes = (norm if is_quick else math.sqrt(aa)) * math.sqrt(bb)
    cosine = float(np.clip(ab / sizes, -1, 1)) if sizes else float(not distance)
    if math.isinf(error):
        max_abs = math.inf
    if math.isinf(error) or n_inf or n_nan:
        cosine = math.nan
    return Agreement(error, max_abs, cosine, low, high, n_inf, n_nan, n_flushed)
