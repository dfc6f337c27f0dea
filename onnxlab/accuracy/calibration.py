"""What runs of the reference show: how large each tensor gets, and which nodes never run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.errors import RunError
from onnxlab.formats.arrays import Array
from onnxlab.graph.walk import all_nodes, bodies, is_op, name_of, nested_graphs
from onnxlab.infer.type_text import is_tensor
from onnxlab.runtime.extents import Extent
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.observer import Observer
from onnxlab.runtime.probes import Slot, has_bodies, with_probes
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Values


class Peak(NamedTuple):
    """The extreme of a tensor over all samples."""

    size: float
    """The largest finite magnitude."""
    sample: int
    is_negative: bool


class Branch(NamedTuple):
    """A subgraph, by the node and the attribute that hold it."""

    node: str
    attribute: str


@dataclass(frozen=True)
class Calibration:
    peaks: Mapping[str, Peak]
    """For each float tensor that was fed or computed, also in subgraphs, and over all calls of a function."""
    shapes: Mapping[str, tuple[int, ...]]
    """Those in the main graph, on the first sample."""
    never_ran: Mapping[Branch, tuple[str, ...]]
    """The outermost subgraphs that no sample entered, each with the nodes that ran nowhere else, at any depth."""


def calibrate(
    model: ir.Model, program: Program, samples: Iterable[tuple[int, Values]], check: Callable[[], None] = lambda: None
) -> Calibration:
    """Run `model`, which `program` was made from, on each sample. One comes with its position, and is read once."""
    records: dict[str, list[Slot]] = {}
    if has_bodies(model):
        probed, records = with_probes(model)
        program = Program(probed, program.device, comparable=True, optimizer=program.optimizer)
    used = set(program.steps(map(name_of, model.graph.outputs)))
    made = (name_of(value) for node in model.graph if not is_op(node, "Constant") for value in node.outputs)
    tensors = [name for name in made if is_tensor(program.types.get(name)) and program.producer.get(name) in used]
    holders = {
        name_of(node) for node in model.graph if any(program.producer.get(name_of(v)) in used for v in node.outputs)
    }
    wanted = [*tensors, *(name for name, slots in records.items() if slots[0].name in holders)]
    tally, observer, is_first = _Tally(records), Observer(program, wanted, records, check, whole=False), True
    for (position, feeds), following in pairwise(chain(samples, [(-1, None)])):
        assert feeds is not None
        tally.add(position, [feeds])
        try:
            tally.add(position, observer.run(feeds, is_last=following[1] is None))
        except RunError as error:
            if isinstance(error, OutOfMemoryError) or not is_first:
                raise
            observer = Observer(program, wanted, records, check, whole=True)
            tally.add(position, observer.run(feeds, is_last=following[1] is None))
        is_first = False
    return Calibration(tally.peaks, tally.shapes, _never_ran(model, tally.ran))


def every_run(evaluator: OutputEvaluator, positions: Sequence[int]) -> Iterator[tuple[int, Values]]:
    """The reference's inputs for those samples, at each step if there are several."""
    stepping, latest = evaluator.stepping, Values()

    def run(feeds: Values) -> Values:
        latest.update(evaluator.run(feeds))
        return latest

    for episode in stepping.episodes(positions):
        samples = ((index, evaluator.samples[index]) for index in episode)
        if stepping.steps == 1:
            yield from samples
        else:
            yield from ((each.sample, each.feeds) for each in stepping.runs(samples, run, lambda _: latest))


class _Tally:
    def __init__(self, records: Mapping[str, list[Slot]]) -> None:
        self._records = records
        self.peaks: dict[str, Peak] = {}
        self.shapes: dict[str, tuple[int, ...]] = {}
        self.ran: dict[Branch, bool] = {}

    def add(self, sample: int, pieces: Iterable[Values]) -> None:
        for name, array in (item for values in pieces for item in values.items()):
            if name in self._records:
                self._read(sample, self._records[name], array)
            elif isinstance(array, np.ndarray | Extent):
                shape, low, high = array if isinstance(array, Extent) else Extent.of(array)
                self.shapes.setdefault(name, shape)
                if low or high:
                    self._reach(name, Peak(max(high, -low), sample, -low > high))

    def _read(self, sample: int, slots: list[Slot], record: Array) -> None:
        for slot, number in zip(slots, record.tolist(), strict=True):
            if slot.kind == "ran":
                branch = Branch(slot.name, slot.attribute)
                self.ran[branch] = self.ran.get(branch, False) or number > 0
            elif number > 0:
                self._reach(slot.name, Peak(number, sample, slot.kind == "below"))

    def _reach(self, name: str, peak: Peak) -> None:
        if name not in self.peaks or peak.size > self.peaks[name].size:
            self.peaks[name] = peak


def _never_ran(model: ir.Model, ran: Mapping[Branch, bool]) -> dict[Branch, tuple[str, ...]]:
    nodes = {name_of(node): node for node in all_nodes(model)}
    called = {nodes[branch.node].op_identifier() for branch, did in ran.items() if did and not branch.attribute}

    def within(graph: ir.Graph) -> Iterator[str]:
        for node in (node for each in nested_graphs(graph) for node in each):
            yield name_of(node)
            if (key := node.op_identifier()) in model.functions and key not in called:
                yield from within(model.functions[key].graph)

    skipped = (branch for branch, did in ran.items() if branch.attribute and not did)
    found = {b: tuple(dict.fromkeys(within(dict(bodies(nodes[b.node]))[b.attribute]))) for b in skipped}
    inner = {name for names in found.values() for name in names}
    return {branch: names for branch, names in found.items() if branch.node not in inner}
