"""Validate a choice: build the model that would be returned, and measure it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from onnxlab.accuracy.evaluation import Evaluation
from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.model import Model
from onnxlab.runtime.devices import Device
from onnxlab.runtime.program import Program
from onnxlab.search.held_out import HeldOut
from onnxlab.search.schemes.base import Choice, Scheme


@dataclass(frozen=True)
class Validation:
    """A model that was built, and its measured errors."""

    choice: Choice
    model: Model
    program: Program
    evaluation: Evaluation
    """Of the caller's samples and the derived ones."""
    error: float
    """On the caller's samples."""
    unseen_error: float

    @property
    def bound(self) -> float:
        """It must be within the tolerance."""
        return max(self.error, self.unseen_error)


def measure(
    model: Model,
    evaluator: OutputEvaluator,
    device: Device,
    groups: Sequence[Sequence[int]],
    check: Callable[[], None],
    give_up: float = math.inf,
) -> tuple[Program, Evaluation]:
    """`check` is called after each run."""
    program = Program(model._ir, device, comparable=True)
    return program, evaluator.evaluate(model._ir, program, lambda _: check(), groups, give_up)


def validate(
    scheme: Scheme,
    evaluator: OutputEvaluator,
    held_out: HeldOut,
    device: Device,
    choice: Choice,
    check: Callable[[], None] = lambda: None,
    give_up: float = math.inf,
) -> Validation:
    """No derived sample runs after an error over `give_up`."""
    model = scheme.build(choice)
    program, evaluation = measure(model, evaluator, device, held_out.all_groups, check, give_up)
    evaluator.require_numbers(evaluation)
    error = evaluation.first(evaluator.samples.n_given).error
    return Validation(choice, model, program, evaluation, error, held_out.unseen_error(evaluation.errors))
