"""How the values of a weight are spread: a few figures, and a histogram."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from onnxlab.draw.markup import Html, aside, join, tag
from onnxlab.draw.numbers import amount
from onnxlab.formats.arrays import Array

_BINS = 48
_CHUNK, _RUNS = 2**20, 64
_HALF = np.finfo(np.float16)


@dataclass(frozen=True)
class Spread:
    """All but `read` and `counts` describe the finite values."""

    read: int
    low: float
    high: float
    mean: float
    deviation: float
    bins: Sequence[int]
    counts: dict[str, int]
    """The values that deserve a mention, by what is said of them."""


def spread_of(array: Array, most: int | None) -> Spread:
    """Of `most` values, in runs from all over the array, so that a click need not read a whole table from the disk."""
    flat = array.reshape(-1)
    if most is not None and flat.size > most:
        starts = np.linspace(0, flat.size - most // _RUNS, _RUNS).astype(np.int64)
        flat = np.concatenate([flat[start : start + most // _RUNS] for start in starts])
    counts = dict.fromkeys(("zeros", "NaN", "inf", "too large for float16", "too small for float16"), 0)
    low, high = math.inf, -math.inf
    for chunk, finite in _chunks(flat):
        low, high = min(low, float(finite.min(initial=low))), max(high, float(finite.max(initial=high)))
        size, nans = np.abs(finite), np.count_nonzero(np.isnan(chunk))
        zeros = np.count_nonzero(size == 0)
        found = [zeros, nans, chunk.size - finite.size - nans]
        if array.dtype.kind == "f":
            found += [
                np.count_nonzero(size >= 65520),
                np.count_nonzero(size <= float(_HALF.smallest_subnormal) / 2) - zeros,
            ]
        for key, number in zip(counts, found, strict=False):
            counts[key] += int(number)
    if low > high:
        return Spread(flat.size, math.nan, math.nan, math.nan, math.nan, [], counts)
    # From 0 to 1, where squares can neither overflow nor cancel.
    width, bins, total, squares = high / 2 - low / 2, np.zeros(_BINS, np.int64), 0.0, 0.0
    for _, finite in _chunks(flat):
        places = (finite / 2 - low / 2) / (width or 1)
        bins += np.bincount(np.minimum((places * _BINS).astype(np.intp), _BINS - 1), minlength=_BINS)
        total, squares = total + float(places.sum()), squares + float(np.square(places).sum())
    mean, square = total / int(bins.sum()), squares / int(bins.sum())
    deviation = 2 * math.sqrt(max(0, square - mean**2)) * width
    return Spread(flat.size, low, high, 2 * (low / 2 + mean * width), deviation, bins.tolist(), counts)


def _chunks(flat: Array) -> Iterator[tuple[Array, Array]]:
    for start in range(0, flat.size, _CHUNK):
        chunk = flat[start : start + _CHUNK].astype(np.float64)
        yield chunk, chunk if (is_finite := np.isfinite(chunk)).all() else chunk[is_finite]


def spread_picture(spread: Spread, *, is_sample: bool = False) -> Html:
    """Heights go with the root of the count, so that the outliers that break a cast can be seen."""
    tallest = max(spread.bins, default=1)
    heights = [number and max(1.5, 30 * math.sqrt(number / tallest)) for number in spread.bins]
    path = "".join(f"M{index} 30h.86v-{height:.1f}h-.86z" for index, height in enumerate(heights) if height)
    bars = tag(
        "svg",
        tag("title", "Histogram. Heights are the square roots of the counts."),
        tag("path", d=path),
        viewBox=f"0 0 {_BINS} 30",
        preserveAspectRatio="none",
        class_="onnxlab-histogram",
    )
    ends = (
        (f"≤ {amount(spread.low)}", f"≥ {amount(spread.high)}") if is_sample else map(amount, (spread.low, spread.high))
    )
    axis = tag("div", (tag("span", text) for text in ends), class_="onnxlab-axis")
    middle = f"mean {amount(spread.mean)}, std {amount(spread.deviation)}"
    remarks = "; ".join(f"{words}: {number:,}" for words, number in spread.counts.items() if number)
    return join([bars, axis, aside(middle)] if spread.bins else [], aside(remarks) if remarks else "")
