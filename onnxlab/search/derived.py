"""Other inputs of the same kind as a sample: longer, shorter, louder, quieter and reordered."""

import re
from collections.abc import Collection, Mapping
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array, is_float
from onnxlab.graph.walk import fed_inputs, name_of
from onnxlab.runtime.generate import dimensions
from onnxlab.runtime.session import Values

POSITION = re.compile("position|(?<![a-z])pos(?![a-z])|offset|(?<![a-z])(time)?steps?(?![a-z])", re.IGNORECASE)
"""Finds the name of an input that counts on."""

_SETTING = 4  # An input of at most so many values, beside larger ones, is a setting: a speed, a rate or a size.
_SIGNAL = 64  # A shorter axis is more likely one of features, and is not zoomed.
_MOST_VALUES = 2**23
_MOST_TOKENS = 1024
_STRUCTURE = 0.2  # A token that is more frequent pads or separates the others.


class Variant(NamedTuple):
    """How a derived input differs from its sample. It is always reordered too."""

    seed: int
    stretch: float = 1
    """The factor for the lengths along open dimensions."""
    gain: float = 1
    zoom: int = 1
    """How often each value of a signal is repeated. A detail of an image may have nothing in it to detect."""
    is_fresh: bool = False
    """Whether floats are drawn anew, around zero. A generated sample has only positive ones."""


class Deriver:
    def __init__(self, model: ir.Model, state: Collection[str]) -> None:
        """The inputs of `state` are a model's own results, and only change their lengths."""
        tensors = (value for value in fed_inputs(model.graph) if isinstance(value.type, ir.TensorType))
        self._dims = {name_of(value): None if value.shape is None else dimensions(value) for value in tensors}
        self._state = state

    def derive(self, sample: Values, variant: Variant) -> Values:
        rng, arrays = np.random.default_rng(variant.seed), self._arrays(sample)
        axes, lengths = self._axes(arrays), self.lengths(sample, variant.stretch)
        is_large = any(array.size > _SETTING for array in arrays.values())
        result = dict(sample)
        for name, array in arrays.items():
            shape = tuple(lengths.get(n, n) if axis in axes[name] else n for axis, n in enumerate(array.shape))
            if not array.size or name in self._state:
                result[name] = _stretched(array, shape) if array.size else np.zeros(shape, array.dtype)
            elif (
                array.dtype.kind in "iu" and (array.size <= _SETTING or "len" in name.lower()) and shape == array.shape
            ):
                result[name] = array if name.endswith("input_ids") else _with_lengths(array, lengths)
            elif array.dtype.kind in "iu" and array.ndim and (POSITION.search(name) or _is_count(array)):
                result[name] = _positions(array, shape, lengths)
            elif array.size <= _SETTING and is_large and is_float(array) and variant.seed % 2:
                # A round number is exact in any type, and the next one may not be.
                result[name] = np.asarray(_stretched(array, shape) * rng.uniform(0.9, 1), array.dtype)
            elif (array.size <= _SETTING and is_large) or _is_mask(name, array):
                result[name] = _stretched(array, shape)
            elif _is_signal(array):
                result[name] = _signal(array, shape, variant, rng)
            else:
                result[name] = _tokens(array, shape, rng)
        for name, items in sample.items():
            if isinstance(items, list):
                result[name] = [_signal(x, x.shape, variant, rng) if is_float(x) and x.size else x for x in items]
        return result

    def lengths(self, sample: Values, stretch: float) -> dict[int, int]:
        """The new length for each that changes. One that is the sum of two others, as a decoder's mask is, stays so."""
        arrays = self._arrays(sample)
        axes = self._axes(arrays)
        old = sorted({array.shape[axis] for name, array in arrays.items() for axis in axes[name]})
        for name, array in arrays.items():
            if axes[name] and stretch > 1:
                most = _MOST_VALUES / max(array.size, 1) if _is_signal(array) else _MOST_TOKENS / max(1, *array.shape)
                # An image grows along two axes at once, and whole factors keep its sides divisible.
                stretch = min(stretch, max(1, int(min(most, max(stretch, 4)) ** (1 / len(axes[name])))))
        new: dict[int, int] = {}
        for length in old:
            if self._state and (
                parts := next((pair for pair in combinations_with_replacement(new, 2) if sum(pair) == length), None)
            ):
                new[length] = new[parts[0]] + new[parts[1]]
            else:
                new[length] = length if length <= 1 else max(1, int(length * stretch))
        return {before: after for before, after in new.items() if before != after}

    def _arrays(self, sample: Values) -> dict[str, Array]:
        return {name: x for name, x in sample.items() if name in self._dims and isinstance(x, np.ndarray)}

    def _axes(self, arrays: Mapping[str, Array]) -> dict[str, list[int]]:
        """The open axes along which an input can be longer: no batch, and no colours of an image."""
        found = {}
        for name, array in arrays.items():
            dims = self._dims[name] or [""] * array.ndim
            axes = [axis for axis, dim in enumerate(dims) if isinstance(dim, str) and "batch" not in dim.lower()]
            axes = [axis for axis in axes if axis] or axes
            found[name] = [axis for axis in axes if array.shape[axis] > _SETTING] or axes[-1:]
        return found


