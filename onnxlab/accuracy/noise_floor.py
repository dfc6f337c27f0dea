"""How far the reference is from itself, with ONNX Runtime's optimizer off against on.

Another device has other kernels too, so it cannot be expected to come nearer than that.
"""

import copy
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import onnx_ir as ir

from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.errors import RunError
from onnxlab.formats import float_format
from onnxlab.graph.walk import name_of
from onnxlab.matching.tensors import computed
from onnxlab.reports.findings import Finding
from onnxlab.runtime.optimized import optimized
from onnxlab.runtime.partition import Stepper, needs
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Values

_ROUNDING = float_format(ir.DataType.FLOAT).eps
_AMPLIFICATION = 8
_AT_ONCE = 64


class NoiseFloor(NamedTuple):
    error: float
    """NaN if the reference runs only one way."""
    finding: Finding | None
    """If that is over the tolerance. Its node, if one stands out, is the one that makes the model so sensitive."""


def noise_floor(
    evaluator: OutputEvaluator, sample: int, expected: Values | None = None, unfused: Values | None = None
) -> NoiseFloor:
    """Pass what is at hand of `evaluator.wanted`: as the evaluator runs the reference, and from a run node by node."""
    feeds = evaluator.samples[sample]
    expected = evaluator.expected(sample) if expected is None else expected
    is_fused = evaluator.program.optimizer
    if unfused is None or not is_fused:
        try:
            other = _with_optimizer(evaluator.program, not is_fused).session(evaluator.wanted).run(feeds)
        except RunError:
            return NoiseFloor(math.nan, None)
    else:
        other = unfused
    fused, unfused = (expected, other) if is_fused else (other, expected)
    error = evaluator.error(fused, unfused)
    if error <= evaluator.tolerance or error <= evaluator.error(fused, fused):  # A metric need not begin at 0.
        return NoiseFloor(error, None)
    output = max(evaluator.outputs, key=lambda name: evaluator.output_error(name, fused, unfused[name]))
    try:
        cause = _amplifier(evaluator, feeds, output)
    except RunError:  # A device that compiles the graph does not give it back.
        cause = None
    nodes = cause.nodes if cause else ()
    return NoiseFloor(error, Finding("noise_floor", *nodes, error=error, tolerance=evaluator.tolerance, cause=cause))


def _with_optimizer(program: Program, optimizer: bool) -> Program:
    program = copy.copy(program)
    program.optimizer = optimizer
    return program


def _amplifier(evaluator: OutputEvaluator, feeds: Values, output: str) -> Finding | None:
    """The node at which the difference between the two runs grows most, on its way to `output`."""
    program, values = _with_optimizer(evaluator.program, False), computed(evaluator.model, evaluator.program)
    model = optimized(_with_optimizer(program, True), [output], "ENABLE_ALL")
    fused = Program(model, program.device, comparable=True, optimizer=False)
    steps = (name for index in program.steps([output]) for name in program.nodes[index].output)
    names = [name for name in steps if name in values and name in fused.producer]
    runs, errors = [Stepper(each, feeds, names) for each in (program, fused)], dict[str, float]()
    for start in range(0, len(names), _AT_ONCE):
        ours, theirs = (run.advance(names[start : start + _AT_ONCE]) for run in runs)
        errors |= {name: relative_error(ours[name], theirs[name]) for name in ours}

    def gain(step: tuple[str, float]) -> tuple[bool, float]:
        """Another shape, or an inf, follows from a jump before it if there is one."""
        factor = errors[step[0]] / max(step[1], _ROUNDING)
        return math.isfinite(factor), factor

    way = [step for step in _way_back(program, errors, output) if gain(step)[1] >= _AMPLIFICATION]
    if not way:
        return None
    tensor, incoming = max(way, key=gain)
    node = values[tensor].producer()
    assert node is not None
    return Finding("sensitive_node", name_of(node), op=node.op_type, incoming=incoming, error=errors[tensor])


def _way_back(program: Program, errors: Mapping[str, float], tensor: str | None) -> Iterator[tuple[str, float]]:
    """From `tensor` on, always to the input with the largest error. Each comes with that input's error."""
    while tensor is not None and errors.get(tensor):
        sources = (name for name in needs(program, program.steps([tensor], errors), errors) if name in errors)
        source = max(sources, key=errors.__getitem__, default=None)
        yield tensor, errors.get(source or "", 0.0)
        tensor = source
