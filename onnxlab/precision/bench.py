"""A reference and a candidate side by side."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import onnx_ir as ir

from onnxlab.errors import InputError, RunError, suggestion
from onnxlab.infer.type_text import LOW
from onnxlab.precision.judge import Judge
from onnxlab.precision.matching import Pair, match
from onnxlab.precision.ranges import Format, rounded_in_range
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.inputs import prepare
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Values
from onnxlab.runtime.slices import run_part


class Bench:
    """The reference and the candidate, ready to run on one sample."""

    def __init__(self, judge: Judge, model: ir.Model, program: Program, sample: int) -> None:
        self.judge, self.model, self.reference, self.candidate = judge, model, judge.program, program
        self.reference_feeds = judge.samples[sample]
        self.candidate_feeds = prepare(model, self.reference_feeds)
        self.format = Format(program.dtypes)
        self.pairs = {pair.tensor: pair for pair in match(judge.model, model, judge.program, program)}
        self.narrow = self.format.dtype in LOW
        self.noise = 4 * self.format.roundoff if self.narrow else max(min(2e-3, judge.tolerance / 4), 1e-6)
        """The error that a node can make without standing out."""

    @cached_property
    def _emulated(self) -> Program:
        return self.candidate if self.candidate.device.is_cpu else Program(self.model, CPU, comparable=True)

    def noise_of(self, pair: Pair) -> float:
        """One wrong index can matter, so an integer has no noise."""
        return self.noise if pair.dtype.is_floating_point() else 0.0

    def values(self, tensor: str) -> tuple[Any, Any]:
        """A paired tensor in the reference and in the candidate."""
        if tensor not in self.pairs:
            raise InputError(
                f"The report has no tensor {tensor!r}.{suggestion(str(tensor), self.pairs)} See report.tensors."
            )
        twin = self.pairs[tensor].twin
        expected = run_part(self.reference, [tensor], self.reference_feeds)[tensor]
        return expected, run_part(self.candidate, [twin], self.candidate_feeds)[twin]

    def computed(self, pairs: Sequence[Pair], given: Mapping[str, Any]) -> Values:
        """What the candidate makes of paired tensors that are `given`. All names are the reference's."""
        sources = [self.pairs[name] for name in given if name in self.pairs]
        feeds = self.candidate_feeds | {source.twin: given[source.tensor] for source in sources}
        narrow = {source.twin for source in sources if source.dtype in LOW}
        found = run_part(self.candidate, [pair.twin for pair in pairs], feeds, narrow)
        return {pair.tensor: found[pair.twin] for pair in pairs}

    def isolated(self, pairs: Sequence[Pair], expected: Mapping[str, Any], *, in_range: bool = False) -> Values:
        """What each node gives on the reference's inputs. Only the CPU's emulation can take them `in_range`."""
        sources = {self.pairs[name] for pair in pairs for name in pair.sources}
        given = self.candidate_feeds | {source.twin: expected[source.tensor] for source in sources}
        narrow, twins = {s.twin: s.dtype for s in sources if s.dtype in LOW}, [pair.twin for pair in pairs]
        try:
            if in_range:
                given |= {twin: rounded_in_range(given[twin], dtype) for twin, dtype in narrow.items()}
                found = run_part(self._emulated, twins, given)
            else:
                found = run_part(self.candidate, twins, given, narrow)
        except OutOfMemoryError:
            raise
        except RunError:  # The models differ in more than their types here, so a node cannot take the other's inputs.
            return {}
        return {pair.tensor: found[pair.twin] for pair in pairs}
