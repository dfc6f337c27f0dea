"""What a choice of nodes in low precision does to the outputs, and how much of the error budget that takes."""

import math
from collections.abc import Sequence

from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.runtime.devices import Device
from onnxlab.search.budget import Budget
from onnxlab.search.held_out import HeldOut
from onnxlab.search.schemes.base import Choice, Scheme
from onnxlab.search.validation import Validation, measure

_MARGIN = 0.8  # The search may spend this much of the tolerance. The rest is for inputs that nobody tried.


class Trials:
    """Runs trials, and remembers their errors."""

    def __init__(
        self, scheme: Scheme, evaluator: OutputEvaluator, held_out: HeldOut, device: Device, budget: Budget
    ) -> None:
        self._scheme, self._evaluator, self._device, self._budget = scheme, evaluator, device, budget
        self._held_out = held_out
        self.samples: list[int] = []
        self.is_exact = False
        """Whether a trial builds the whole model and runs it on the device, for all steps."""
        self.margin = _MARGIN
        """The part of the tolerance that the error on `samples` may take."""
        self._errors: dict[tuple[Choice, int, bool], float] = {}

    def cost(self, error: float) -> float:
        """0 for no effect, and 1 for the whole budget. Those of independent errors add up."""
        excess = max(0.0, error - self._evaluator.floor)
        ratio = excess / self._room if self._room else math.inf if excess else 0.0
        return ratio * ratio

    def excess(self, cost: float) -> float:
        """The error that a cost stands for."""
        return math.sqrt(cost) * self._room if math.isfinite(cost) else math.inf

    @property
    def _room(self) -> float:
        return self.margin * (self._evaluator.tolerance - self._evaluator.floor)

    def error(self, choice: Choice) -> float:
        """The worst over `samples`."""
        keys = {sample: (choice, sample, self.is_exact) for sample in self.samples}
        if missing := [sample for sample, key in keys.items() if key not in self._errors]:
            self._budget.check()
            self._budget.tried()
            found = self._run(choice, missing)
            self._errors |= {keys[sample]: found.get(sample, self._evaluator.floor) for sample in missing}
        return max(self._errors[key] for key in keys.values())

    def learn(self, validation: Validation) -> None:
        errors = validation.evaluation.errors
        self._errors |= {(validation.choice, sample, True): error for sample, error in errors.items()}

    def _run(self, choice: Choice, samples: Sequence[int]) -> dict[int, float]:
        scheme, budget = self._scheme, self._budget
        estimates = {sample: None if self.is_exact else scheme.estimate(choice, sample) for sample in samples}
        if None not in estimates.values():
            return {sample: error for sample, error in estimates.items() if error is not None}
        stepping, groups = self._evaluator.stepping, [samples]
        if stepping.is_stream:  # A chunk's error depends on all that came before it.
            episodes = (episode for group in self._held_out.all_groups for episode in stepping.episodes(group))
            groups = [episode for episode in episodes if not set(episode).isdisjoint(samples)]
        nodes, runs = len(scheme.model.nodes), stepping.steps * (len(groups) if stepping.is_stream else len(samples))
        budget.loaded(nodes, scheme.workload.weights)
        budget.ran(nodes * runs, scheme.workload.work * runs)
        return measure(scheme.build(choice), self._evaluator, self._device, groups, budget.check)[1].errors
