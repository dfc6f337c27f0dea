"""Time whole runs, with the inputs and outputs on the device."""

from collections.abc import Callable

from onnxlab.runtime.session import Session

WARM_UP = 2
_WARM_MS = 20  # Two runs of a small model are too few to fill the caches and wake the threads.
_MOST_WARM_UP = 200


def time_runs(session: Session, repeats: int, advance: Callable[[float], None]) -> tuple[float, ...]:
    """The milliseconds of each of `repeats` runs on the held inputs, after the warm-up."""
    warm: list[float] = []
    while len(warm) < WARM_UP or (sum(warm[1:]) < _WARM_MS and len(warm) < _MOST_WARM_UP):
        advance(min(len(warm), WARM_UP) / (WARM_UP + repeats))
        warm.append(session.time())
    times = []
    for done in range(WARM_UP, WARM_UP + repeats):
        advance(done / (WARM_UP + repeats))
        times.append(session.time())
    return tuple(times)
