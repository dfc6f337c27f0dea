"""Validate a choice: build the model that would be returned, and measure it."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.errors import RunError
from onnxlab.model import Model
from onnxlab.runtime.devices import Device
from onnxlab.runtime.inputs import prepare
from onnxlab.runtime.program import Program
from onnxlab.search.schemes.base import Scheme


@dataclass(frozen=True)
class Validation:
    """A model that was built, and its measured errors."""

    kept: frozenset[str]
    model: Model
    program: Program
    errors: dict[int, float]
    """By sample."""

    @property
    def error(self) -> float:
        return max(self.errors.values())

    def worst(self, samples: Iterable[int] | None = None) -> int:
        return max(self.errors if samples is None else samples, key=self.errors.__getitem__)


def validate(
    scheme: Scheme,
    evaluator: OutputEvaluator,
    device: Device,
    kept: frozenset[str],
    samples: Collection[int] | None = None,
    check: Callable[[], None] = lambda: None,
) -> Validation:
    """With the optimizer on, as in production. `check` is called before each sample."""
    model = scheme.build(kept)
    program = Program(model._ir, device, comparable=True)
    session, errors = program.session(evaluator.outputs), {}
    for index in range(len(evaluator.samples)) if samples is None else samples:
        check()
        expected = evaluator.expected(index)
        try:
            errors[index] = evaluator.error(expected, session.run(prepare(model._ir, evaluator.samples[index])))
        except RunError as failure:  # A size that became NaN, say. That is a finding, and no reason to stop.
            if not evaluator.is_finding(failure, program):
                raise
            errors[index] = math.inf
    return Validation(kept, model, program, errors)
