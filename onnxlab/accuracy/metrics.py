"""Ready measures for `metric=` in `compare` and `autocast`.

Each takes the reference's outputs and the candidate's, and gives the worst over the float outputs. Lower is better,
and 0 means the same. Another shape, or a NaN or inf that the reference lacks, gives inf. To measure some outputs only,
or to change a setting, use `functools.partial`: `partial(ol.metrics.top1, outputs="logits")`.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from onnxlab.accuracy.divergence import kl_divergence
from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.errors import InputError, suggestion
from onnxlab.formats.arrays import Array, is_float
from onnxlab.runtime.state import is_state_name

__all__ = ["cosine", "kl", "spectrum", "top1"]

_Outputs = Mapping[str, Any]
_Names = str | Iterable[str] | None
_WINDOWS = (256, 1024, 4096)
_LENGTH_SLACK = 0.05


def cosine(reference: _Outputs, candidate: _Outputs, *, outputs: _Names = None, axis: int | None = -1) -> float:
    """One minus the cosine similarity, for the worst vector along `axis`. With `None`, an output is one vector."""

    def distance(a: Array, b: Array) -> float:
        a, b = (np.nan_to_num(x, posinf=0, neginf=0) for x in (a, b))
        a, b = (x / np.maximum(np.abs(x).max(axis, keepdims=True), np.finfo(float).tiny) for x in (a, b))
        sizes = np.sqrt((a * a).sum(axis) * (b * b).sum(axis))
        both_zero = ~(a.any(axis) | b.any(axis))
        return float(np.clip(1 - (a * b).sum(axis) / np.where(sizes, sizes, 1) - both_zero, 0, 2).max())

    return _worst(distance, reference, candidate, outputs, axis)


def top1(reference: _Outputs, candidate: _Outputs, *, outputs: _Names = None, axis: int = -1) -> float:
    """The fraction of rows whose largest entry along `axis` is another one. Caches and states are left out."""

    def distance(a: Array, b: Array) -> float:
        _require_classes("top1", a, axis)
        return float(np.mean(a.argmax(axis) != b.argmax(axis)))

    return _worst(distance, reference, candidate, _logits(reference, outputs), axis)


def kl(reference: _Outputs, candidate: _Outputs, *, outputs: _Names = None, axis: int = -1) -> float:
    """The Kullback-Leibler divergence in nats, as a mean over the rows of logits. Caches and states are left out."""

    def distance(a: Array, b: Array) -> float:
        _require_classes("kl", a, axis)
        rows = np.isfinite(a).any(axis) & ~np.isnan(a).any(axis)
        return float(kl_divergence(a, b, axis)[rows].mean()) if rows.any() else 0.0

    return _worst(distance, reference, candidate, _logits(reference, outputs), axis)


def _logits(reference: _Outputs, outputs: _Names) -> _Names:
    if outputs is not None:
        return outputs
    return [name for name in _chosen(reference, None) if not is_state_name(name)] or None


def _require_classes(metric: str, logits: Array, axis: int) -> None:
    if logits.shape[axis] < 2:
        raise InputError(
            f"{metric} needs several classes along axis {axis}, and an output has shape {list(logits.shape)}. "
            f"Choose with functools.partial(ol.metrics.{metric}, outputs=..., axis=...)."
        )


def spectrum(reference: _Outputs, candidate: _Outputs, *, outputs: _Names = None) -> float:
    """The relative error of the short-time magnitude spectra of audio, whose time is its longest axis.

    It is the mean over windows of 256, 1,024 and 4,096 samples, and ignores phase, as hearing mostly does. Audio that
    is up to 5% longer or shorter is compared from its start, as if the shorter went on in silence.
    """

    def padded(name: str) -> Any:
        a, b = np.asarray(reference[name]), np.asarray(candidate.get(name))
        if a.ndim != b.ndim or not a.size:
            return a, b
        time = int(np.argmax(a.shape))
        if abs(a.shape[time] - b.shape[time]) > _LENGTH_SLACK * a.shape[time]:
            return a, b
        length = max(a.shape[time], b.shape[time])
        return tuple(np.pad(x, [(0, (length - n) * (i == time)) for i, n in enumerate(x.shape)]) for x in (a, b))

    def distance(a: Array, b: Array) -> float:
        a, b = (np.moveaxis(np.nan_to_num(x, posinf=0, neginf=0), int(np.argmax(a.shape)), -1) for x in (a, b))
        return float(np.mean([relative_error(_magnitudes(a, size), _magnitudes(b, size)) for size in _WINDOWS]))

    pairs = {name: padded(name) for name in _chosen(reference, outputs)}
    sides = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    return _worst(distance, next(sides), next(sides), None, None)


def _magnitudes(audio: Array, size: int) -> Array:
    padded = np.pad(audio, [(0, 0)] * (audio.ndim - 1) + [(size // 2, size // 2)])
    frames = np.lib.stride_tricks.sliding_window_view(padded, size, axis=-1)[..., :: size // 4, :]
    return np.abs(np.fft.rfft(frames * np.hanning(size)))


def _chosen(reference: _Outputs, outputs: _Names) -> list[str]:
    floats = [name for name, value in reference.items() if isinstance(value, np.ndarray) and is_float(value)]
    names = floats if outputs is None else [outputs] if isinstance(outputs, str) else list(outputs)
    if not names:
        raise InputError("This metric needs an output that is a float tensor. Leave `metric` out, or write your own.")
    if wrong := [name for name in names if name not in floats]:
        raise InputError(f"The reference has no float output {wrong[0]!r}.{suggestion(wrong[0], floats)}")
    return names


def _worst(
    distance: Callable[[Array, Array], float],
    reference: _Outputs,
    candidate: _Outputs,
    outputs: _Names,
    axis: int | None,
) -> float:
    def of(name: str) -> float:
        a, b = (np.atleast_1d(np.asarray(side.get(name), np.float64)) for side in (reference, candidate))
        if axis is not None and not -a.ndim <= axis < a.ndim:
            raise InputError(f"Output {name!r} has shape {list(a.shape)}, and so no axis {axis}.")
        if math.isinf(relative_error(a, b)):
            return math.inf
        return distance(a, b) if a.size else 0.0

    return max(map(of, _chosen(reference, outputs)))
