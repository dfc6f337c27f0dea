"""Whether a model is valid, and whether a transform's result is as valid and runs as well as what it was made from."""

import math
import time
from collections.abc import Mapping
from functools import cached_property

import onnx_ir as ir

from onnxlab.errors import InputError, RunError, TransformError
from onnxlab.graph.walk import all_graphs, constant_of, defined_values, fed_inputs, name_of
from onnxlab.infer.analysis import Analysis
from onnxlab.infer.facts import Fact
from onnxlab.infer.lazy import LazyTypes
from onnxlab.infer.problems import Problem, find_problems, new_problems, problem_at, repeated_names
from onnxlab.runtime.config import PARTIAL
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.generate import generate
from onnxlab.runtime.inputs import prepare
from onnxlab.runtime.loading import Refusal, named_node, refusal
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Values
from onnxlab.runtime.signatures import signature
from onnxlab.runtime.stopping import OutOfTimeError, Stopper
from onnxlab.transforms.changes import Change

MOST_WEIGHT_BYTES = 2**30
MOST_TENSOR_VALUES = 2**27
MOST_SECONDS = 20


class TooLargeError(Exception):
    """A trial run would take too much time or memory."""


class Validity:
    def __init__(self, model: ir.Model, types: LazyTypes) -> None:
        self.model, self._types = model, types

    @cached_property
    def in_onnx(self) -> list[Problem]:
        return find_problems(self.model, self._types.analysis)

    @cached_property
    def in_runtime(self) -> Refusal | None:
        """ONNX Runtime is asked only about a model that ONNX finds valid."""
        return None if self.in_onnx else refusal(self.model)

    def problems(self) -> list[Problem]:
        found = self.in_runtime
        refused = [_refused(found)] if found is not None and found.is_invalid else []
        return [*repeated_names(self.model), *self.in_onnx, *refused]


def require_loading(before: Validity, after: Validity, remedy: str, *, is_asked_for: bool = False) -> list[Change]:
    """With `is_asked_for`, a valid result that this ONNX Runtime does not support gets a record and no error."""
    if problems := new_problems(before.in_onnx, after.in_onnx):
        raise TransformError(f"{problems[0]} {remedy}")
    if (found := after.in_runtime) is None or before.in_onnx or before.in_runtime is not None:
        return []
    problem = _refused(found)
    if found.is_invalid or not is_asked_for:
        raise TransformError(f"{problem} {remedy}")
    return [Change(problem.node, False, problem.message, "does_not_load")]


def require_running(before: Validity, after: Validity, remedy: str, *, is_asked_for: bool = False) -> list[Change]:
    """Run the result on generated inputs. A failure counts only if the model ran before."""
    if after.in_onnx or before.in_onnx:
        return []
    return trial_run(after.model, before.model, remedy, is_asked_for=is_asked_for)


def trial_run(
    model: ir.Model,
    original: ir.Model,
    remedy: str,
    sizes: Mapping[str, int] | None = None,
    smaller: Mapping[str, int] | None = None,
    *,
    is_asked_for: bool = False,
) -> list[Change]:
    """`sizes` gives the lengths of open dimensions. A model that runs only with the `smaller` ones gets a record."""
    try:
        if (failure := _failure_of(model, sizes, original)) is None:
            return []
        if smaller != sizes and _failure_of(model, smaller) is None:
            message = f"The model runs with {smaller}, and not with {sizes}. {failure}"
            return [Change(failure.node, False, message, "size_limit", {"runs": smaller, "fails": sizes})]
        if _failure_of(original) is not None:
            return [Change("", False, "The result was not checked: the model did not run before either.", "not_run")]
    except TooLargeError as error:
        return [Change("", False, str(error), "not_run")]
    if not is_asked_for:
        raise TransformError(f"{failure} {remedy}")
    return [Change(failure.node, False, failure.message, "does_not_run")]


def _failure_of(
    model: ir.Model, sizes: Mapping[str, int] | None = None, original: ir.Model | None = None
) -> Problem | None:
    """Why the model does not run on generated inputs.

    Other inputs are tried after a failure, unless `original` runs on those that failed.
    """
    weights = (constant_of(value) for graph in all_graphs(model) for value in defined_values(graph))
    if sum(w.nbytes for w in weights if w is not None and w.dtype is not ir.DataType.STRING) > MOST_WEIGHT_BYTES:
        raise TooLargeError("The result was not run, since its weights take over 1 GB. Try it with model.run.")
    failures: list[Exception] = []

    def run(feeds: Values) -> None:
        _require_small(model, feeds)
        try:
            session.run(feeds)
        except RunError as error:
            failures.append(error)
            if original is not None and not isinstance(error, OutOfMemoryError) and _runs(original, feeds):
                del failures[:-1]
                raise InputError(str(error)) from error
            raise

    try:
        program = Program(model, CPU)
        with Stopper(time.monotonic() + MOST_SECONDS).watching():
            session = program.session([name_of(value) for value in model.graph.outputs], PARTIAL)
            generate(model, run, sizes)
    except (OutOfTimeError, OutOfMemoryError):
        raise TooLargeError("A trial run of the result took too much time or memory. Try it with model.run.") from None
    except (InputError, RunError) as error:
        cause = str(failures[0] if failures else error)
        return problem_at(named_node(model, cause), f"{cause.rstrip('.')}.")
    return None


def _runs(model: ir.Model, feeds: Values) -> bool:
    try:
        Program(model, CPU).session([name_of(value) for value in model.graph.outputs], PARTIAL).run(
            prepare(model, feeds)
        )
    except (InputError, RunError):
        return False
    return True


def _require_small(model: ir.Model, feeds: Values) -> None:
    inputs = {
        v: Fact(name=v.name, type=v.type, shape=ir.Shape(feeds[name_of(v)].shape)) for v in fed_inputs(model.graph)
    }
    found = Analysis.of(model, signature, inputs).facts
    shapes = (fact.shape for value, fact in found.items() if constant_of(value) is None)
    if any(shape and shape.is_static() and math.prod(shape.numpy()) > MOST_TENSOR_VALUES for shape in shapes):
        raise TooLargeError("The result was not run, since its tensors are too large. Try it with model.run.")


def _refused(found: Refusal) -> Problem:
    return problem_at(found.node, f"ONNX Runtime does not load it: {found.cause}")
