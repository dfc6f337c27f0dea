"""The error of a candidate's outputs: the figure that decides `ok`."""

import copy
import math
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import cached_property, partial
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.accuracy.divergence import kl_divergence
from onnxlab.accuracy.evaluation import Aggregate, Evaluation, Token, Worst, check_aggregate
from onnxlab.accuracy.executors import Side, attempt, runs_on
from onnxlab.accuracy.output_parts import with_labels, worst_part
from onnxlab.accuracy.samples import Inputs, Samples
from onnxlab.accuracy.steps import Episode, Run, Stepping
from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.errors import InputError, RunError
from onnxlab.formats.arrays import is_float
from onnxlab.graph.patterns import matching_names
from onnxlab.graph.walk import fed_inputs, name_of
from onnxlab.reports.findings import Finding
from onnxlab.runtime.decoding import last_logits
from onnxlab.runtime.devices import Device
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Session, Values, size_of
from onnxlab.runtime.state import state_pairs
from onnxlab.runtime.stopping import LoopLimit

Metric = Callable[[Mapping[str, Any], Mapping[str, Any]], float]
"""Takes the reference's outputs and the candidate's, by name. Lower is better."""

_REMEMBERED_BYTES = 2**23
_ARRAY_BYTES = 2**12  # A small array keeps alive the message that it came in.


