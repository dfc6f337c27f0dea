"""The inputs that validate a fix and never steer the search: some of the caller's, and others derived from them."""

import statistics
from collections.abc import Mapping
from functools import partial
from itertools import count

import numpy as np

from onnxlab.accuracy.evaluation import combined
from onnxlab.accuracy.evaluator import OutputEvaluator, has_numbers
from onnxlab.errors import RunError
from onnxlab.formats.arrays import is_float
from onnxlab.runtime.session import Values
from onnxlab.runtime.stopping import check_stop
from onnxlab.search.budget import ENOUGH_HELD_OUT
from onnxlab.search.derived import Deriver, Variant

_EVERY = 4
_LONGEST = 4
_STRETCHES = (_LONGEST, 1, 1, 2, 0.5, 1, 1, 1, 2, 1, 1)
_LOUDNESS = (0, 0, 1, -2, 0.5, -1, -4, 0.25)  # As powers of the loudest gain.
_ZOOMS = (1, 1, 1, 8, 1, 1, 2, 1, 32)
_QUIETER = 2**0.5
_TRIES = 3
_VANISHES = 1e-4
_MOST_MARGIN = 2


class HeldOut:
    def __init__(self, evaluator: OutputEvaluator, loudest: float) -> None:
        """`loudest` is the largest gain of a derived input."""
        self._evaluator, self._loudest = evaluator, loudest
        total, stepping = evaluator.samples.n_given, evaluator.stepping
        is_split = total > 1 and not stepping.is_stream
        self.given = list(range(total))[::-_EVERY][: max(1, total // _EVERY)][::-1] if is_split else []
        """The last of the caller's samples, and every fourth before it."""
        self.groups: list[list[int]] = []
        """All derived samples. A group is one sample, or the chunks of one stream."""
        self.variants: dict[int, Variant] = {}
        """By derived sample."""
        self.joined: dict[int, float] = {}
        """Samples that were held out until the search needed them, each with its error then."""
        self._wanted, self._numbers = 0, count()
        self._episodes = stepping.episodes(range(total))
        self._deriver = Deriver(evaluator.model, evaluator.state)

    @property
    def samples(self) -> list[int]:
        return [sample for sample in (*self.given, *self.variants) if sample not in self.joined]

    @property
    def all_groups(self) -> list[list[int]]:
        """What a validation runs."""
        return [list(range(self._evaluator.samples.n_given)), *self.groups]

    def variant(self, sample: int) -> Variant:
        return self.variants.get(sample, Variant(0))

    def fill(self, wanted: int = 0) -> None:
        """Derive inputs until so many are held out. A longer one is tried however many the caller gave."""
        self._wanted = max(self._wanted, wanted)
        for _ in range(_TRIES * self._wanted):
            groups = sum(self.joined.keys().isdisjoint(group) for group in self.groups)
            if groups + sum(sample not in self.joined for sample in self.given) >= self._wanted and self._is_begun:
                return
            self._derive(next(self._numbers))

    def join(self, sample: int, error: float) -> None:
        """Another takes its place at the next `fill`."""
        if sample in self.samples:
            self.joined[sample] = error

    def unseen_error(self, errors: Mapping[int, float]) -> float:
        """What 9 in 10 other inputs can be expected to stay within.

        Of few inputs the worst may be mild by chance, and derived ones vary less than real ones. So there is a margin,
        which grows with the spread of the errors, and shrinks as more of the caller's own samples are held out.
        """
        if self._evaluator.aggregate != "max":
            return combined(errors.values(), self._evaluator.aggregate)
        floor = self._evaluator.floor
        excess = [errors[sample] - floor for sample in self.samples if sample in errors]
        if not excess or not 0 < (worst := max(excess)) < np.inf:
            return max(errors.values())
        high = combined(excess, 1 - 1 / (ENOUGH_HELD_OUT + 1))  # The worst, unless there are many.
        spread = high / max(statistics.median(excess), high / _MOST_MARGIN) if high > 0 else 1
        doubt = max(0, 1 - sum(sample not in self.joined for sample in self.given) / ENOUGH_HELD_OUT)
        seen = (error for sample, error in errors.items() if sample not in self.variants or sample in self.joined)
        # No input at all may be over twice the figure.
        return max([*seen, floor + max(high, worst / 2) * spread**doubt])

    @property
    def _is_begun(self) -> bool:
        return bool(self.groups) or not self._deriver.lengths(self._evaluator.samples[0], _LONGEST)

    def _derive(self, number: int) -> None:
        samples, loudness = self._evaluator.samples, _LOUDNESS[number % len(_LOUDNESS)]
        episode = list(dict.fromkeys(self._episodes[number % len(self._episodes)]))
        gain = (self._loudest if loudness > 0 else _QUIETER) ** loudness
        stretch = 1 if self._evaluator.stepping.is_stream else _STRETCHES[number % len(_STRETCHES)]
        # A model may take twice the length and not four times.
        for factor in (stretch, *(less for less in (2, 1) if less < stretch)):
            variant = Variant(number, factor, gain, _ZOOMS[number % len(_ZOOMS)], samples.generated and number % 2 == 1)
            if factor != 1 and not self._deriver.lengths(samples[episode[0]], factor):
                variant = variant._replace(stretch=1)
            if (expected := self._reference_on(episode[0], variant)) is not None:
                self.groups.append([samples.add(partial(self._make, sample, variant)) for sample in episode])
                self._evaluator.remember(self.groups[-1][0], expected)
                self.variants |= dict.fromkeys(self.groups[-1], variant)
                return

    def _make(self, sample: int, variant: Variant) -> Values:
        return self._deriver.derive(self._evaluator.samples[sample], variant)

    def _reference_on(self, sample: int, variant: Variant) -> Values | None:
        """Its outputs, if the input is a new one, and it gives numbers wherever it does for the sample."""
        evaluator, original, feeds = self._evaluator, self._evaluator.samples[sample], self._make(sample, variant)
        check_stop()
        if all(_is_same(feeds[name], value) for name, value in original.items()):
            return None
        before = evaluator.expected(sample)
        try:
            after = evaluator.probe(feeds)
        except RunError:
            return None
        is_sound = all(_is_sound(after[name], before[name]) for name in evaluator.outputs)
        return after if is_sound and any(has_numbers(after[name]) for name in evaluator.outputs) else None


def _is_same(a: object, b: object) -> bool:
    return a is b or (isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.array_equal(a, b))


def _is_sound(output: object, usual: object) -> bool:
    """Finite if the usual one is. And it has not all but vanished, which leaves only float32's own noise to compare."""
    if not (isinstance(output, np.ndarray) and isinstance(usual, np.ndarray) and is_float(usual) and output.size):
        return True
    if not np.isfinite(usual).all():
        return True
    return bool(np.isfinite(output).all() and np.abs(output).max() >= _VANISHES * np.abs(usual).max(initial=0))
