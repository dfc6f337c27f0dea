"""The search behind autocast: keep what the culprits ask for until the model is right, then release what can go."""

import heapq
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import onnx_ir as ir

from onnxlab.draw.numbers import count, error_text
from onnxlab.errors import InputError
from onnxlab.graph.scopes import common_scope
from onnxlab.graph.walk import bodies, constant_of, name_of, read_values
from onnxlab.infer.type_text import LOW
from onnxlab.model import Model
from onnxlab.precision.bench import Bench
from onnxlab.precision.diagnose import diagnose
from onnxlab.precision.judge import Judge
from onnxlab.runtime.devices import Device
from onnxlab.runtime.program import Program
from onnxlab.runtime.progress import Progress

_ROUNDS = 4
_MARGIN = 0.75  # A release may spend this much of the tolerance. The rest is for inputs that nobody tried.


@dataclass(frozen=True)
class Trial:
    kept: frozenset[str]
    model: Model
    error: float
    sample: int


class Search:
    def __init__(
        self,
        model: Model,
        dtype: ir.DataType,
        pinned: frozenset[str],
        judge: Judge,
        device: Device,
        progress: Progress,
        deadline: float,
    ) -> None:
        self._model, self._dtype, self._pinned, self.judge = model, dtype, pinned, judge
        self._device, self._progress, self._deadline = device, progress, deadline
        self.out_of_time = False
        # A count, and not a time, so that the result is the same on every machine.
        self._releases = max(20, min(200, 50_000 // max(1, len(model.nodes))))

    def run(self) -> Trial:
        trial, program = self._try(frozenset(), 0.0)
        changed = {change.node for change in trial.model.changes if change.applied}
        nodes = [
            node for node in self._model._ir.graph if node.name not in self._pinned and self._is_cast(node, changed)
        ]
        if not changed and not self._pinned and not self.judge.program.dtypes.isdisjoint(LOW):
            raise InputError(
                "The model is cast already, so it could only be compared with itself. "
                "Start from its float32 original; in the explorer, assign that to `reference`."
            )
        names, best = frozenset(map(name_of, nodes)), trial
        for round_ in range(_ROUNDS):
            if trial.error <= self.judge.tolerance or not self._has_time():
                break
            fraction = 0.4 * round_ / _ROUNDS
            bench = Bench(self.judge, trial.model._ir, program, trial.sample)
            found = diagnose(bench, trial.error, lambda done, text: self._progress(fraction + done / 10, text))  # noqa: B023
            more = {name for culprit in found.culprits for name in culprit.keep} & names - trial.kept
            if not more:
                break
            trial, program = self._try(trial.kept | more, fraction + 0.1)
            best = min(best, trial, key=lambda t: t.error)
        del program
        if best.error > self.judge.tolerance and self._has_time():
            best = min(best, self._try(names, 0.4)[0], key=lambda t: t.error)
        if best.error > self.judge.tolerance:
            return best
        return self._release(best, [node for node in nodes if node.name in best.kept])

    def _is_cast(self, node: ir.Node, changed: set[str]) -> bool:
        """A Loop or a call may take and give no float, and still compute with some."""
        return node.name in changed or any(bodies(node)) or node.op_identifier() in self._model._ir.functions

    def _has_time(self) -> bool:
        self.out_of_time = time.monotonic() >= self._deadline
        return not self.out_of_time

    def _try(self, kept: frozenset[str], fraction: float, state: str = "") -> tuple[Trial, Program]:
        self._progress(fraction, f"Trying {count(len(kept), 'node')} in float32{state}")
        model = self._model.cast(self._dtype.numpy(), keep=kept | self._pinned)
        program = Program(model._ir, self._device, comparable=True)
        verdict = self.judge.verdict(model._ir, program)
        return Trial(kept, model, verdict.error, verdict.sample), program

    def _release(self, best: Trial, nodes: list[ir.Node]) -> Trial:
        """Try to cast groups of kept nodes after all, the heaviest first. A group that cannot go is split."""
        weights = {
            node: 1 + sum(t.size for t in map(constant_of, read_values(node)) if t is not None) for node in nodes
        }
        position = {node: index for index, node in enumerate(nodes)}
        queue: list[tuple[int, int, list[ir.Node]]] = []

        def split(group: list[ir.Node]) -> None:
            for part in self._halves(group, weights) if len(group) > 1 else ():
                heapq.heappush(queue, (-sum(weights[node] for node in part), position[part[0]], part))

        split(nodes)
        allowed = max(best.error, self.judge.tolerance * _MARGIN)
        for done in range(self._releases):
            if not queue or not self._has_time():
                break
            group = heapq.heappop(queue)[2]
            state = f" (best: {len(best.kept):,}, with error {error_text(best.error)})"
            trial, _ = self._try(best.kept - set(map(name_of, group)), 0.4 + 0.6 * done / self._releases, state)
            if trial.error <= allowed:
                best = trial
            else:
                split(group)
        return best

    def _halves(self, nodes: Sequence[ir.Node], weights: dict[ir.Node, int]) -> list[list[ir.Node]]:
        """Two parts of about equal weight, divided between scopes where the nodes have several."""
        scopes = [self._model._catalog.scopes[name_of(node)] for node in nodes]
        depth = len(common_scope(scopes))
        blocks: dict[object, list[ir.Node]] = {}
        for node, scope in zip(nodes, scopes, strict=True):
            blocks.setdefault(scope[depth : depth + 1] or node, []).append(node)
        parts = list(blocks.values())
        totals = list(accumulate(sum(weights[node] for node in part) for part in parts))
        cut = min(range(1, len(parts)), key=lambda i: abs(2 * totals[i - 1] - totals[-1]))
        return [[node for part in side for node in part] for side in (parts[:cut], parts[cut:])]
