"""How likely a trial is to change the shape of an output on another input like its own.

A speech model rounds each duration to whole frames. That hides any error before it, until a value crosses a step. If
the fractional parts are spread evenly, a value that moves by 0.01 does so once in a hundred inputs.
"""

from collections.abc import Container

import numpy as np
import onnx_ir as ir

from onnxlab.formats import float_format
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder
from onnxlab.graph.walk import is_op, name_of
from onnxlab.infer.type_text import element
from onnxlab.search.pieces import STEPS, Pieces, Trial

_MOST_TRIALS = 8


class Lengths:
    """Estimates how often a Ceil, Floor or Round that decides a shape would give another result."""

    def __init__(self, pieces: Pieces, dtype: ir.DataType) -> None:
        self._pieces, self._dtype = pieces, dtype
        steps = (node for node in pieces.model.graph if is_op(node, *STEPS))
        self._steps = {name_of(node): node.inputs[0] for node in steps if node.inputs[0] is not None}
        self._deciding: dict[str, bool] = {}

    def flips(self, trial: Trial, sample: int, low: Container[str]) -> float:
        """The number of crossings to expect. A step among `low` rounds its input first."""
        total = 0.0
        for step, value in self._steps.items():
            if (before := trial.before.get(name_of(value))) is None:
                continue
            after = np.asarray(trial.changed.get(name_of(value), before))
            after = float_format(self._dtype).round(after) if step in low else after
            if before.shape == after.shape and (before != after).any() and self._decides(step, sample):
                with np.errstate(invalid="ignore"):
                    total += float(np.nansum(np.abs(after - before)))
        return total

    def _decides(self, step: str, sample: int) -> bool:
        """Whether an output has another shape when the input of `step` is larger by 1."""
        if step not in self._deciding and len(self._deciding) < _MOST_TRIALS:
            trial = self._pieces.trial(sample, self._add_one, nodes=[step])
            outputs = (name for name in map(name_of, self._pieces.model.graph.outputs) if name in trial.changed)
            arrays = ((trial.before[name], trial.changed[name]) for name in outputs)
            self._deciding[step] = any(isinstance(a, np.ndarray) and a.shape != b.shape for a, b in arrays)
        return self._deciding.get(step, False)

    def _add_one(self, piece: ir.Model, steps: frozenset[str]) -> None:
        for node in [node for node in piece.graph if node.name in steps]:
            dtype = element(self._pieces.types.get(self._steps[name_of(node)])) or ir.DataType.FLOAT
            build = Builder(node, Namer.of(piece))
            node.replace_input_with(0, build.op("Add", node.inputs[0], build.constant(1, dtype.numpy().type)))
