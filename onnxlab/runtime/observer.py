"""See many tensors of a program on sample after sample, with only a few of them in memory."""

import math
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import onnx

from onnxlab.infer.type_text import is_tensor
from onnxlab.runtime.config import PARTIAL
from onnxlab.runtime.partition import needs
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Session, Values

_NODES = 64
_PIECES = 128
# Each session has a pool of threads of its own.
_CONFIG = replace(PARTIAL, threads=4 if (os.cpu_count() or 1) > 4 else 0)


class Observer:
    """Runs a program in fixed pieces, each of which is loaded once."""

    def __init__(
        self,
        program: Program,
        wanted: Collection[str],
        exact: Collection[str],
        check: Callable[[], None],
        *,
        whole: bool,
    ) -> None:
        """Of `wanted`, those that are not `exact` may come as an `Extent`.

        `whole` is for a model with an operator that the runtime expands by the shapes of its inputs.
        """
        self._exact = exact
        self._program, self._wanted, self._check, self._whole = program, set(wanted), check, whole
        steps = [index for index in program.steps(wanted) if program.nodes[index].op_type != "Constant"]
        self._last_read = {name: index for index in steps for name in program.reads[index]}
        self._pieces = list(self._cut(steps, math.inf if whole else max(_NODES, len(steps) // _PIECES)))
        self._sessions: dict[int, Session] = {}

    def _cut(self, steps: list[int], most: float) -> Iterator[list[int]]:
        """Only tensors of a known type cross from one piece to the next."""
        program, piece, open_until = self._program, list[int](), 0
        for index in steps:
            piece.append(index)
            others = (name for name in program.nodes[index].output if not is_tensor(program.types.get(name)))
            open_until = max([open_until, *(self._last_read.get(name, 0) for name in others)])
            if (len(piece) >= most and index >= open_until) or index == steps[-1]:
                yield piece
                piece = []

    def run(self, feeds: Values, *, is_last: bool) -> Iterator[Values]:
        """The wanted tensors, a piece at a time. The last run frees each session after its use."""
        live = dict(feeds)
        for piece in self._pieces:
            self._check()
            session = self._sessions.pop(piece[0], None) or self._load(piece, live)
            if not is_last:
                self._sessions[piece[0]] = session
            values = session.run_for_extents(
                live, {*self._exact, *(n for n, last in self._last_read.items() if last > piece[-1])}
            )
            yield {name: value for name, value in values.items() if name in self._wanted}
            live = {name: v for name, v in (live | values).items() if self._last_read.get(name, -1) > piece[-1]}
            del values

    def _load(self, piece: list[int], live: Values) -> Session:
        program = self._program
        made = (name for index in piece for name in program.nodes[index].output if name)
        outputs = [name for name in made if name in self._wanted or self._last_read.get(name, -1) > piece[-1]]
        if self._whole:
            return program.session(outputs, _CONFIG)
        steps = program.steps(outputs, live)
        graph = onnx.GraphProto(
            input=[program.describe(name, live[name]) for name in needs(program, steps, live)],
            node=[program.nodes[index] for index in steps],
            output=[program.describe(name) for name in outputs],
        )
        return program.compile(graph, steps, _CONFIG)
