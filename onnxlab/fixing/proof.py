"""Validate a choice: build the model that would be returned, and measure it."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from onnxlab.errors import RunError
from onnxlab.fixing.recipe import Recipe
from onnxlab.model import Model
from onnxlab.precision.judge import Judge
from onnxlab.runtime.devices import Device
from onnxlab.runtime.inputs import prepare
from onnxlab.runtime.program import Program


@dataclass(frozen=True)
class Proof:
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


def prove(
    recipe: Recipe,
    judge: Judge,
    device: Device,
    kept: frozenset[str],
    samples: Collection[int] | None = None,
    check: Callable[[], None] = lambda: None,
) -> Proof:
    """With the optimizer on, as in production. `check` is called before each sample."""
    model = recipe.build(kept)
    program = Program(model._ir, device, comparable=True)
    session, errors = program.session(judge.outputs), {}
    for index in range(len(judge.samples)) if samples is None else samples:
        check()
        expected = judge.expected(index)
        try:
            errors[index] = judge.error(expected, session.run(prepare(model._ir, judge.samples[index])))
        except RunError as failure:  # A size that became NaN, say. That is a finding, and no reason to stop.
            if not judge.is_finding(failure, program):
                raise
            errors[index] = math.inf
    return Proof(kept, model, program, errors)
