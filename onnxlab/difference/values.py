"""Compare the values of weights, without reading those that both models share."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import ml_dtypes
import numpy as np
import onnx_ir as ir

from onnxlab.draw.numbers import amount
from onnxlab.formats.arrays import Array
from onnxlab.graph.elements import shape_text

_CHUNK = 2**20
_LARGE = 1024
_SAMPLED = 8


class Verdict(NamedTuple):
    change: str = ""
    """Empty if the values are equal, or if those of the narrower type are the others rounded."""
    is_clamped: bool = False


def compare_values(a: ir.TensorProtocol, b: ir.TensorProtocol) -> Verdict:
    """NaN equals NaN."""
    if a.shape != b.shape:
        return Verdict(f"shape: {shape_text(tuple(a.shape.numpy()))} → {shape_text(tuple(b.shape.numpy()))}")
    if a.dtype == b.dtype and _storage(a) == _storage(b):
        return Verdict()
    if ir.DataType.STRING in (a.dtype, b.dtype):
        return Verdict("" if a.numpy().tolist() == b.numpy().tolist() else "values differ")
    rounds = a.dtype != b.dtype and a.dtype.is_floating_point() and b.dtype.is_floating_point()
    wide, narrow = (t.numpy().reshape(-1) for t in ((a, b) if a.dtype.bitwidth >= b.dtype.bitwidth else (b, a)))
    gaps, is_clamped = [], False
    for start in range(0, wide.size, _CHUNK):
        x, y = wide[start : start + _CHUNK], narrow[start : start + _CHUNK]
        if x.dtype == y.dtype and x.tobytes() == y.tobytes():
            continue
        with np.errstate(all="ignore"):
            if rounds:
                unlike = _unlike(x.astype(y.dtype), y)
                clamped = _clamped(x[unlike], y[unlike])
                is_clamped |= bool(clamped.any())
                x, y = x[unlike][~clamped], y[unlike][~clamped]
            if (unlike := _unlike(x, y)).any():
                gaps.append(np.abs(_widened(x[unlike]) - _widened(y[unlike])).max())
    if not gaps:
        return Verdict(is_clamped=is_clamped)
    if not np.isfinite(gap := float(np.max(gaps))):
        return Verdict("values differ, in some places by being NaN or inf")
    return Verdict(f"values differ, by up to {amount(gap)}" if gap > 0 else "values differ")


def _storage(tensor: ir.TensorProtocol) -> int:
    """A renamed weight is another tensor around the same array."""
    return id(tensor.raw)


def _widened(values: Array) -> Array:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def _unlike(x: Array, y: Array) -> Array:
    if not {x.dtype.kind, y.dtype.kind} <= set("iub"):  # float64 would round large integers.
        x, y = _widened(x), _widened(y)
    unlike: Array = (x != y) & ((x == x) | (y == y))
    return unlike


def _clamped(wide: Array, narrow: Array) -> Array:
    """Where `narrow` ends, as it does after `Model.cast`, in place of becoming inf or 0."""
    limits, x = ml_dtypes.finfo(narrow.dtype), _widened(wide)
    nearest = np.copysign(np.clip(np.abs(x), float(limits.smallest_subnormal), float(limits.max)), x)
    clamped: Array = np.isfinite(x) & (x != 0) & (nearest == _widened(narrow))
    return clamped


class Fingerprints:
    """Keys that are equal for a weight and its rounded copy, and seldom for others. They read a few values at most."""

    def __init__(self, a: Iterable[ir.TensorProtocol], b: Iterable[ir.TensorProtocol]) -> None:
        ours, theirs = ({_storage(tensor): tensor.dtype for tensor in side} for side in (a, b))
        self._shared = ours.keys() & theirs.keys()
        has_bfloat = ir.DataType.BFLOAT16 in (*ours.values(), *theirs.values())
        self._coarse = np.dtype(ml_dtypes.bfloat16 if has_bfloat else np.float16)
        self._limit = float(ml_dtypes.finfo(self._coarse).max)
        self._known: dict[ir.TensorProtocol, Hashable] = {}

    def is_elsewhere(self, a: ir.TensorProtocol, b: ir.TensorProtocol) -> bool:
        """Whether they are two large weights that both models share, each of which has a better partner."""
        return a.size > _LARGE and _storage(a) != _storage(b) and {_storage(a), _storage(b)} <= self._shared

    def __call__(self, tensor: ir.TensorProtocol) -> Hashable:
        if _storage(tensor) in self._shared:
            return _storage(tensor)
        if tensor not in self._known:
            values = tensor.numpy().reshape(-1)
            sample = values if values.size <= 4 * _SAMPLED else values[:: values.size // _SAMPLED + 1]
            if tensor.dtype.is_floating_point():
                sample = _widened(sample).clip(-self._limit, self._limit).astype(self._coarse)
            self._known[tensor] = tensor.shape.numpy(), repr(sample.tolist())
        return self._known[tensor]
