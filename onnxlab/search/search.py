"""The search: propose a choice by quick trials on a few samples, validate it on all, and repeat if that fails."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import chain

from onnxlab.accuracy.calibration import every_run
from onnxlab.accuracy.diagnose import diagnose
from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.accuracy.noise_floor import NoiseFloor, noise_floor
from onnxlab.draw.numbers import count
from onnxlab.errors import RunError
from onnxlab.reports.findings import Culprit, Finding
from onnxlab.runtime.devices import Device
from onnxlab.runtime.stopping import OutOfTimeError
from onnxlab.search.budget import FEWEST_HELD_OUT, Budget, affordable_held_out, affordable_samples
from onnxlab.search.frontier import Frontier, members
from onnxlab.search.held_out import HeldOut
from onnxlab.search.schemes.base import Choice, Scheme
from onnxlab.search.space import Space
from onnxlab.search.storage import with_stored_weights
from onnxlab.search.trials import Trials
from onnxlab.search.units import Unit, Units, names_of, value_of
from onnxlab.search.validation import Validation, validate

_ROUNDS = 9
_QUICK_ROUNDS = 6
_PLOT_POINTS = 4
_WORTH = 0.8
_SMALL_GAIN = 0.003
_NEW_FAULT = 3  # Times the tolerance. A validation that fails by more shows a fault that no trial measured.
_CAUTIOUS = 0.02  # Of the error budget, for one more try after a stop.
_FOR_STORAGE = 0.75  # Of the error budget, where weights can use it. They gain more size for an error than nodes do.


class Search:
    """The state of one search. Its result reads the reasons and the notes from it."""

    def __init__(
        self,
        scheme: Scheme,
        evaluator: OutputEvaluator,
        held_out: HeldOut,
        device: Device,
        pinned: frozenset[str],
        budget: Budget,
    ) -> None:
        self.scheme, self.evaluator, self.held_out = scheme, evaluator, held_out
        self.device, self.space, self._budget = device, Space(scheme, pinned), budget
        self.stopped: BaseException | None = None
        self.is_prepared = False
        self.culprits: list[Culprit] = []
        self.frontier: Frontier | None = None
        self.points: dict[Choice, float] = {}
        """The error of each whole choice that was tried."""
        self._best: Validation | None = None
        self._guess = Choice(pinned)
        """What to validate if the search must stop now."""
        self.validated: dict[Choice, float] = {}
        """With the bound of each."""
        self.trials = Trials(scheme, evaluator, held_out, device, budget)

    @cached_property
    def noise_floor(self) -> NoiseFloor:
        evaluator = self.evaluator
        return noise_floor(evaluator, 0) if self.is_prepared else NoiseFloor(math.nan, None)

    def run(self) -> Validation:
        try:
            with self._budget.stopper.watching():
                self._explore()
        except (OutOfTimeError, KeyboardInterrupt) as stop:
            self.stopped = stop.with_traceback(None)
        finally:
            self.scheme.release()
        if self._guess not in self.validated:
            self.held_out.fill(FEWEST_HELD_OUT if self.is_prepared else 0)
            self._validate(self._guess, lambda: None)
        if self.stopped and self.frontier and min(self.validated.values()) > self.evaluator.tolerance:
            self._validate(self.space.choice(members(self.frontier.affordable(_CAUTIOUS))), lambda: None)
        best, self._best = self._best, None
        assert best is not None
        return best

    def _explore(self) -> None:
        budget, tolerance = self._budget, self.evaluator.tolerance
        self._prepare()
        validation = self._validate(self._guess, budget.check)
        if validation.bound <= tolerance or self.evaluator.floor > tolerance:
            return
        if not self.space.free() and not validation.choice.stored:
            return
        if not validation.choice.kept:
            self._set_units(fused=True)
        for done in range(_ROUNDS):
            self._guess = self._choose_after(validation) if done < _QUICK_ROUNDS else self._choose_exactly(validation)
            budget.show(0.9, f"Validating with {count(len(self._guess.kept), 'node')} in float32")
            self.held_out.fill()
            if (validation := self._validate(self._guess, budget.check)).bound <= tolerance:
                break
        else:
            self._guess = self.space.choice(frozenset())
            self._validate(self._guess, budget.check)
        self._add_plot_points()

    def _prepare(self) -> None:
        """The first guess keeps only what the rules require."""
        budget, evaluator = self._budget, self.evaluator
        budget.check()
        budget.show(0.01, "Deriving other inputs")
        # A longer input, and beside a generated one another with both signs, count for the tensors' ranges too.
        self.held_out.fill(2 if evaluator.samples.generated else 1)
        budget.show(0.02, "Measuring how large each tensor gets")
        # A louder input would use up the headroom that is meant for it.
        groups = (group for group in self.held_out.all_groups if self.held_out.variant(group[0]).gain <= 1)
        samples = chain.from_iterable(every_run(evaluator, group) for group in groups)
        self.space.required = self.scheme.prepare(
            samples, evaluator.floor + (evaluator.tolerance - evaluator.floor) / 10
        )
        self.is_prepared = True
        self._guess = Choice(self.space.pinned.union(name for name in self.scheme.names if name in self.space.required))
        self._set_units(fused=bool(self._guess.kept))
        kept = self.space.choice(frozenset(self.space.free())).kept
        self._guess = Choice(kept, names_of(self.space.storable(kept)))
        budget.show(0.09, f"Trying {count(len(kept), 'node')} in float32")
        nodes, flops = len(self.scheme.model.nodes), self.scheme.workload.work
        self.held_out.fill(affordable_held_out(nodes, flops, evaluator.stepping.steps))

    def _set_units(self, *, fused: bool) -> None:
        self._budget.check()
        if fused:
            self._budget.show(0.08, "Asking the runtime which nodes it fuses")
        self.space.units = self.scheme.units(fused=fused)

    def _validate(self, choice: Choice, check: Callable[[], None]) -> Validation:
        # Where a trial can afford only one sample, a clear failure on the caller's tells all that it needs.
        clear = self._near_miss if self.is_prepared and not self.stopped and self._is_large else math.inf
        validation = validate(self.scheme, self.evaluator, self.held_out, self.device, choice, check, clear)
        self.trials.learn(validation)
        self.validated[choice], self.points[choice] = validation.bound, validation.error
        if self._best is None or validation.bound < self._best.bound or self._best.choice == choice:
            self._best = validation
        return validation

    def _choose_after(self, failed: Validation) -> Choice:
        """Make the trials see why a validation failed: another sample, or something that only the whole model shows."""
        errors, evaluator, trials = failed.evaluation.errors, self.evaluator, self.trials
        ranked = self._ranked(errors)
        if self.frontier is None:
            # A choice that suits one sample may do so by chance.
            unheld = [sample for sample in ranked if sample not in self.held_out.given]
            first = unheld[0] if errors[unheld[0]] > evaluator.tolerance else ranked[0]
            self._use([first, *unheld[: affordable_samples(self.scheme.workload.work)]], errors)
            worst = max(errors[sample] for sample in trials.samples)
            # The trials see the worst samples, and the verdict is a mean of all, or has a margin for others.
            if evaluator.floor < worst < math.inf and (failed.bound < worst or failed.bound <= self._near_miss):
                trials.margin *= (worst - evaluator.floor) / (failed.bound - evaluator.floor)
        elif (chosen := self._with_less_margin(failed)) is not None:
            return chosen
        elif (first := ranked[0]) not in trials.samples:
            self._use([first], errors)
        else:
            trials.is_exact = True
            self.scheme.release()
        self._find_culprits(failed, first)
        self._measure()
        return self._choose()

    def _ranked(self, errors: dict[int, float]) -> list[int]:
        """The worst first. Every trial on a longer input takes longer, so it must be worse by as much."""

        def key(sample: int) -> tuple[bool, float, float]:
            stretch = max(1, self.held_out.variant(sample).stretch)
            return (
                errors[sample] <= self.evaluator.tolerance,
                (self.evaluator.floor - errors[sample]) / stretch,
                stretch,
            )

        return sorted(errors, key=key)

    def _use(self, samples: list[int], errors: dict[int, float]) -> None:
        for sample in dict.fromkeys(sample for sample in samples if sample not in self.trials.samples):
            self.trials.samples.append(sample)
            self.held_out.join(sample, errors[sample])

    def _with_less_margin(self, failed: Validation) -> Choice | None:
        """After a near miss the order of the groups may still be right, and to go less far down it is quick."""
        assert self.frontier is not None
        trials, floor, room = self.trials, self.evaluator.floor, self.evaluator.tolerance - self.evaluator.floor
        if failed.bound > self._near_miss or not (spent := trials.cost(trials.error(failed.choice))):
            return None
        factor = 0.9 * math.sqrt(min(spent, 1)) * room / (failed.bound - floor)
        self._scale_margin(factor)
        self._budget.extend()
        self._refine()
        # To measure all groups again costs most on a large model.
        worth = _WORTH**2 if self._is_large else _WORTH
        chosen, value = self._choose(), self.space.value
        if chosen not in self.validated and value(chosen) >= worth * value(failed.choice):
            return chosen
        self._scale_margin(1 / factor)
        return None

    @property
    def _is_large(self) -> bool:
        return affordable_samples(self.scheme.workload.work) == 1

    @property
    def _near_miss(self) -> float:
        """The largest error that is one."""
        return self.evaluator.floor + _NEW_FAULT * (self.evaluator.tolerance - self.evaluator.floor)

    def _scale_margin(self, factor: float) -> None:
        assert self.frontier is not None
        self.trials.margin *= factor
        self.frontier.scale_costs(factor**-2)

    def _choose_exactly(self, failed: Validation) -> Choice:
        """New samples keep failing, so from now on each trial runs the whole model on all that do."""
        errors, self.trials.is_exact = failed.evaluation.errors, True
        self._use([sample for sample, error in errors.items() if self.trials.cost(error) > 1], errors)
        self._scale_margin(0.8)
        self._refine()
        return self._choose()

    def _find_culprits(self, failed: Validation, sample: int) -> None:
        def step(fraction: float, text: str) -> None:
            self._budget.check()
            self._budget.show(0.1 + fraction / 5, text)

        if failed.evaluation.errors[sample] <= self.evaluator.tolerance:  # Only the margin was missed.
            return
        self.evaluator.release()
        models = ModelPair(self.evaluator.only(sample), failed.model._ir, failed.program, 0)
        with suppress(RunError):  # The culprits only save trials, and some nodes run only in the whole model.
            self.culprits += diagnose(models, failed.evaluation.errors[sample], step).culprits
        # A jump that one input shows will come on others, however small the error before it gets.
        if (
            self.evaluator.aggregate == "max"
            and (error := failed.evaluation.errors[sample]) > 2 * self.evaluator.tolerance
        ):
            for culprit in (culprit for culprit in self.culprits if culprit.kind == "decision"):
                reason = Finding("before_decision", culprit.node, op=culprit.op, error=error)
                self.space.required |= dict.fromkeys(self.scheme.before(culprit.node), reason)

    def _measure(self) -> None:
        """The culprits give the first division. The scopes give the later ones."""
        if self.frontier is not None:
            self._budget.restart()
        suspected = set(self.scheme.own_names({name for culprit in self.culprits for name in culprit.keep}))
        parts: list[list[Unit]] = [[], []]
        for unit in self.space.free():
            parts[not suspected.isdisjoint(unit.names)].append(unit)
        everything, trials = self.space.pinned.union(self.scheme.names), self.trials
        self.frontier = Frontier(parts, lambda low: trials.cost(trials.error(Choice(everything - names_of(low)))))
        self._refine()

    def _refine(self) -> None:
        frontier = self.frontier
        assert frontier is not None
        while True:
            # Without a trial of the whole choice, it should leave room.
            low = members(frontier.affordable(0.6))
            self._guess = self.space.choice(low) if low else self._guess
            share = self.scheme.workload.weight_share(names_of(low))
            text = f"Trying groups of nodes. So far {share:.0%} of the weights can be {self.scheme.precision}"
            self._budget.show(0.3 + self._budget.spent / 2, text)
            if self._budget.spent >= 1 or not frontier.refine(self._least_gain):
                return

    @property
    def _least_gain(self) -> float:
        """While trials are cheap, every node counts."""
        return _SMALL_GAIN if self._budget.spent > 0.5 else 0.0

    def _choose(self) -> Choice:
        """The nodes to compute in low precision, and then the weights to store in it."""
        assert self.frontier is not None
        affordable = set(self.frontier.affordable())
        near = members(group for group in self.frontier.groups if group not in affordable and group.cost < 16)
        share = 1 - _FOR_STORAGE if value_of(self.space.storable(names_of(near))) > 0.02 else 1
        choice = self._choose_within(share)
        if share < 1 and (spare := 1 - self.trials.cost(self.trials.error(choice))) > share:
            choice = max(choice, self._choose_within(share + 0.8 * spare), key=self.space.value)
        return choice

    def _choose_within(self, share: float) -> Choice:
        """The computing nodes get so much of the error budget."""
        assert self.frontier is not None
        self._budget.show(0.8, "Trying the groups together")
        best: Units = frozenset()

        def passes(low: Units) -> bool:
            nonlocal best
            if (is_within := self._cost(self.space.choice(low)) <= share) and value_of(low) >= value_of(best):
                best, self._guess = low, self.space.choice(low)
            return is_within

        chosen, extras = self.frontier.choose(passes, self._least_gain, share)
        for more in chain(extras, self.space.neighbours(chosen, self.frontier)):
            if self._budget.has_slack and passes(chosen | more):
                chosen |= more
        choice = self.space.choice(chosen)
        self._budget.show(0.85, f"Trying the other weights in {self.scheme.precision}")
        return with_stored_weights(choice, self.space.storable(choice.kept), self.trials)

    def _add_plot_points(self) -> None:
        """Further points for the plot."""
        assert self.frontier is not None
        self._budget.show(0.95, "Trying other shares")
        self.trials.is_exact = False
        for low in (frozenset[Unit](), *self.frontier.evenly_spaced(_PLOT_POINTS)):
            self._cost(self.space.choice(low))

    def _cost(self, choice: Choice) -> float:
        self.points.setdefault(choice, error := self.trials.error(choice))
        return self.trials.cost(error)
