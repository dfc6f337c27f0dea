"""The search: propose a choice by quick trials on a few samples, validate it on all, and repeat if that fails."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

from onnxlab.accuracy.diagnose import diagnose
from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.draw.numbers import count
from onnxlab.errors import RunError
from onnxlab.reports.findings import Culprit, Finding
from onnxlab.runtime.devices import Device
from onnxlab.runtime.stopping import OutOfTimeError
from onnxlab.search.budget import Budget, affordable_samples
from onnxlab.search.frontier import Frontier, members
from onnxlab.search.schemes.base import Scheme
from onnxlab.search.trials import Trials
from onnxlab.search.units import Unit, Units, names_of, value_of
from onnxlab.search.validation import Validation

_ROUNDS = 5
_HELD_OUT = 4
_PLOT_POINTS = 4
_WORTH = 0.8
_SMALL_GAIN = 0.003
_NEIGHBOURS = 8
_NEW_FAULT = 3  # Times the tolerance. A validation that fails by more shows a fault that no trial measured.


class Search:
    """The state of one search. Its result reads the reasons and the notes from it."""

    def __init__(
        self, scheme: Scheme, evaluator: OutputEvaluator, device: Device, pinned: frozenset[str], budget: Budget
    ) -> None:
        self.scheme, self.evaluator, self.device, self.pinned, self._budget = scheme, evaluator, device, pinned, budget
        total = len(evaluator.samples)
        self.held_out = list(range(total))[::-_HELD_OUT][: max(1, total // _HELD_OUT)][::-1] if total > 1 else []
        self.joined: dict[int, float] = {}
        """Samples that were held out until a validation failed on them, each with its error then."""
        self.stopped: BaseException | None = None
        self.is_prepared = False
        self.required: dict[str, Finding] = {}
        self.culprits: list[Culprit] = []
        self.units: list[Unit] = []
        self.frontier: Frontier | None = None
        self.points: dict[frozenset[str], float] = {}
        """The error of each whole choice that was tried, by the nodes that it keeps."""
        self.between_casts: dict[frozenset[str], frozenset[str]] = {}
        """For a choice, those of its kept nodes that would have been alone between two Casts."""
        self._best: Validation | None = None
        self._guess = pinned
        """What to validate if the search must stop now."""
        self.validated: set[frozenset[str]] = set()
        self.trials = Trials(scheme, evaluator, device, pinned, budget)

    def run(self) -> Validation:
        try:
            with self._budget.stopper.watching():
                self._explore()
        except (OutOfTimeError, KeyboardInterrupt) as stop:
            self.stopped = stop.with_traceback(None)
        finally:
            self.scheme.release()
        if self._guess not in self.validated:
            self._validate(self._guess, lambda: None)
        best, self._best, self.trials.passed = self._best, None, None
        assert best is not None
        return best

    def _explore(self) -> None:
        budget, tolerance = self._budget, self.evaluator.tolerance
        budget.check()
        floor = self.trials.floor
        budget.show(0.02, "Measuring how large each tensor gets")
        self.required = self.scheme.prepare(floor + (tolerance - floor) / 10)
        self.is_prepared = True
        self._guess = self.pinned.union(name for name in self.scheme.names if name in self.required)
        self._set_units(fused=bool(self._guess))
        self._guess = self._kept(frozenset(self._free()))
        budget.show(0.06, f"Trying {count(len(self._guess), 'node')} in float32")
        validation = self._validate(self._guess, budget.check)
        if validation.error <= tolerance or floor > tolerance or not self._free():
            return
        if not validation.kept:
            self._set_units(fused=True)
        for _ in range(_ROUNDS):
            self._guess = self._kept(self._choose_after(validation))
            budget.show(0.9, f"Validating with {count(len(self._guess), 'node')} in float32")
            if (validation := self._validate(self._guess, budget.check)).error <= tolerance:
                break
        else:
            # New samples keep failing, so from now on each trial is a validation on all of them.
            self.trials.samples, self.trials.is_exact = list(validation.errors), True
            self.joined |= {
                sample: validation.errors[sample] for sample in self.held_out if validation.errors[sample] > tolerance
            }
            self.held_out = []
            self._guess = self._kept(self._choose())
            self._validate(self._guess, budget.check)
        self._add_plot_points()

    def _set_units(self, *, fused: bool) -> None:
        self._budget.check()
        if fused:
            self._budget.show(0.08, "Asking the runtime which nodes it fuses")
        self.units = self.scheme.units(fused=fused)

    def _free(self) -> list[Unit]:
        forced = self.scheme.within(self.pinned.union(self.required))
        return [unit for unit in self.units if forced.isdisjoint(unit.names)]

    def _kept(self, low: Units) -> frozenset[str]:
        between_casts = self.scheme.between_casts(low)
        kept = self.pinned | names_of(self.units) - names_of(low.difference(between_casts))
        self.between_casts[kept] = names_of(between_casts)
        return kept

    def _validate(self, kept: frozenset[str], check: Callable[[], None]) -> Validation:
        validation = self.trials.validate(kept, check)
        self.validated.add(kept)
        self.points[kept] = validation.error
        if self._best is None or validation.error < self._best.error:
            self._best = validation
        return validation

    def _choose_after(self, failed: Validation) -> Units:
        """Make the trials see why a validation failed: another sample, or something that only the whole model shows."""
        tolerance = self.evaluator.tolerance
        searched = [index for index in failed.errors if index not in self.held_out]
        if failed.errors[sample := failed.worst(searched)] <= tolerance:
            self.held_out.remove(sample := failed.worst())
            self.joined[sample] = failed.error
        is_new = sample not in self.trials.samples
        if self.frontier is None:
            # A choice that suits one sample may do so by chance.
            ranked = sorted(searched, key=lambda index: -failed.errors[index])
            self.trials.samples += dict.fromkeys([sample, *ranked[: affordable_samples(self.scheme.workload.work)]])
        elif is_new:
            self.trials.samples.append(sample)
        else:
            self.trials.is_exact = True
            self.scheme.release()
        is_slight = failed.errors[sample] - self.trials.floor <= _NEW_FAULT * (tolerance - self.trials.floor)
        if self.frontier is not None and (is_slight or not is_new):
            # The order of the groups may still be right, and to go less far down it is quick.
            before = value_of(unit for unit in self.units if unit.names[0] not in failed.kept)
            if value_of(chosen := self._choose()) >= _WORTH * before:
                return chosen
        self._find_culprits(failed, sample)
        self._measure()
        return self._choose()

    def _find_culprits(self, failed: Validation, sample: int) -> None:
        def step(fraction: float, text: str) -> None:
            self._budget.check()
            self._budget.show(0.1 + fraction / 5, text)

        self.evaluator.release()
        models = ModelPair(self.evaluator.only(sample), failed.model._ir, failed.program, 0)
        with suppress(RunError):  # The culprits only save trials, and some nodes run only in the whole model.
            self.culprits += diagnose(models, failed.errors[sample], step).culprits

    def _measure(self) -> None:
        """The culprits give the first division. The scopes give the later ones."""
        if self.frontier is not None:
            self._budget.restart()
        suspected = set(self.scheme.own_names({name for culprit in self.culprits for name in culprit.keep}))
        parts: list[list[Unit]] = [[], []]
        for unit in self._free():
            parts[not suspected.isdisjoint(unit.names)].append(unit)
        self.frontier = frontier = Frontier(parts, lambda low: self.trials.cost(self.trials.outcome(names_of(low))))
        while True:
            # Without a trial of the whole choice, it should leave room.
            low = members(frontier.affordable(0.8))
            self._guess = self._kept(low) if low else self._guess
            share = self.scheme.workload.weight_share(names_of(low))
            text = f"Trying groups of nodes. So far {share:.0%} of the weights can be {self.scheme.precision}"
            self._budget.show(0.3 + self._budget.spent / 2, text)
            if self._budget.spent >= 1 or not frontier.refine(self._least_gain):
                return

    @property
    def _least_gain(self) -> float:
        """While trials are cheap, every node counts."""
        return _SMALL_GAIN if self._budget.spent > 0.5 else 0.0

    def _choose(self) -> Units:
        assert self.frontier is not None
        self._budget.show(0.8, "Trying the groups together")
        best: Units = frozenset()

        def passes(low: Units) -> bool:
            nonlocal best
            if (is_within := self._passes(low)) and value_of(low) >= value_of(best):
                best, self._guess = low, self._kept(low)
            return is_within

        chosen, extras = self.frontier.choose(passes, self._least_gain)
        for more in chain(extras, self._neighbours(chosen)):
            if self._budget.has_slack and passes(chosen | more):
                chosen |= more
        return chosen

    def _neighbours(self, low: Units) -> Iterator[Units]:
        """A heavy node that would be alone between two Casts can stay low if a node beside it joins it."""
        assert self.frontier is not None
        groups = {name: group for group in self.frontier.groups for name in names_of(group.units)}
        unit_of = {name: unit for unit in self.units for name in unit.names}
        between_casts = sorted(self.scheme.between_casts(low).items(), key=lambda item: (-item[0].value, item[0].names))
        for _, beside in between_casts[:_NEIGHBOURS]:
            if options := [name for name in beside if name in groups and groups[name].cost <= 1]:
                yield frozenset([unit_of[min(options, key=lambda name: groups[name].cost)]])

    def _add_plot_points(self) -> None:
        """Further points for the plot."""
        assert self.frontier is not None
        self._budget.show(0.95, "Trying other shares")
        self.trials.is_exact = False
        for low in (frozenset[Unit](), *self.frontier.evenly_spaced(_PLOT_POINTS)):
            self._passes(low)

    def _passes(self, low: Units) -> bool:
        kept = self._kept(low)
        outcome = self.trials.outcome(frozenset(self.scheme.names) - kept)
        self.points.setdefault(kept, outcome.error)
        return self.trials.cost(outcome) <= 1
