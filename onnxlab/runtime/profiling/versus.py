"""Two profiles side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from onnxlab.draw.numbers import duration
from onnxlab.draw.profiles import times_by, versus_page
from onnxlab.errors import InputError
from onnxlab.runtime.profiling.measurements import Measurements

if TYPE_CHECKING:
    from matplotlib.axes import Axes


GROUPINGS = ("op", "scope", "node")

_FEWEST_REPEATS = 5
_DRIFT = 1.25


@dataclass(frozen=True, eq=False, repr=False)
class Versus:
    """How a second profile differs from a first."""

    _first: Measurements
    _second: Measurements

    @property
    def speedup(self) -> float:
        """The first latency over the second: above 1 if the second is the faster."""
        return self._first.latency_ms / self._second.latency_ms

    @property
    def within_noise(self) -> bool:
        """Whether two profiles of one model could differ as much."""
        return within_noise(self._first.times_ms, self._second.times_ms)

    def plot(self, ax: "Axes | None" = None, *, by: str = "op") -> "Axes":
        """Pairs of bars by `op`, `scope` or `node`."""
        from onnxlab.draw.charts import paired_bars

        require_way(by, GROUPINGS)
        times = times_by(by, self._first.nodes, self._second.nodes)
        return paired_bars(dict(zip(self._labels, times, strict=True)), "time per run (ms)", self._verdict, ax)

    @property
    def _labels(self) -> list[str]:
        types_differ = self._first._floats != self._second._floats
        return [
            f"{word}: {duration(p.latency_ms)} on {p.device}"
            + (f", in {p._floats}" if types_differ and p._floats else "")
            + (" (launch times)" if p.nodes.launch_only.any() else "")
            for word, p in (("first", self._first), ("second", self._second))
        ]

    @property
    def _verdict(self) -> str:
        if min(len(self._first.times_ms), len(self._second.times_ms)) < _FEWEST_REPEATS:
            return f"Under {_FEWEST_REPEATS} repeats are too few to tell a difference from the noise"
        if self.within_noise:
            return "The difference is within the noise"
        ratio, word = (self.speedup, "fast") if self.speedup > 1 else (1 / self.speedup, "slow")
        return f"The second is {ratio:,.{2 if ratio < 10 else 0}f} times as {word}"

    def __str__(self) -> str:
        first, second = (f"{duration(p.latency_ms)} on {p.device}" for p in (self._first, self._second))
        return f"{self._verdict}: first {first}, second {second}."

    def __repr__(self) -> str:
        return f"<Versus: speedup {self.speedup:.3g}{', within the noise' if self.within_noise else ''}>"

    def _repr_html_(self) -> str:
        sides = [(p.device, p.latency_ms, p.spread_ms, p.peak_bytes, p.nodes) for p in (self._first, self._second)]
        notes = [note for p in (self._first, self._second) for note in p.notes]
        marked = [f"First: {n}" for n in self._first.notes if notes.count(n) == 1]
        marked += [n if notes.count(n) > 1 else f"Second: {n}" for n in self._second.notes]
        return versus_page(self._verdict, sides, marked)


def within_noise(first: Sequence[float], second: Sequence[float]) -> bool:
    """True unless the slower side's best run is well over the faster side's usual ones.

    Repeats follow each other closely and share the machine's state, so a t-test or a rank test would call its drift
    a difference. Other work only ever slows a run, which makes the best one the hardest to explain away.
    """
    if min(len(first), len(second)) < _FEWEST_REPEATS:
        return True
    fast, slow = sorted((first, second), key=lambda times: float(np.median(times)))
    return bool(min(slow) <= _DRIFT * np.percentile(fast, 75))


def require_way(by: str, ways: Sequence[str]) -> None:
    if by not in ways:
        raise InputError(f"`by` is {by!r}, and must be one of {', '.join(ways)}.")
