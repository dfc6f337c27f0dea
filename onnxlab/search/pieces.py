"""A float32 model cut into pieces, so that a trial loads only what it changes, and runs only what follows from that."""

import math
import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.errors import RunError
from onnxlab.graph.copy import working_copy
from onnxlab.graph.walk import all_nodes, constant_of, is_op, name_of, read_values
from onnxlab.infer.dtypes import ValueTypes, infer_types
from onnxlab.infer.type_text import is_tensor, to_ir
from onnxlab.runtime.config import PARTIAL
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Session, Values
from onnxlab.runtime.signatures import signature
from onnxlab.search.budget import Budget
from onnxlab.transforms.prune import called_functions

_NODES = 100
_WEIGHTS = 2**21
_PIECES = 64  # For each of those two limits, which grow for a larger model.
_SESSIONS = 3
# Each session has a pool of threads of its own, and there can be a few hundred.
_CONFIG = replace(PARTIAL, threads=4 if (os.cpu_count() or 1) > 4 else 0)


class Edit(NamedTuple):
    """A change at some nodes or tensors."""

    apply: Callable[[ir.Model, frozenset[str]], object]
    """Changes a piece in place, at those of them that the piece has."""
    nodes: Collection[str] = ()
    tensors: Collection[str] = ()


_Edits = tuple[tuple[Callable[[ir.Model, frozenset[str]], object], frozenset[str]], ...]
"""Those of one piece, each with its places."""


@dataclass(eq=False)
class _Piece:
    model: ir.Model
    inputs: list[str]
    outputs: list[str]
    nodes: frozenset[str]
    tensors: frozenset[str]
    """Those that its nodes read, also in subgraphs and functions."""
    weights: int
    flops: float = 0.0
    sessions: dict[_Edits, Session] = field(default_factory=dict)


class Pieces:
    """The pieces of a model, with their sessions and their results without any edit."""

    def __init__(self, evaluator: OutputEvaluator, budget: Budget) -> None:
        self._evaluator, self._budget = evaluator, budget
        self.model = working_copy(evaluator.model, RunError)
        self.types = infer_types(self.model, signature)
        self._pieces = [piece for nodes in _cut(self.model.graph, self.types) if (piece := self._make(nodes))]
        self._baselines: dict[int, Values] = {}

    def _make(self, nodes: list[ir.Node]) -> _Piece | None:
        inside, model = set(nodes), self.model
        read = dict.fromkeys(value for node in nodes for value in read_values(node))
        inputs = [value for value in read if value.producer() not in inside and constant_of(value) is None]
        outputs = [v for node in nodes for v in node.outputs if v.is_graph_output() or _is_wanted(v, inside)]
        if not outputs:
            return None
        graph = ir.convenience.extract(model.graph, inputs, outputs)
        for ours, theirs in zip((*graph.inputs, *graph.outputs), (*inputs, *outputs), strict=True):
            ours.type = to_ir(self.types.get(theirs)) or theirs.type
        called = called_functions(model, nodes)
        functions = [function for key, function in model.functions.items() if key in called]
        piece = ir.Model(graph, ir_version=max(4, model.ir_version), functions=functions)
        graph.meta.update(model.graph.meta)
        return _Piece(
            piece,
            list(map(name_of, inputs)),
            list(map(name_of, outputs)),
            frozenset(map(name_of, all_nodes(piece))),
            frozenset(name_of(value) for node in all_nodes(piece) for value in node.inputs if value is not None),
            sum(tensor.size for tensor in map(constant_of, read) if tensor is not None),
        )

    def weigh(self, flops: Mapping[str, float]) -> None:
        for piece in self._pieces:
            piece.flops = sum(flops.get(name, 0) for name in piece.nodes)

    def trial(self, sample: int, *edits: Edit) -> float:
        """The error of the model with `edits`, beside the same pieces without them."""
        baseline, changed = self._baseline(sample), Values()
        try:
            for piece in self._pieces:
                places = (piece.nodes.intersection(e.nodes) | piece.tensors.intersection(e.tensors) for e in edits)
                own = tuple((edit.apply, names) for edit, names in zip(edits, places, strict=True) if names)
                if own or any(name in changed for name in piece.inputs):
                    values = self._run(piece, baseline | changed, own)
                    changed |= {name: value for name, value in values.items() if not _same(value, baseline[name])}
        except _FailedRunError:  # A size that became NaN, say.
            return math.inf
        return self._evaluator.error(baseline, baseline | changed)

    def release(self) -> None:
        self._baselines.clear()
        for piece in self._pieces:
            piece.sessions.clear()

    def _baseline(self, sample: int) -> Values:
        if sample not in self._baselines:
            values = self._evaluator.expected(sample) | self._evaluator.samples[sample]
            for piece in self._pieces:
                values |= self._session(piece, ()).run(values)
            self._baselines[sample] = values
        return self._baselines[sample]

    def _run(self, piece: _Piece, values: Values, edits: _Edits) -> Values:
        session = self._session(piece, edits)
        self._budget.ran(len(piece.nodes), piece.flops)
        try:
            return session.run(values)
        except RunError as error:
            raise _FailedRunError from error

    def _session(self, piece: _Piece, edits: _Edits) -> Session:
        self._budget.check()
        if (session := piece.sessions.pop(edits, None)) is None:
            model = working_copy(piece.model, RunError) if edits else piece.model
            for apply, places in edits:
                apply(model, places)
            self._budget.loaded(len(piece.nodes), piece.weights)
            session = Program(model, CPU, comparable=True).session(piece.outputs, _CONFIG)
        piece.sessions[edits] = session
        if len(piece.sessions) > _SESSIONS:
            del piece.sessions[next(other for other in piece.sessions if other)]
        return session


class _FailedRunError(Exception):
    pass


def _cut(graph: ir.Graph, types: ValueTypes) -> Iterator[list[ir.Node]]:
    """Runs of nodes, without the Constants. Only tensors of a known type can cross from one to the next."""
    nodes = [node for node in graph if not is_op(node, "Constant") or constant_of(node.outputs[0]) is None]
    last_read = {value: index for index, node in enumerate(nodes) for value in read_values(node)}
    ends = (max([0, *(last_read.get(v, 0) for v in node.outputs if not is_tensor(types.get(v)))]) for node in nodes)
    sizes = [sum(t.size for t in map(constant_of, read_values(node)) if t is not None) for node in nodes]
    most_nodes, most_weights = max(_NODES, len(nodes) // _PIECES), max(_WEIGHTS, sum(sizes) // _PIECES)
    run: list[ir.Node] = []
    weights = 0
    for index, (node, end) in enumerate(zip(nodes, accumulate(ends, max), strict=True)):
        run.append(node)
        weights += sizes[index]
        if index >= end and (len(run) >= most_nodes or weights >= most_weights or index == len(nodes) - 1):
            yield run
            run, weights = [], 0


def _is_wanted(value: ir.Value, inside: set[ir.Node]) -> bool:
    """A reader in a subgraph counts as outside, which at worst costs an output."""
    return any(reader not in inside for reader in value.consumers())


def _same(a: Any, b: Any) -> bool:
    return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.array_equal(a, b)
