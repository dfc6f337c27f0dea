"""The error of a candidate's outputs: the figure that decides `ok`."""

import copy
import math
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.accuracy.executors import Outcome, Side, attempt, outcomes
from onnxlab.accuracy.samples import Inputs, Samples
from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.errors import InputError, RunError
from onnxlab.formats.arrays import Array, is_float
from onnxlab.graph.walk import fed_inputs, is_op, name_of
from onnxlab.reports.findings import Finding
from onnxlab.runtime.devices import Device
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Session, Values, size_of
from onnxlab.runtime.stopping import LoopLimit

Metric = Callable[[Mapping[str, Any], Mapping[str, Any]], float]
"""Takes the reference's outputs and the candidate's, by name. Lower is better."""

_REMEMBERED_BYTES = 2**27


@dataclass(frozen=True)
class Evaluation:
    """The worst error over the samples."""

    error: float
    sample: int
    """The position of the worst sample."""
    symptom: Finding | None
    """What is wrong with its outputs, if a number cannot say it."""


class OutputEvaluator:
    """Holds the reference, the samples and the metric, for any number of candidates."""

    def __init__(
        self,
        model: ir.Model,
        inputs: Inputs | None,
        device: Device,
        tolerance: float,
        metric: Metric | None,
        *,
        optimizer: bool = True,
        deadline: float = math.inf,
    ) -> None:
        if isinstance(tolerance, bool) or not isinstance(tolerance, int | float | np.floating) or math.isnan(tolerance):
            raise InputError(f"`tolerance` is {tolerance!r}, and must be a number such as 1e-2.")
        if metric is not None and not callable(metric):
            raise InputError("`metric` must be a function of both models' outputs, such as ol.metrics.cosine.")
        self.model, self.tolerance, self._metric = model, float(tolerance), metric
        self.outputs = list(dict.fromkeys(map(name_of, model.graph.outputs)))
        if not self.outputs:
            raise InputError("The reference has no outputs, so there is nothing to compare.")
        self.program = Program(model, device, comparable=True, optimizer=optimizer)
        self._values = {name_of(value): value for value in model.graph.outputs}
        pieces = [name_of(piece) for value in model.graph.outputs for piece in _pieces(value)]
        self.wanted = list(dict.fromkeys([*self.outputs, *pieces]))
        """The outputs, and the tensors that they are put together from."""
        self.loop_limit = LoopLimit(deadline)
        """Apply it to all runs of a candidate."""
        self.samples = Samples(model, inputs, self._run)
        self._remembered: dict[int, Values] = {}

    @cached_property
    def _session(self) -> Session:
        return self.program.session(self.wanted)

    def _run(self, feeds: Values) -> Values:
        session = self._session
        with self.loop_limit.measuring():
            return session.run(feeds)

    def release(self) -> None:
        """Free the reference's session, which holds a copy of the weights, until it is needed again."""
        self.__dict__.pop("_session", None)

    def only(self, index: int) -> "OutputEvaluator":
        """An evaluator of one sample, which holds no session and no outputs."""
        result = copy.copy(self)
        result.release()
        result.samples, result._remembered = self.samples.only(index), {}
        return result

    def expected(self, index: int) -> Values:
        if index in self._remembered:
            return self._remembered[index]
        values = self._run(self.samples[index])
        if len(self.samples) == 1 or size_of(values) * len(self.samples) < _REMEMBERED_BYTES:
            self._remembered[index] = values
        return values

    def evaluate(
        self,
        model: ir.Model,
        program: Program,
        step: Callable[[float], None] = lambda _: None,
        executor: Executor | None = None,
    ) -> Evaluation:
        """The worst error of `model` over the samples, from runs with the optimizer on, as in production."""
        self.check_interface(model)
        if executor is None or len(self.samples) == 1:
            runs = self._outcomes(model, program)
        else:
            sides = Side(self.model, self.program, self.wanted), Side(model, program, self.outputs)
            runs = outcomes(executor, *sides, self.samples)
        worst = None
        with closing(runs):
            for done, (index, (expected, found)) in enumerate(runs, 1):
                if not isinstance(found, RunError):
                    evaluation = Evaluation(self.error(expected, found), index, self._symptom(expected, found))
                elif self.is_finding(found, program):  # A size that became NaN, say. That is no reason to stop.
                    evaluation = Evaluation(math.inf, index, Finding("run_fails", failure=str(found)))
                else:
                    raise found
                worst = max(worst or evaluation, evaluation, key=lambda each: (each.error, -each.sample))
                step(done / len(self.samples))
        assert worst is not None
        return worst

    def _outcomes(self, model: ir.Model, program: Program) -> Generator[tuple[int, Outcome], None, None]:
        expected = self.expected(0)
        if len(self.samples) == 1:  # Only one model's weights need be loaded at a time.
            self.release()
        session = program.session(self.outputs)
        for index in range(len(self.samples)):
            expected = self.expected(index) if index else expected
            yield index, (expected, attempt(model, session, self.samples[index]))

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
        """Part by part where the output is a Concat, or a detector's boxes would hide its dead scores."""
        whole = expected[name]
        if not (isinstance(whole, np.ndarray) and isinstance(found, np.ndarray) and whole.shape == found.shape):
            return relative_error(whole, found)
        parts = (_parts(self._values[name], array, expected) for array in (whole, found))
        return max(map(relative_error, *parts))

    def _symptom(self, expected: Values, found: Values) -> Finding | None:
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
        if missing := [name for name in self.outputs if name not in set(map(name_of, model.graph.outputs))]:
            raise InputError(f"The candidate lacks the reference's output {missing[0]!r}, so it cannot be compared.")


def _assembler(value: ir.Value) -> ir.Node | None:
    node = value.producer()
    return node if node is not None and is_op(node, "Concat", "Transpose", "Cast", "Identity") else None


def _pieces(value: ir.Value) -> Iterator[ir.Value]:
    if (node := _assembler(value)) is not None:
        for source in filter(None, node.inputs):
            if node.op_type == "Concat":
                yield source
            yield from _pieces(source)


def _parts(value: ir.Value, array: Array, expected: Values) -> list[Array]:
    """Split `array`, the contents of `value`, into the tensors that were concatenated."""
    if (node := _assembler(value)) is None:
        return [array]
    sources = list(filter(None, node.inputs))
    if node.op_type == "Transpose":
        order = node.attributes.get_ints("perm")
        array = array.transpose(None if order is None else np.argsort(order))
    if node.op_type != "Concat":
        return _parts(sources[0], array, expected)
    axis = node.attributes.get_int("axis", 1)
    ends = np.cumsum([expected[name_of(source)].shape[axis] for source in sources])
    pairs = zip(sources, np.split(array, ends[:-1], axis), strict=True)
    return [part for source, piece in pairs for part in _parts(source, piece, expected)]
