"""Run the samples through both models on an executor's workers.

A task carries one sample, or one stream, and no model. A worker loads the models once, from a temporary folder.
One that cannot see the folder says so, and is sent the files.
"""

import os
import platform
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import onnx_ir as ir

from onnxlab.accuracy.samples import Samples
from onnxlab.accuracy.steps import Episode, Run, Stepping
from onnxlab.errors import RunError
from onnxlab.graph.load import load
from onnxlab.graph.save import save
from onnxlab.runtime.devices import Device, find_device
from onnxlab.runtime.inputs import prepare
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Session, Values, size_of
from onnxlab.runtime.session_cache import keep
from onnxlab.runtime.stopping import LoopLimit

_Task = list[tuple[int, Values]]
"""The samples of an episode, each with its position."""

_UNDER_WAY = (2, 256)
_BYTES_UNDER_WAY = 2**27
_LOADING = threading.Lock()


class Side(NamedTuple):
    """One of the two models, with the tensors that are wanted from it."""

    model: ir.Model
    program: Program
    outputs: list[str]


def attempt(model: ir.Model, session: Session, feeds: Values) -> Values | RunError:
    try:
        return session.run(prepare(model, feeds))
    except RunError as failure:
        return failure


class _Sessions:
    def __init__(self, reference: Side, candidate: Side, stepping: Stepping) -> None:
        self._model, self._stepping = candidate.model, stepping
        self._expect, self._try = (side.program.session(side.outputs) for side in (reference, candidate))

    def run(self, task: _Task) -> list[Run]:
        limit = LoopLimit()

        def expect(feeds: Values) -> Values:
            with limit.measuring():
                return self._expect.run(feeds)

        with limit.applied():
            return list(self._stepping.runs(task, expect, partial(attempt, self._model, self._try)))


@dataclass(frozen=True)
class _Job:
    folder: str
    sides: tuple[tuple[Device, bool, tuple[str, ...]], ...]
    """For each model its device, whether the optimizer is on, and the tensors wanted."""
    stepping: Stepping

    def open(self, files: Mapping[str, bytes] | None) -> _Sessions:
        if files is None:
            return self._load(Path(self.folder))
        with tempfile.TemporaryDirectory(prefix="onnxlab-", ignore_cleanup_errors=True) as folder:
            for name, data in files.items():
                (Path(folder) / name).write_bytes(data)
            return self._load(Path(folder))

    def _load(self, folder: Path) -> _Sessions:
        sides = []
        for index, (given, optimizer, outputs) in enumerate(self.sides):
            model, device = load(folder / f"{index}.onnx"), find_device((given.name, dict(given.options)))
            sides.append(Side(model, Program(model, device, comparable=True, optimizer=optimizer), list(outputs)))
        return _Sessions(sides[0], sides[1], self.stepping)


class _FolderNotSharedError(Exception):
    """The folder is on another machine."""


def _work(job: _Job, task: _Task, files: Mapping[str, bytes] | None, number: int) -> list[Run] | str:
    """The runs, or the name of a worker that lacks the models. Dask would merge two tasks but for `number`."""

    def load_once() -> _Sessions:
        if files is None and not Path(job.folder).is_dir():
            raise _FolderNotSharedError
        return job.open(files)

    try:
        with _LOADING:
            sessions = keep(_Job, job, load_once)
    except _FolderNotSharedError:
        return f"{platform.node()}/{os.getpid()}"
    return sessions.run(task)


def runs_on(
    executor: Executor,
    reference: Side,
    candidate: Side,
    stepping: Stepping,
    samples: Samples,
    episodes: Sequence[Episode],
) -> Generator[Run, None, None]:
    """The episodes come in the order in which they end."""

    def task(index: int) -> _Task:
        return [(sample, samples[sample]) for sample in episodes[index]]

    if isinstance(executor, ThreadPoolExecutor):
        run = _Sessions(reference, candidate, stepping).run
        yield from _stream(lambda work, _: executor.submit(copy_context().run, run, work), task, len(episodes))
        return
    with tempfile.TemporaryDirectory(prefix="onnxlab-", ignore_cleanup_errors=True) as folder:
        for index, side in enumerate((reference, candidate)):
            save(side.model, Path(folder) / f"{index}.onnx", None)
        sides = tuple((p.device, p.optimizer, tuple(outputs)) for _, p, outputs in (reference, candidate))
        submit = partial(_submit, executor, _Job(folder, sides, stepping), Path(folder), count())
        yield from _stream(submit, task, len(episodes))


def _submit(
    executor: Executor, job: _Job, folder: Path, numbers: Iterator[int], task: _Task, with_files: bool
) -> Future[Any]:
    files = {path.name: path.read_bytes() for path in folder.iterdir()} if with_files else None
    return executor.submit(_work, job, task, files, next(numbers))


def _stream(submit: Callable[[_Task, bool], Future[Any]], task: Callable[[int], _Task], total: int) -> Iterator[Run]:
    """Only as many tasks are under way as fit a fixed amount of memory."""
    fresh, again = iter(range(total)), deque[int]()
    pending: dict[Future[Any], tuple[int, str]] = {}
    sent: dict[str, set[Future[Any]]] = {}  # By worker, the tasks that had left before the files for it did.
    most, largest = _UNDER_WAY[0], 1
    try:
        while True:
            # While files travel, a sample would only find the worker without them again.
            while len(pending) < most and not any(worker for _, worker in pending.values()):
                if (index := again.popleft() if again else next(fresh, None)) is None:
                    break
                pending[submit(task(index), False)] = index, ""
            if not pending:
                return
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                index, result = pending.pop(future)[0], future.result()
                if not isinstance(result, str):
                    largest = max(largest, 2 * sum(size_of(run.feeds) + size_of(run.expected) for run in result))
                    most = max(_UNDER_WAY[0], min(_BYTES_UNDER_WAY // largest, 2 * most, _UNDER_WAY[1]))
                    yield from result
                elif future in sent.get(result, ()):
                    again.append(index)
                else:
                    sent[result] = set(pending)
                    pending[submit(task(index), True)] = index, result
                for tasks in sent.values():
                    tasks.discard(future)
    finally:
        for future in pending:
            future.cancel()
