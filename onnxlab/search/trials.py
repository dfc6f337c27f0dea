"""What a choice of nodes in low precision does to the outputs, and how much of the error budget that takes."""

import math
from collections.abc import Callable, Collection
from functools import cached_property

from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.runtime.devices import Device
from onnxlab.search.budget import Budget
from onnxlab.search.schemes.base import Outcome, Scheme
from onnxlab.search.validation import Validation, validate

_MARGIN = 0.8  # The search may spend this much of the tolerance. The rest is for inputs that nobody tried.
_FLIPS = 0.05


class Trials:
    """Runs trials, and remembers their outcomes."""

    def __init__(
        self, scheme: Scheme, evaluator: OutputEvaluator, device: Device, pinned: frozenset[str], budget: Budget
    ) -> None:
        self._scheme, self._evaluator, self._device, self._pinned, self._budget = (
            scheme,
            evaluator,
            device,
            pinned,
            budget,
        )
        self.samples: list[int] = []
        self.is_exact = False
        """Whether a trial builds the whole model and runs it on the device."""
        self.passed: Validation | None = None
        """The latest such trial that passed on all samples, and so need not be validated again."""
        self._outcomes: dict[tuple[frozenset[str], int, bool], Outcome] = {}
        self._shape_risks: dict[frozenset[str], float] = {}

    @cached_property
    def floor(self) -> float:
        """A metric need not give 0 for the same outputs."""
        expected = self._evaluator.expected(0)
        floor = self._evaluator.error(expected, expected)
        return floor if floor > -math.inf else min(0.0, 2 * self._evaluator.tolerance)

    def cost(self, outcome: Outcome) -> float:
        """0 for no effect, and 1 for the whole budget. Those of independent errors add up."""
        ratio = max(self._share(outcome.error), outcome.flips / _FLIPS)
        return ratio * ratio

    def excess(self, cost: float) -> float:
        """The error that a cost stands for."""
        return math.sqrt(cost) * self._room if math.isfinite(cost) else math.inf

    def flips(self, low: frozenset[str]) -> float | None:
        """Those of an earlier trial, if they cost more than its error did."""
        return self._shape_risks.get(low)

    @property
    def _room(self) -> float:
        return _MARGIN * (self._evaluator.tolerance - self.floor)

    def _share(self, error: float) -> float:
        excess = max(0.0, error - self.floor)
        return excess / self._room if self._room else math.inf if excess else 0.0

    def outcome(self, low: frozenset[str]) -> Outcome:
        """The worst over `samples`, with only these nodes in low precision."""
        keys = {sample: (low, sample, self.is_exact) for sample in self.samples}
        if missing := [sample for sample, key in keys.items() if key not in self._outcomes]:
            self._budget.check()
            self._budget.tried()
            self._outcomes |= {keys[sample]: outcome for sample, outcome in self._run(low, missing).items()}
        worst = Outcome(*map(max, zip(*(self._outcomes[key] for key in keys.values()), strict=True)))
        if worst.flips / _FLIPS > self._share(worst.error):
            self._shape_risks[low] = worst.flips
        return worst

    def validate(self, kept: frozenset[str], check: Callable[[], None]) -> Validation:
        """On all samples."""
        if (validation := self.passed) is None or validation.kept != kept:
            validation = validate(self._scheme, self._evaluator, self._device, kept, check=check)
        low = frozenset(self._scheme.names) - kept
        self._outcomes |= {(low, sample, True): Outcome(error) for sample, error in validation.errors.items()}
        return validation

    def _run(self, low: frozenset[str], samples: Collection[int]) -> dict[int, Outcome]:
        scheme, budget = self._scheme, self._budget
        estimates = ((sample, None if self.is_exact else scheme.estimate(low, sample)) for sample in samples)
        if found := {sample: outcome for sample, outcome in estimates if outcome is not None}:
            return found
        nodes = len(scheme.model.nodes)
        budget.loaded(nodes, scheme.workload.weights)
        budget.ran(nodes * len(samples), scheme.workload.work * len(samples))
        validation = validate(
            scheme, self._evaluator, self._device, self._pinned.union(scheme.names) - low, samples, budget.check
        )
        if len(samples) == len(self._evaluator.samples) and self._share(validation.error) <= 1:
            self.passed = validation
        return {sample: Outcome(error) for sample, error in validation.errors.items()}
