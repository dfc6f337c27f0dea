"""One interface to a loaded model, whether it is in the worker process or in this one."""

import math
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from threading import Lock
from typing import Any, Protocol

from onnxlab.runtime.backend import Backend, Loaded, error_text
from onnxlab.runtime.config import Config, Target
from onnxlab.runtime.stopping import check_stop
from onnxlab.runtime.worker.channel import INLINE
from onnxlab.runtime.worker.client import BackendError, Worker, WorkerKilledError, current_worker
from onnxlab.runtime.worker.shared import KEYS, POOL

Arrays = Callable[[], Iterable[tuple[str, bool, Any]]]
"""Gives `Backend` its arrays, one at a time, since they may have to be read from disk."""


class TimeLimitError(Exception):
    pass


class Runner(Protocol):
    """Raises `BackendError`, `WorkerEndedError` and `TimeLimitError`, and whatever stops the work."""

    loaded: Loaded

    def call(self, method: str, *arguments: Any, limit_s: float = math.inf) -> Any:
        """A method of `Backend`."""


def open_runner(model: bytes, target: Target, config: Config, arrays: Arrays = tuple) -> Runner:
    return (LocalRunner if config.in_process else WorkerRunner)(model, target, config, arrays)


class LocalRunner:
    """Nothing can stop its runs but the caller's own `RunOptions`."""

    def __init__(self, model: bytes, target: Target, config: Config, arrays: Arrays) -> None:
        given = list(arrays())
        with _as_backend_error():
            self.backend = Backend(model, target, config, given)
        self.loaded = self.backend.loaded

    def call(self, method: str, *arguments: Any, limit_s: float = math.inf, options: Any = None) -> Any:
        with _as_backend_error():
            return getattr(self.backend, method)(options, *arguments)


@contextmanager
def _as_backend_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise BackendError(error_text(error)) from error


class WorkerRunner:
    """Loads its model again whenever there is a new worker."""

    def __init__(self, model: bytes, target: Target, config: Config, arrays: Arrays) -> None:
        self._recipe, self._arrays = (model, target, config), arrays
        self._worker: Worker | None = None
        self._held: tuple[Any, ...] = ()
        self._loading = Lock()
        self._attempt(lambda worker: None)

    def call(self, method: str, *arguments: Any, limit_s: float = math.inf) -> Any:
        def work(worker: Worker) -> Any:
            deadline = time.monotonic() + limit_s

            def check() -> None:
                check_stop()
                if time.monotonic() > deadline:
                    raise TimeLimitError

            if method != "run" or (pool := POOL.get()) is None or not worker.shares(pool, check):
                return worker.call(self._key, method, arguments, check)
            # The sizes of the results are known only after the run.
            ticket = next(KEYS)
            results, kept = worker.call(self._key, "run_and_keep", (*arguments, ticket, INLINE), check, pool=pool)
            if kept:
                places = {index: pool.empty(*form) for index, form in kept.items()}
                places |= worker.call(self._key, "hand_over", (ticket, places), check_stop, pool=pool)
                results = [places.get(index, result) for index, result in enumerate(results)]
            return results

        result = self._attempt(work)
        self._held = arguments if method == "hold" else self._held
        return result

    def _attempt(self, work: Callable[[Worker], Any]) -> Any:
        while True:
            try:
                return work(self._ready_worker())
            except WorkerKilledError:
                continue

    def _ready_worker(self) -> Worker:
        with self._loading:
            if (worker := self._worker) is None or not worker.is_alive:
                worker, self._key = current_worker(), next(KEYS)
                # Also if the load is interrupted: it may have ended all the same.
                weakref.finalize(self, worker.free, self._key).atexit = False
                self.loaded: Loaded = worker.call(self._key, "load", self._recipe, check_stop, self._arrays())
                if self._held:
                    worker.call(self._key, "hold", self._held, check_stop)
                self._worker = worker
            return worker