def _is_signal(array: Array) -> bool:
    """Pixels and audio samples also come as short integers."""
    return is_float(array) or array.itemsize <= 2


def _is_mask(name: str, array: Array) -> bool:
    if not is_float(array):
        return array.dtype.kind not in "iu" or bool(array.min() >= 0 and array.max() <= 1)
    return "mask" in name.lower() or (bool(np.isin(array, (0, 1)).all()) and array.min() < array.max())


def _is_count(array: Array) -> bool:
    return array.shape[-1] > _SETTING and bool((np.diff(array) == 1).all())


def _with_lengths(array: Array, lengths: Mapping[int, int]) -> Array:
    return np.array([lengths.get(value, value) for value in array.ravel().tolist()], array.dtype).reshape(array.shape)


def _stretched(array: Array, shape: tuple[int, ...]) -> Array:
    """Each value is repeated or dropped in place, so that a mask keeps its form."""
    for axis, (old, new) in enumerate(zip(array.shape, shape, strict=True)):
        array = array if old == new else array.take(np.arange(new) * old // new, axis)
    return array


def _positions(array: Array, shape: tuple[int, ...], lengths: Mapping[int, int]) -> Array:
    """They count on from their start, which is the length of the cache."""
    if shape == array.shape and not lengths:
        return array
    axis = next((axis for axis, n in enumerate(shape) if n != array.shape[axis]), -1)
    start = _stretched(_with_lengths(array.take([0], axis), lengths), shape)
    return np.asarray(start + np.ones(shape, array.dtype).cumsum(axis) - 1, array.dtype)


def _signal(array: Array, shape: tuple[int, ...], variant: Variant, rng: np.random.Generator) -> Array:
    """Mirrored at its ends, and cut out at another place. An axis of a few channels keeps its order."""
    dtype = array.dtype
    for axis, (old, new) in enumerate(zip(array.shape, shape, strict=True)):
        if old != new or old > _SETTING:
            places = (
                np.arange(new) // (min(variant.zoom, old // 6) if old >= _SIGNAL else 1) + rng.integers(2 * old)
            ) % (2 * old)
            array = array.take(np.minimum(places, 2 * old - 1 - places), axis)
    values = rng.normal(size=shape) if variant.is_fresh and is_float(array) else array
    with np.errstate(over="ignore", invalid="ignore"):
        values = values * np.float32(variant.gain)
        return np.asarray(values if is_float(array) else values.clip(np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


def _tokens(array: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """The ends stay. Between them come pairs of the sample's tokens, of which some are replaced with others."""
    axis = int(np.argmax([n != old for n, old in zip(shape, array.shape, strict=True)])) if shape != array.shape else -1
    old, new = array.shape[axis], shape[axis]
    if min(old, new) <= _SETTING:
        return _stretched(array, shape)
    pairs = 1 + 2 * rng.integers((old - 2) // 2, size=new // 2)
    inner = _stretched(
        array.take(np.stack([pairs, pairs + 1], 1).ravel()[: new - 2], axis), _along(shape, axis, new - 2)
    )
    values, counts = np.unique(array.take(range(1, old - 1), axis), return_counts=True)
    if (words := values[counts <= max(1, _STRUCTURE * counts.sum())]).size:
        is_replaced = np.isin(inner, words) & (rng.random(inner.shape) < rng.choice([0, 0.3, 0.8]))
        inner = np.where(is_replaced, rng.integers(words.min(), words.max() + 1, inner.shape), inner)
    first, last = (_stretched(array.take([end], axis), _along(shape, axis, 1)) for end in (0, -1))
    return np.concatenate([first, inner.astype(array.dtype), last], axis)


def _along(shape: tuple[int, ...], axis: int, length: int) -> tuple[int, ...]:
    return tuple(length if index == axis % len(shape) else n for index, n in enumerate(shape))
