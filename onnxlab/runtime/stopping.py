"""End runs early: on request, at a deadline, or when a Loop takes far longer than the reference's did."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

_T = TypeVar("_T")
_STOPPERS: ContextVar[tuple["Stopper", ...]] = ContextVar("stoppers", default=())
_LOOP_LIMIT: ContextVar["LoopLimit | None"] = ContextVar("loop_limit", default=None)


class StoppedError(Exception):
    """The work was cancelled. It is no `OnnxLabError`, so nothing takes it for a fault of the model."""


class OutOfTimeError(Exception):
    """A deadline has passed."""


class Stopper:
    """Serves one piece of work: once stopped, it stays so. The sessions that it stopped remain usable."""

    def __init__(self, deadline: float = math.inf) -> None:
        """`deadline` is a value of `time.monotonic`."""
        self._deadline, self._is_stopped = deadline, False

    def watching(self) -> AbstractContextManager[None]:
        """Every load and run in this thread can be stopped, until the block ends."""
        return _setting(_STOPPERS, (*_STOPPERS.get(), self))

    def stop(self) -> None:
        self._is_stopped = True

    def check(self) -> None:
        if self._is_stopped:
            raise StoppedError
        if time.monotonic() >= self._deadline:
            raise OutOfTimeError


def check_stop() -> None:
    for stopper in _STOPPERS.get():
        stopper.check()


class LoopLimit:
    """How long a run with a Loop may take before it counts as endless. A counter in float16 sticks at 2,048."""

    FACTOR = 30
    LEAST_S = 1.5
    LEAST_ON_DEVICE_S = 60  # A first run there compiles or tunes its kernels.

    def __init__(self, deadline: float = math.inf) -> None:
        self._deadline, self._longest = deadline, 0.0
        self._is_reference = False

    def applied(self) -> AbstractContextManager[None]:
        return _setting(_LOOP_LIMIT, self)

    @contextmanager
    def measuring(self) -> Iterator[None]:
        """For a run of the reference, which only the deadline limits."""
        own, start = LoopLimit(self._deadline), time.monotonic()
        own._is_reference = True
        with own.applied():
            yield
        self._longest = max(self._longest, time.monotonic() - start)

    def seconds(self, *, on_cpu: bool) -> float:
        least = self.LEAST_S if on_cpu else self.LEAST_ON_DEVICE_S
        return least + (
            max(0, self._deadline - time.monotonic()) if self._is_reference else self.FACTOR * self._longest
        )


def loop_limit_s(*, on_cpu: bool) -> float:
    return math.inf if (limit := _LOOP_LIMIT.get()) is None else limit.seconds(on_cpu=on_cpu)


@contextmanager
def _setting(variable: ContextVar[_T], value: _T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
