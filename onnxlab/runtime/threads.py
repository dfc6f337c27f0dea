"""Load and run sessions beside the caller. A load keeps only one core busy."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeVar

from onnxlab.runtime.failures import CrashError
from onnxlab.runtime.stopping import Stopper

_T = TypeVar("_T")


@contextmanager
def threads(count: int) -> Iterator[Callable[..., Future[Any]]]:
    """Yields a `submit` whose work stops when the caller's does, or when the block ends."""
    stopper, executor = Stopper(), ThreadPoolExecutor(count)

    def watched(work: Callable[..., Any], *arguments: Any) -> Any:
        with stopper.watching():
            return work(*arguments)

    try:
        yield lambda *call: executor.submit(copy_context().run, watched, *call)
    finally:
        stopper.stop()
        executor.shutdown(cancel_futures=True)


def two_at_a_time(jobs: Sequence[Callable[[], _T]]) -> Generator[Callable[[], _T], None, None]:
    """Yields for each job, in order, a function that gives its result. Close it to stop those that are left."""
    done = 0
    with threads(2) as submit:
        for future in [submit(job) for job in jobs]:
            if isinstance(future.exception(), CrashError):  # That may be the other job's doing, so go on one by one.
                break
            yield future.result
            done += 1
    yield from jobs[done:]
