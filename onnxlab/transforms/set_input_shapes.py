"""Give a model's inputs other shapes, and mend the nodes into which an exporter wrote the old ones."""

from collections.abc import Iterable, Mapping
from typing import Any

import onnx_ir as ir

from onnxlab.errors import InputError, TransformError, suggestion
from onnxlab.graph.elements import Shape, plain_shape, shape_text
from onnxlab.graph.walk import defined_values, fed_inputs, name_of, nested_graphs
from onnxlab.infer import facts
from onnxlab.infer.analysis import Analysis
from onnxlab.infer.facts import Fact
from onnxlab.infer.problems import problem_at
from onnxlab.infer.tensor_type import as_shape, parse_shape
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.frozen_sizes import Mender

_STRETCH = 3  # A dimension that becomes open is tried at this multiple of its old size.


def set_input_shapes(model: ir.Model, shapes: Mapping[str, Iterable[Any] | str]) -> Changes:
    wanted = _wanted(model, shapes)
    old = {value: plain_shape(value.shape) for value in wanted}
    if old == wanted:
        return Changes(Change(value.name or "", False, "The input has this shape already.") for value in wanted)
    results = {value: plain_shape(value.shape) for value in model.graph.outputs}
    _forget_shapes(model)
    mender = Mender(model, [pair for v, new in wanted.items() for pair in zip(old[v] or (), new, strict=False)])
    exported = {value: _fact(value, _as_exported(old[value], new)) for value, new in wanted.items()}
    before = Analysis.of(model, signature, exported, mender.remember)
    trial = Analysis.of(model, signature, {v: _fact(v, _tried(old[v], new)) for v, new in wanted.items()}, mender.see)
    for node, cause in trial.problems.items():
        if node not in before.problems:
            raise TransformError(f"{problem_at(node, cause)} It does not suit the new shapes. Mend it with model.edit.")
    records = [Change(name_of(v), True, f"The input is {shape_text(new)} now.") for v, new in wanted.items()]
    records += mender.apply()
    for value, shape in wanted.items():
        value.shape = ir.Shape(shape)
    after = Analysis.of(model, signature)
    for value, was in results.items():
        found = facts.shape_of(after.facts[value])
        if found is not None or was is not None:
            value.shape = ir.Shape([None] * len(was or ()) if found is None else found)
        message = f"The output is {shape_text(found) or 'of unknown shape'}{', as before' if found == was else ' now'}."
        records.append(Change(name_of(value.producer() or value), found != was, message))
    return Changes(records)


def _wanted(model: ir.Model, shapes: Mapping[str, Iterable[Any] | str]) -> dict[ir.Value, Shape]:
    inputs = {name_of(value): value for value in fed_inputs(model.graph)}
    if not isinstance(shapes, Mapping):
        raise InputError(f"Pass a mapping from input names to shapes. The inputs are {list(inputs)}.")
    for name in shapes:
        if name not in inputs:
            raise InputError(f"The model has no input {name!r}.{suggestion(str(name), inputs)} It has {list(inputs)}.")
    return {inputs[name]: parse_shape(s) if isinstance(s, str) else as_shape(s) for name, s in shapes.items()}


def _forget_shapes(model: ir.Model) -> None:
    for graph in nested_graphs(model.graph):
        for value in defined_values(graph):
            if not value.is_initializer() and not (graph is model.graph and value.is_graph_input()):
                value.shape = None


def _fact(value: ir.Value, shape: Shape | None) -> Fact:
    return Fact(name=value.name, type=value.type, shape=None if shape is None else ir.Shape(shape))


def _as_exported(old: Shape | None, new: Shape) -> Shape | None:
    """A dimension that was open cannot have been written into any node, so it counts as unchanged."""
    if old is None or len(old) != len(new):
        return old
    return tuple(was if _is_fixed(was) else now for was, now in zip(old, new, strict=True))


def _tried(old: Shape | None, new: Shape) -> Shape:
    if old is None or len(old) != len(new):
        return new
    pairs = zip(old, new, strict=True)
    return tuple(
        _STRETCH * was if isinstance(was, int) and was > 0 and not _is_fixed(now) else now for was, now in pairs
    )


def _is_fixed(dim: int | str | None) -> bool:
    return isinstance(dim, int) and dim >= 0
