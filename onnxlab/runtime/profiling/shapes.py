"""The shapes that the model's tensors had in a traced run."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import onnx_ir as ir

from onnxlab.graph.walk import constant_of, fed_inputs, name_of
from onnxlab.infer import facts
from onnxlab.runtime.profiling.kernels import Call
from onnxlab.runtime.profiling.source import Source
from onnxlab.runtime.session import Values
from onnxlab.runtime.signatures import signature

Dims = tuple[int, ...]
Shapes = Callable[[ir.Value | None], Dims | None]


def run_shapes(source: Source, values: Values, calls: Iterable[Call]) -> Shapes:
    """The trace gives most. Those inside a fused kernel, or in another layout, are inferred from them."""
    seen: dict[ir.Value, set[Dims]] = defaultdict(set)
    for value in fed_inputs(source.model.graph):
        if isinstance(array := values[name_of(value)], np.ndarray):
            seen[value].add(array.shape)
    for call in calls:
        for side, names in (("input", call.kernel.inputs), ("output", call.kernel.outputs)):
            if len(tensors := call.tensors(side)) == len(names):
                for name, (_, dims) in zip(names, tensors, strict=True):
                    if (own := source.values.get(name.removeprefix("InsertedPrecisionFreeCast_"))) is not None:
                        seen[own].add(dims)
    # The optimizer may transpose a weight and keep its name. In a Loop, a shape may differ from turn to turn.
    known = {value: next(iter(each)) if len(each) == 1 else None for value, each in seen.items()}
    known |= {v: tuple(t.shape.numpy()) for v in source.values.values() if (t := constant_of(v)) is not None}
    inferred = _infer(source, known)
    return lambda value: None if value is None else known[value] if value in known else inferred.get(value)


def _infer(source: Source, known: Mapping[ir.Value, Dims | None]) -> dict[ir.Value, Dims]:
    from onnxlab.infer.analysis import Analysis

    def correct(node: ir.Node, read: list[facts.Fact | None]) -> None:
        for value, fact in zip(node.inputs, read, strict=True):
            if fact is not None and value is not None and value in known and fact.const_value is None:
                fact.shape = None if (dims := known[value]) is None else ir.Shape(dims)

    for value in source.values.values():
        if not value.is_initializer():
            value.shape = None  # A declared shape may date from other inputs.
    shapes = {value: fact.shape for value, fact in Analysis.of(source.model, signature, hook=correct).facts.items()}
    return {value: tuple(shape.numpy()) for value, shape in shapes.items() if shape is not None and shape.is_static()}
