"""A reference and a candidate side by side."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import onnx_ir as ir

from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.errors import InputError, RunError, suggestion
from onnxlab.formats import HALF_TYPES, float_format
from onnxlab.graph.scopes import Scope, node_scopes
from onnxlab.matching.pairs import TensorPair, match
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.inputs import prepare
from onnxlab.runtime.partition import run_part
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Values


class ModelPair:
    """The reference and the candidate, ready to run on one sample. Tensors have the reference's names."""

    def __init__(
        self, evaluator: OutputEvaluator, model: ir.Model, program: Program, sample: int, shown: ir.Model | None = None
    ) -> None:
        """`shown` is the candidate as the user gave it, if `model` is what the runtime's optimizer made of it."""
        self.evaluator, self.model, self.reference, self.candidate = evaluator, model, evaluator.program, program
        self.shown = shown or model
        self.reference_feeds = evaluator.samples[sample]
        self.candidate_feeds = prepare(model, self.reference_feeds)
        self.format = float_format(min(filter(program.dtypes.__contains__, HALF_TYPES), default=ir.DataType.FLOAT))
        """The candidate's narrowest float type; float16 if it has both 16-bit types."""
        self.matching = match(evaluator.model, model, evaluator.program, program, shown)
        self.pairs = self.matching.pairs
        self.narrow = self.format.dtype in HALF_TYPES
        self.noise = 2 * self.format.eps if self.narrow else min(2e-3, max(evaluator.tolerance / 4, 1e-7))
        """The error that ordinary rounding explains."""
        self.on_cpu = self.reference.device.is_cpu and program.device.is_cpu
        self.is_small = False
        """Whether the layerwise pass found that two runs at a time fit the memory budget."""

    @cached_property
    def _emulated(self) -> Program:
        return self.candidate if self.candidate.device.is_cpu else Program(self.model, CPU, comparable=True)

    @cached_property
    def _scopes(self) -> dict[str, Scope]:
        return node_scopes(self.shown)

    def scope_of(self, pair: TensorPair) -> Scope:
        return self._scopes.get(pair.node, ())

    def noise_of(self, pair: TensorPair) -> float:
        """One wrong index can matter, so no error in an integer counts as rounding."""
        return self.noise if pair.dtype.is_floating_point() else 0.0

    def values(self, tensor: str) -> tuple[Any, Any]:
        """A paired tensor in the reference and in the candidate."""
        if tensor not in self.pairs:
            raise InputError(
                f"The report has no tensor {tensor!r}.{suggestion(str(tensor), self.pairs)} See report.tensors."
            )
        expected = run_part(self.reference, [tensor], self.reference_feeds)[tensor]
        return expected, self.computed([self.pairs[tensor]], {})[tensor]

    def computed(self, pairs: Sequence[TensorPair], given: Mapping[str, Any], *, in_range: bool = False) -> Values:
        """What the candidate computes from the paired tensors that are `given`.

        They are rounded to its types. With `in_range`, they neither overflow nor underflow, which needs the emulation.
        """
        sources = [self.pairs[name] for name in given if name in self.pairs]
        feeds = self.candidate_feeds | {source.counterpart: source.encode(given[source.tensor]) for source in sources}
        narrow = {source.counterpart for source in sources if source.dtype in HALF_TYPES}
        program = self._emulated if in_range else self.candidate
        found = run_part(program, [pair.counterpart for pair in pairs], feeds, narrow, in_range=in_range)
        return {pair.tensor: pair.decode(found[pair.counterpart]) for pair in pairs}

    def isolated(self, pairs: Sequence[TensorPair], expected: Mapping[str, Any], *, in_range: bool = False) -> Values:
        """What each node gives on the reference's inputs. One that cannot take them is left out."""
        given = {name: expected[name] for pair in pairs for name in pair.sources}
        try:
            return self._without_rounded_inputs(self.computed(pairs, given, in_range=in_range), expected)
        except OutOfMemoryError:
            raise
        except RunError:  # The models differ in more than their types here.
            halves = (pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]) if len(pairs) > 1 else ()
            return {k: v for half in halves for k, v in self.isolated(half, expected, in_range=in_range).items()}

    def _without_rounded_inputs(self, found: Values, expected: Mapping[str, Any]) -> Values:
        """The error of quantizing a tensor counts for the layer that writes it, and not again for each reader."""
        pairs = [self.pairs[name] for name in found]
        readers = [p for p in pairs if {*p.basis} <= {*p.sources} and any(self.pairs[name].format for name in p.basis)]
        readers = [pair for pair in readers if pair.dtype.is_floating_point()]
        if not readers:
            return found
        sources = {self.pairs[name] for pair in readers for name in pair.basis}
        given = self.reference_feeds | {s.tensor: s.decode(s.encode(expected[s.tensor])) for s in sources}
        for name, moved in run_part(self.reference, [pair.tensor for pair in readers], given).items():
            if moved.shape == found[name].shape == expected[name].shape:
                found[name] = expected[name] + (found[name] - moved)
        return found