class OutputEvaluator:
    """Holds the reference, the samples and what counts as error, for any number of candidates."""

    def __init__(
        self,
        model: ir.Model,
        inputs: Inputs | None,
        device: Device,
        tolerance: float,
        metric: Metric | None,
        *,
        outputs: str | Iterable[str] | None = None,
        aggregate: Aggregate = "max",
        stepping: Stepping | None = None,
        executor: Executor | None = None,
        optimizer: bool = True,
        deadline: float = math.inf,
        sizes: Mapping[str, int] | None = None,
    ) -> None:
        _check_options(tolerance, metric, executor)
        check_aggregate(aggregate)
        self.model, self.tolerance, self._metric, self.aggregate = model, float(tolerance), metric, aggregate
        self.stepping, self._executor = stepping or Stepping(), executor
        names = list(dict.fromkeys(map(name_of, model.graph.outputs)))
        if not names:
            raise InputError("The reference has no outputs, so there is nothing to compare.")
        self.outputs = names if outputs is None else matching_names(outputs, names, "`outputs`", "output")
        """Those that count."""
        if not self.outputs:
            raise InputError("`outputs` is empty, so there is nothing to compare. Leave it out to count all outputs.")
        self._labelled, self._labels = with_labels(model, self.outputs if metric is None else ())
        self.program = Program(self._labelled, device, comparable=True, optimizer=optimizer)
        self.loop_limit = LoopLimit(deadline)
        """Apply it to all runs of a candidate."""
        self.samples = Samples(model, inputs, self.run, self.stepping.state, sizes)
        self._remembered: dict[int, Values] = {}
        self._held_bytes = 0

    @property
    def wanted(self) -> list[str]:
        """The tensors of the reference that `error` reads."""
        return [*self.outputs, *(self._labels[name] for name in self.outputs if name in self._labels)]

    @property
    def state(self) -> dict[str, str]:
        """For each input that the model reads back, with or without steps, the output that has its next value."""
        return {**state_pairs(self.model), **self.stepping.state}

    @cached_property
    def _session(self) -> Session:
        return self.program.session(self._with_state(self.wanted))

    def _with_state(self, outputs: Iterable[str]) -> list[str]:
        return list(dict.fromkeys([*outputs, *self.stepping.outputs]))

    def run(self, feeds: Values) -> Values:
        """The reference."""
        session = self._session
        with self.loop_limit.measuring():
            return session.run(feeds)

    def probe(self, feeds: Values) -> Values:
        """The reference, on inputs that may not suit it. So a Loop gets no more time than a candidate's."""
        with self.loop_limit.applied():
            return self._session.run(feeds)

    @cached_property
    def floor(self) -> float:
        """The error of equal outputs, which for a metric need not be 0."""
        if self._metric is None:
            return 0.0
        outputs = (self.expected(index) for index in range(self.samples.n_given))
        expected = next((each for each in outputs if any(has_numbers(each[name]) for name in self.outputs)), None)
        floor = 0.0 if expected is None else self.error(expected, expected)
        return floor if floor > -math.inf else min(0.0, 2 * self.tolerance)

    def release(self) -> None:
        """Free the reference's session, which holds a copy of the weights, until it is needed again."""
        self.__dict__.pop("_session", None)

    def only(self, index: int, feeds: Values | None = None) -> "OutputEvaluator":
        """An evaluator of one run, on that sample or on the `feeds` of one of its steps. It holds no session."""
        result = copy.copy(self)
        result.release()
        result.samples, result._remembered, result._held_bytes = self.samples.only(index, feeds), {}, 0
        result.stepping, result._executor = Stepping(), None
        return result

    def focused(self, worst: Worst) -> tuple["OutputEvaluator", float]:
        """An evaluator of the worst run, and its error. A cache counts only if the other outputs are all right."""
        result, state = self.only(worst.sample, worst.feeds), set(self.state.values())
        read = {name: error for name, error in worst.outputs.items() if name not in state}
        if self._metric is not None or max(read.values(), default=0) <= self.tolerance:
            return result, worst.error
        result.outputs = list(read)
        return result, max(read.values())

    def expected(self, index: int) -> Values:
        if (values := self._remembered.get(index)) is None:
            self.remember(index, values := self.run(self.samples[index]))
        return values

    def remember(self, index: int, expected: Values) -> None:
        """Derived samples are few, and get more room than the caller's, which may be thousands."""
        if self._held_bytes < (_REMEMBERED_BYTES if index < self.samples.n_given else 16 * _REMEMBERED_BYTES):
            self._remembered[index] = expected
            self._held_bytes += size_of(expected) + _ARRAY_BYTES * len(expected)

    def evaluate(
        self,
        model: ir.Model,
        program: Program,
        step: Callable[[float], None] = lambda _: None,
        groups: Sequence[Sequence[int]] | None = None,
        give_up: float = math.inf,
    ) -> Evaluation:
        """With the optimizer on, as in production. A stream does not run on from one group of samples to the next.

        Once the caller's samples have run, it ends as soon as the error is over `give_up`.
        """
        self.check_interface(model)
        episodes = [each for group in groups or [range(self.samples.n_given)] for each in self.stepping.episodes(group)]
        total = sum(self.stepping.steps if self.stepping.tokens else len(episode) for episode in episodes)
        metric = getattr(self._metric, "func", self._metric)
        result = Evaluation(self.aggregate, [getattr(metric, "__name__", "metric")] if metric else self.outputs)
        with closing(self._runs(Side(model, program, self._with_state(self.outputs)), episodes)) as runs:
            for done, run in enumerate(runs, 1):
                # A size that became NaN, say, is no reason to stop.
                if isinstance(run.found, RunError) and not self.is_finding(run.found, program):
                    raise run.found
                self._add(result, run)
                step(done / total)
                if give_up < math.inf and result.has_run(self.samples.n_given) and result.error > give_up:
                    break
        return result

    def require_numbers(self, result: Evaluation) -> None:
        """Where nothing was compared, no error is seen, and that must not pass for a small one."""
        void = [name for name in self.outputs if name in result.void - result.compared]
        if min(result.errors, default=math.inf) >= self.samples.n_given or (void and result.error <= self.tolerance):
            what = f"output {void[0]!r} is NaN" if void else "outputs are empty, or inf"
            way = "Pass real inputs" if self.samples.generated else "Check the inputs"
            raise InputError(
                f"The reference's own {what} throughout, on every sample, so nothing can be compared there. "
                f"{way}, or choose the `outputs` that count."
            )

    def _runs(self, candidate: Side, episodes: Sequence[Episode]) -> Generator[Run, None, None]:
        if self._executor is not None and len(episodes) > 1:
            reference = Side(self._labelled, self.program, self._with_state(self.wanted))
            yield from runs_on(self._executor, reference, candidate, self.stepping, self.samples, episodes)
            return
        if len(self.samples) == self.stepping.steps == 1:  # Only one model's weights need be loaded at a time.
            self.expected(0)
            self.release()
        run = partial(attempt, candidate.model, candidate.program.session(candidate.outputs))
        for episode in episodes:
            if self.stepping.steps == 1:
                yield Run(episode[0], 0, feeds := self.samples[episode[0]], self.expected(episode[0]), run(feeds))
            else:
                yield from self.stepping.runs(((index, self.samples[index]) for index in episode), self.run, run)

    def _add(self, result: Evaluation, run: Run) -> None:
        expected, found = run.expected, run.found
        if isinstance(found, RunError):
            errors, row = dict.fromkeys(self.outputs, math.inf), [math.inf] * len(result.columns)
        else:
            errors = {name: self.output_error(name, expected, found[name]) for name in self.outputs}
            compared = {name for name in self.outputs if has_numbers(expected[name])}
            result.compared |= compared
            result.void.update(name for name in self.outputs if name not in compared and _is_all_nan(expected[name]))
            if not compared and not any(errors.values()):
                result.skipped.add(run.sample)
                return
            row = list(errors.values()) if self._metric is None else [self.error(expected, found)]
            result.tokens += self._tokens(run, found) if self.stepping.tokens else ()
        result.rows[run.sample, run.step] = row
        if run.step:
            result.later_shapes.update((name, x.shape) for name, x in run.feeds.items() if isinstance(x, np.ndarray))
        worst = result.worst
        if worst is None or (max(row), -run.sample, -run.step) > (worst.error, -worst.sample, -worst.step):
            result.worst = Worst(max(row), run.sample, run.step, run.feeds, errors, self._symptom(expected, found))

    def _tokens(self, run: Run, found: Values) -> list[Token]:
        tokens, logits = self.stepping.tokens, self.stepping.logits
        if run.expected[logits].shape != found[logits].shape:
            return []
        a, b = (last_logits(run.feeds, tokens, side[logits]) for side in (run.expected, found))
        rows = zip(a.argmax(-1).tolist(), b.argmax(-1).tolist(), kl_divergence(a, b).tolist(), strict=True)
        return [Token(run.sample, run.step, *row) for row in rows]

    def is_finding(self, failure: RunError, program: Program) -> bool:
        """If the memory was enough for the reference, a size has gone wrong. Another device may just have less."""
        return not isinstance(failure, OutOfMemoryError) or program.device == self.program.device

    def error(self, expected: Values, found: Values) -> float:
        if self._metric is None:
            return max(self.output_error(name, expected, found[name]) for name in self.outputs)
        error = np.asarray(
            self._metric(*({name: values[name] for name in self.outputs} for values in (expected, found)))
        )
        if error.size != 1 or error.dtype.kind not in "fiu":
            raise InputError(
                f"`metric` must return one number, lower being better, and returned {error.tolist()!r:.60}."
            )
        return math.inf if math.isnan(error.item()) else float(error.item())

    def output_error(self, name: str, expected: Values, found: Any) -> float:
        """Part by part, where the reference puts the output together from several tensors."""
        whole, labels = expected[name], expected.get(self._labels.get(name, ""))
        if labels is None or not isinstance(found, np.ndarray) or not whole.shape == found.shape == labels.shape:
            return relative_error(whole, found)
        return worst_part(whole, found, labels)

    def _symptom(self, expected: Values, found: Values | RunError) -> Finding | None:
        if isinstance(found, RunError):
            return Finding("run_fails", failure=str(found))
        for name in self.outputs:
            a, b = expected[name], found[name]
            if not isinstance(a, np.ndarray) or not isinstance(b, np.ndarray):
                continue
            if a.shape != b.shape:
                return Finding("output_shape", output=name, shape=list(b.shape), expected=list(a.shape))
            for word, test in (("NaN", np.isnan), ("inf", np.isinf)) if is_float(a) else ():
                if wrong := int((test(b) & ~test(a)).sum()):
                    return Finding("output_non_finite", output=name, value=word, number=wrong, size=b.size)
        return None

    def check_interface(self, model: ir.Model) -> None:
        ours, theirs = ({name_of(value) for value in fed_inputs(m.graph)} for m in (self.model, model))
        if ours != theirs:
            raise InputError(
                f"The models have different input names: {sorted(ours)} and {sorted(theirs)}. Rename them to match."
            )
        given = set(map(name_of, model.graph.outputs))
        if missing := [name for name in self._with_state(self.outputs) if name not in given]:
            raise InputError(
                f"The candidate lacks the reference's output {missing[0]!r}. Name those of both in `outputs`."
            )


def _check_options(tolerance: float, metric: Metric | None, executor: Executor | None) -> None:
    if isinstance(tolerance, bool) or not isinstance(tolerance, int | float | np.floating) or math.isnan(tolerance):
        raise InputError(f"`tolerance` is {tolerance!r}, and must be a number such as 1e-2.")
    if metric is not None and not callable(metric):
        raise InputError("`metric` must be a function of both models' outputs, such as ol.metrics.cosine.")
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            f"`executor` is a {type(executor).__name__}, and must be a concurrent.futures.Executor. "
            "For Dask, pass client.get_executor()."
        )


def has_numbers(value: Any) -> bool:
    """Whether an output has a value that is neither NaN nor inf."""
    if isinstance(value, np.ndarray):
        return bool(np.isfinite(value).any() if is_float(value) else value.size)
    if isinstance(value, Mapping):
        return has_numbers(np.array(list(value.values())))
    return isinstance(value, list) and any(map(has_numbers, value))


def _is_all_nan(value: Any) -> bool:
    return isinstance(value, np.ndarray) and is_float(value) and bool(value.size and np.isnan(value).all())
