"""The search: propose a choice by quick trials on a few samples, validate it on all, and repeat if that fails."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain

from onnxlab.draw.numbers import count
from onnxlab.errors import RunError
from onnxlab.fixing.effort import Effort, affordable_samples
from onnxlab.fixing.frontier import Frontier, members
from onnxlab.fixing.proof import Proof
from onnxlab.fixing.recipe import Recipe
from onnxlab.fixing.trials import Trials
from onnxlab.fixing.units import Unit, Units, names_of, value_of
from onnxlab.precision.bench import Bench
from onnxlab.precision.diagnose import diagnose
from onnxlab.precision.judge import Judge
from onnxlab.reports.findings import Culprit, Finding
from onnxlab.runtime.devices import Device
from onnxlab.runtime.stopping import OutOfTimeError

_ROUNDS = 5
_HELD_OUT = 4
_STATIONS = 4
_WORTH = 0.8
_SMALL_GAIN = 0.003
_COMPANIONS = 8
_NEW_FAULT = 3  # Times the tolerance. A validation that fails by more shows a fault that no trial measured.


class Search:
    """The state of one search. Its result reads the reasons and the notes from it."""

    def __init__(self, recipe: Recipe, judge: Judge, device: Device, pinned: frozenset[str], effort: Effort) -> None:
        self.recipe, self.judge, self.device, self.pinned, self._effort = recipe, judge, device, pinned, effort
        total = len(judge.samples)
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
        self.lone: dict[frozenset[str], frozenset[str]] = {}
        """For a choice, those of its kept nodes that would have been alone between two Casts."""
        self._best: Proof | None = None
        self._guess = pinned
        """What to validate if the search must stop now."""
        self.proven: set[frozenset[str]] = set()
        self.trials = Trials(recipe, judge, device, pinned, effort)

    def run(self) -> Proof:
        try:
            with self._effort.stopper.watching():
                self._explore()
        except (OutOfTimeError, KeyboardInterrupt) as stop:
            self.stopped = stop.with_traceback(None)
        finally:
            self.recipe.release()
        if self._guess not in self.proven:
            self._prove(self._guess, lambda: None)
        best, self._best, self.trials.passed = self._best, None, None
        assert best is not None
        return best

    def _explore(self) -> None:
        effort, tolerance = self._effort, self.judge.tolerance
        effort.check()
        floor = self.trials.floor
        effort.show(0.02, "Measuring how large each tensor gets")
        self.required = self.recipe.prepare(floor + (tolerance - floor) / 10)
        self.is_prepared = True
        self._guess = self.pinned.union(name for name in self.recipe.names if name in self.required)
        self._set_units(fused=bool(self._guess))
        self._guess = self._kept(frozenset(self._free()))
        effort.show(0.06, f"Trying {count(len(self._guess), 'node')} in float32")
        proof = self._prove(self._guess, effort.check)
        if proof.error <= tolerance or floor > tolerance or not self._free():
            return
        if not proof.kept:
            self._set_units(fused=True)
        for _ in range(_ROUNDS):
            self._guess = self._kept(self._choose_after(proof))
            effort.show(0.9, f"Validating with {count(len(self._guess), 'node')} in float32")
            if (proof := self._prove(self._guess, effort.check)).error <= tolerance:
                break
        else:
            # New samples keep failing, so from now on each trial is a validation on all of them.
            self.trials.samples, self.trials.is_exact = list(proof.errors), True
            self.joined |= {
                sample: proof.errors[sample] for sample in self.held_out if proof.errors[sample] > tolerance
            }
            self.held_out = []
            self._guess = self._kept(self._choose())
            self._prove(self._guess, effort.check)
        self._chart()

    def _set_units(self, *, fused: bool) -> None:
        self._effort.check()
        if fused:
            self._effort.show(0.08, "Asking the runtime which nodes it fuses")
        self.units = self.recipe.units(fused=fused)

    def _free(self) -> list[Unit]:
        forced = self.recipe.within(self.pinned.union(self.required))
        return [unit for unit in self.units if forced.isdisjoint(unit.names)]

    def _kept(self, low: Units) -> frozenset[str]:
        lone = self.recipe.lone(low)
        kept = self.pinned | names_of(self.units) - names_of(low.difference(lone))
        self.lone[kept] = names_of(lone)
        return kept

    def _prove(self, kept: frozenset[str], check: Callable[[], None]) -> Proof:
        proof = self.trials.prove(kept, check)
        self.proven.add(kept)
        self.points[kept] = proof.error
        if self._best is None or proof.error < self._best.error:
            self._best = proof
        return proof

    def _choose_after(self, failed: Proof) -> Units:
        """Make the trials see why a validation failed: another sample, or something that only the whole model shows."""
        tolerance = self.judge.tolerance
        searched = [index for index in failed.errors if index not in self.held_out]
        if failed.errors[sample := failed.worst(searched)] <= tolerance:
            self.held_out.remove(sample := failed.worst())
            self.joined[sample] = failed.error
        is_new = sample not in self.trials.samples
        if self.frontier is None:
            # A choice that suits one sample may do so by chance.
            ranked = sorted(searched, key=lambda index: -failed.errors[index])
            self.trials.samples += dict.fromkeys([sample, *ranked[: affordable_samples(self.recipe.load.work)]])
        elif is_new:
            self.trials.samples.append(sample)
        else:
            self.trials.is_exact = True
            self.recipe.release()
        is_slight = failed.errors[sample] - self.trials.floor <= _NEW_FAULT * (tolerance - self.trials.floor)
        if self.frontier is not None and (is_slight or not is_new):
            # The order of the groups may still be right, and to go less far down it is quick.
            before = value_of(unit for unit in self.units if unit.names[0] not in failed.kept)
            if value_of(chosen := self._choose()) >= _WORTH * before:
                return chosen
        self._blame(failed, sample)
        self._measure()
        return self._choose()

    def _blame(self, failed: Proof, sample: int) -> None:
        def step(fraction: float, text: str) -> None:
            self._effort.check()
            self._effort.show(0.1 + fraction / 5, text)

        self.judge.release()
        bench = Bench(self.judge.only(sample), failed.model._ir, failed.program, 0)
        with suppress(RunError):  # The culprits only save trials, and some nodes run only in the whole model.
            self.culprits += diagnose(bench, failed.errors[sample], step).culprits

    def _measure(self) -> None:
        """The culprits give the first division. The scopes give the later ones."""
        if self.frontier is not None:
            self._effort.restart()
        suspected = set(self.recipe.own_names({name for culprit in self.culprits for name in culprit.keep}))
        parts: list[list[Unit]] = [[], []]
        for unit in self._free():
            parts[not suspected.isdisjoint(unit.names)].append(unit)
        self.frontier = frontier = Frontier(parts, lambda low: self.trials.cost(self.trials.outcome(names_of(low))))
        while True:
            # Without a trial of the whole choice, it should leave room.
            low = members(frontier.affordable(0.8))
            self._guess = self._kept(low) if low else self._guess
            share = self.recipe.load.weight_share(names_of(low))
            text = f"Trying groups of nodes. So far {share:.0%} of the weights can be {self.recipe.precision}"
            self._effort.show(0.3 + self._effort.spent / 2, text)
            if self._effort.spent >= 1 or not frontier.refine(self._least_gain):
                return

    @property
    def _least_gain(self) -> float:
        """While trials are cheap, every node counts."""
        return _SMALL_GAIN if self._effort.spent > 0.5 else 0.0

    def _choose(self) -> Units:
        assert self.frontier is not None
        self._effort.show(0.8, "Trying the groups together")
        best: Units = frozenset()

        def passes(low: Units) -> bool:
            nonlocal best
            if (is_within := self._passes(low)) and value_of(low) >= value_of(best):
                best, self._guess = low, self._kept(low)
            return is_within

        chosen, extras = self.frontier.choose(passes, self._least_gain)
        for more in chain(extras, self._companions(chosen)):
            if self._effort.has_slack and passes(chosen | more):
                chosen |= more
        return chosen

    def _companions(self, low: Units) -> Iterator[Units]:
        """A heavy node that would be alone between two Casts can stay low if a node beside it joins it."""
        assert self.frontier is not None
        groups = {name: group for group in self.frontier.groups for name in names_of(group.units)}
        unit_of = {name: unit for unit in self.units for name in unit.names}
        lone = sorted(self.recipe.lone(low).items(), key=lambda item: (-item[0].value, item[0].names))
        for _, beside in lone[:_COMPANIONS]:
            if options := [name for name in beside if name in groups and groups[name].cost <= 1]:
                yield frozenset([unit_of[min(options, key=lambda name: groups[name].cost)]])

    def _chart(self) -> None:
        """Further points for the plot."""
        assert self.frontier is not None
        self._effort.show(0.95, "Trying other shares")
        self.trials.is_exact = False
        for low in (frozenset[Unit](), *self.frontier.stations(_STATIONS)):
            self._passes(low)

    def _passes(self, low: Units) -> bool:
        kept = self._kept(low)
        outcome = self.trials.outcome(frozenset(self.recipe.names) - kept)
        self.points.setdefault(kept, outcome.error)
        return self.trials.cost(outcome) <= 1
