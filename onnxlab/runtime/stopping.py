"""Stop one thread's runs from another."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_WATCHED: ContextVar[Any] = ContextVar("run_options", default=None)


class StoppedError(Exception):
    """The work was cancelled. It is no `OnnxLabError`, so nothing takes it for a fault of the model."""


class Stopper:
    """Serves one piece of work: once stopped, it stays so. The sessions that it stopped remain usable."""

    def __init__(self) -> None:
        import onnxruntime as ort

        self._options = ort.RunOptions()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Every run in this thread can be stopped, until the block ends."""
        token = _WATCHED.set(self._options)
        try:
            yield
        finally:
            _WATCHED.reset(token)

    def stop(self) -> None:
        """The run under way ends before its next kernel, and no other starts."""
        self._options.terminate = True


def run_options() -> Any:
    """The `RunOptions` that a run in this thread must use, or `None`."""
    return _WATCHED.get()


def is_stopped() -> bool:
    options = run_options()
    return options is not None and bool(options.terminate)
