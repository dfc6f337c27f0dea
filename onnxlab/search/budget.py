"""How much work the search has done, and whether it may go on."""

from onnxlab.runtime.progress import Progress
from onnxlab.runtime.stopping import Stopper

_SECONDS = 36
_TRIALS = (30, 600)
_PER_FLOP = 1.2e-11
_PER_RUN = 2e-3
_PER_NODE = 1e-5
_SAMPLES, _SAMPLES_SECONDS = 4, 0.5
_HELD_OUT_SECONDS = 3
FEWEST_HELD_OUT = 7
ENOUGH_HELD_OUT = 22
"""If so many inputs all pass, then with 90% confidence 9 in 10 others do."""


def affordable_samples(flops: float) -> int:
    """How many samples each trial runs from the start."""
    return max(1, min(_SAMPLES, int(_SAMPLES_SECONDS / (_PER_FLOP * flops or _SAMPLES_SECONDS / _SAMPLES))))


def affordable_held_out(nodes: int, flops: float, steps: int) -> int:
    """How many samples, or streams, a validation runs that the search never used."""
    seconds = steps * (_PER_RUN + _PER_NODE * nodes + _PER_FLOP * flops)
    return max(FEWEST_HELD_OUT, min(ENOUGH_HELD_OUT, int(_HELD_OUT_SECONDS / seconds)))


class Budget:
    """Counts work in seconds of a nominal machine, so that a search takes the same steps on a slow one."""

    def __init__(self, deadline: float, progress: Progress) -> None:
        self.stopper, self._progress = Stopper(deadline), progress
        self._seconds, self._trials = 0.0, 0
        self._shown = 0.0, ""

    def loaded(self, nodes: int, weights: int) -> None:
        self._seconds += 4e-4 * nodes + 1e-8 * weights

    def ran(self, nodes: int, flops: float) -> None:
        self._seconds += _PER_NODE * nodes + _PER_FLOP * flops

    def tried(self) -> None:
        self._trials += 1

    def restart(self) -> None:
        """For a further round, which gets half as much."""
        self._seconds, self._trials = _SECONDS / 2, 0

    def extend(self) -> None:
        """For a few trials more."""
        self._seconds, self._trials = min(self._seconds, 0.85 * _SECONDS), min(self._trials, _TRIALS[0] - 8)

    @property
    def spent(self) -> float:
        """The search stops splitting at 1."""
        least, most = (self._trials / trials for trials in _TRIALS)
        return min(1.0, max(most, min(least, self._seconds / _SECONDS)))

    @property
    def has_slack(self) -> bool:
        """Whether there is time for optional trials."""
        return self._seconds < 1.25 * _SECONDS

    def show(self, fraction: float, text: str) -> None:
        self._shown = max(fraction, self._shown[0]), text
        self._progress(*self._shown)

    def check(self) -> None:
        self.stopper.check()
