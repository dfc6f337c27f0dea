"""The nodes before a rounding to whole numbers, where one other result ruins an output.

A speech model rounds each duration to whole frames. That hides any error before it until a value crosses a step, and
then the audio has another length. No number of samples rules that out, so all that leads there stays float32.
"""

import math
from collections.abc import Container, Mapping

import onnx_ir as ir

from onnxlab.errors import RunError
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder
from onnxlab.graph.walk import is_op, name_of
from onnxlab.infer.type_text import FLOATS, element
from onnxlab.reports.findings import Finding
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.search.flow import Flow
from onnxlab.search.pieces import Edit, Pieces

_MOST_TRIALS = 8


def nodes_before_decisions(
    pieces: Pieces, flow: Flow, shapes: Mapping[str, tuple[int, ...]], free: Container[str], sample: int, allowed: float
) -> dict[str, Finding]:
    """Each with the reason. Only what is `free` could be cast, and an error over `allowed` is ruin."""

    def dtype_of(node: ir.Node) -> ir.DataType | None:
        return element(pieces.types.get(node.inputs[0])) if node.inputs and node.inputs[0] is not None else None

    def rounds(node: ir.Node) -> bool:
        to_integer = (
            is_op(node, "Cast") and (result := element(pieces.types.get(node.outputs[0]))) and result.is_integer()
        )
        return (is_op(node, "Ceil", "Floor", "Round") or bool(to_integer)) and dtype_of(node) in FLOATS

    def cross_one_step(piece: ir.Model, names: frozenset[str]) -> None:
        """The largest value grows by 1."""
        for node in [node for node in piece.graph if node.name in names]:
            build, value = Builder(node, Namer.of(piece)), node.inputs[0]
            is_largest = build.op("Not", build.op("Less", value, build.op("ReduceMax", value, keepdims=0)))
            node.replace_input_with(0, build.op("Add", value, build.op("Cast", is_largest, to=dtypes[name_of(node)])))

    steps = list(filter(rounds, pieces.model.graph))
    dtypes = {name_of(node): dtype_of(node) for node in steps}
    reasons: dict[str, Finding] = {}
    trials = 0
    # One value counts most in a small tensor.
    for step in sorted(steps, key=lambda node: math.prod(shapes.get(name_of(node.outputs[0]), ()))):
        before = [name for name in map(name_of, flow.before(step.outputs)) if name in free and name not in reasons]
        if not before or (trials := trials + 1) > _MOST_TRIALS:
            continue
        try:
            error = pieces.trial(sample, Edit(cross_one_step, [name_of(step)]))
        except OutOfMemoryError:
            raise
        except RunError:  # Some models run only as a whole.
            error = math.inf
        if error > allowed:
            reasons |= dict.fromkeys(before, Finding("before_decision", name_of(step), op=step.op_type, error=error))
    return reasons
