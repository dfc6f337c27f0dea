"""Find where a sequence repeats itself back to back, as the layers of a network do."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

_LEAST_BLOCK = 3
_LEAST_SAVING = 12
"""Folding must hide this many nodes to be worth a click."""
_GRAMS = (1, 4, 16, 64)
_MOST_PERIODS = 24


class Repeat(NamedTuple):
    start: int
    period: int
    times: int

    @property
    def stop(self) -> int:
        return self.start + self.period * self.times


def find_repeats(tokens: Sequence[Hashable], sizes: Sequence[int], passing: Sequence[int]) -> list[Repeat]:
    """Repeats that do not overlap, in order; the larger wins. `sizes` are the nodes that each token stands for.

    A repeat that could begin at several places begins where the fewest tensors are `passing` before a token.
    """
    numbers: dict[Hashable, int] = {}
    codes = [numbers.setdefault(token, len(numbers)) for token in tokens]
    total = [0, *accumulate(sizes)]
    free = np.ones(len(codes), bool)
    stretches = sorted(_stretches(codes), key=lambda found: (total[found[0]] - total[found[1]], found[2]))
    repeats = []
    for start, stop, period in stretches:
        if total[stop] - total[start + period] < _LEAST_SAVING:
            continue
        for first, last in _spans(free[start:stop], 2 * period):
            times, slack = divmod(last - first, period)
            begin = min(reversed(range(start + first, start + first + slack + 1)), key=passing.__getitem__)
            block = total[begin + period] - total[begin]
            if block >= _LEAST_BLOCK and block * (times - 1) >= _LEAST_SAVING:
                repeats.append(Repeat(begin, period, times))
                free[begin : repeats[-1].stop] = False
    return sorted(repeats)


def _stretches(codes: list[int]) -> Iterator[tuple[int, int, int]]:
    """The start, the stop and the shortest period of each stretch that holds its period at least twice."""
    array, seen = np.array(codes), set()
    for period in sorted(_periods(codes)):
        for start, stop in _spans(array[:-period] == array[period:], period):
            if (start, stop + period) not in seen:
                seen.add((start, stop + period))
                yield start, stop + period, period


def _periods(codes: list[int]) -> set[int]:
    """Trying every period would take quadratic time. A true one is a common distance between equal runs of codes."""
    periods: set[int] = set()
    grams, length = codes, 1
    for wanted in _GRAMS:
        if wanted > length:
            grams = [hash(gram) for gram in zip(*(grams[i:] for i in range(0, wanted, length)), strict=False)]
            length = wanted
        last: dict[int, int] = {}
        distances: Counter[int] = Counter()
        for index, gram in enumerate(grams):
            distances[index - last.get(gram, index)] += 1
            last[gram] = index
        del distances[0]
        periods.update(distance for distance, _ in distances.most_common(_MOST_PERIODS))
    return periods


def _spans(flags: np.ndarray, least: int) -> list[list[int]]:
    """The start and the stop of each run of at least `least` true values."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    spans: list[list[int]] = edges[edges[:, 1] - edges[:, 0] >= least].tolist()
    return spans
