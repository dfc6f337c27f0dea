"""Give a model's inputs other shapes, and fix the nodes into which an exporter wrote the old ones."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import onnx_ir as ir

from onnxlab.errors import InputError, TransformError, suggestion
from onnxlab.graph.elements import Shape, plain_shape, shape_text
from onnxlab.graph.ir_version import lift_integer_constants
from onnxlab.graph.walk import fed_inputs, name_of
from onnxlab.infer import facts
from onnxlab.infer.analysis import Analysis
from onnxlab.infer.facts import Fact
from onnxlab.infer.problems import Problem, problem_at
from onnxlab.infer.schemas import opset_of
from onnxlab.infer.stale import forget_shapes
from onnxlab.infer.tensor_type import as_shape, parse_shape
from onnxlab.runtime.generate import dimensions
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.set_input_shapes.hard_coded_sizes import REMEDY, HardCodedSizes
from onnxlab.transforms.verify import trial_run

_Shapes = Mapping[ir.Value, Shape | None]


def set_input_shapes(model: ir.Model, shapes: Mapping[str, Iterable[Any] | str], original: ir.Model) -> Changes:
    """`model` is a copy of `original`, which shows whether a failure to run is new."""
    wanted = _wanted(model, shapes)
    old = {value: plain_shape(value.shape) for value in wanted}
    results = {value: plain_shape(value.shape) for value in model.graph.outputs}
    forget_shapes(model)
    records = [_shape_change("input", v, old[v], new) for v, new in wanted.items()]
    larger, smaller = ({v: _tried(old[v], new, resize) for v, new in wanted.items()} for resize in (_more, _less))
    frozen = HardCodedSizes(model, [pair for v, new in wanted.items() for pair in zip(old[v] or (), new, strict=False)])
    exported = {value: _fact(value, _as_exported(old[value], new)) for value, new in wanted.items()}
    before = Analysis.of(model, signature, exported, frozen.remember)
    problem = _new_problem(model, before, larger, frozen)
    # A table of positions ends somewhere, and the model may have been exported at that very length.
    if problem is not None and (smaller == larger or _new_problem(model, before, smaller, frozen) is not None):
        raise TransformError(f"{problem} It does not suit the new shapes. {REMEDY}")
    records += frozen.apply()
    if opset_of(model.opset_imports) < 9:
        lift_integer_constants(model)
    for value, shape in wanted.items():
        value.shape = ir.Shape(shape)
    records += _declare_outputs(model, results)
    return Changes([*records, *_run(model, original, [larger, smaller])])


def _new_problem(model: ir.Model, before: Analysis, tried: _Shapes, frozen: HardCodedSizes) -> Problem | None:
    """The first that remains once `frozen` has found what to fix."""
    frozen.restart()
    after = Analysis.of(model, signature, {value: _fact(value, shape) for value, shape in tried.items()}, frozen.see)
    new = (
        problem_at(node, cause.text, cause.kind)
        for node, cause in after.problems.items()
        if node not in before.problems
    )
    return next(new, None)


def _declare_outputs(model: ir.Model, old: _Shapes) -> Iterator[Change]:
    after = Analysis.of(model, signature)
    for value, was in old.items():
        found = facts.shape_of(after.facts[value])
        if found is not None or was is not None:
            value.shape = ir.Shape([None] * len(was or ()) if found is None else found)
        yield _shape_change("output", value, was, found)


def _shape_change(role: str, value: ir.Value, old: Shape | None, new: Shape | None) -> Change:
    message = f"The {role} is {shape_text(new) or 'of unknown shape'}{', as before' if new == old else ' now'}."
    figures = {"tensor": value.name, "old": old, "new": new}
    return Change(name_of(value.producer() or value), new != old, message, f"{role}_shape", figures)


def _run(model: ir.Model, original: ir.Model, trials: list[dict[ir.Value, Shape]]) -> list[Change]:
    larger, smaller = (
        {
            name: size
            for value, shape in shapes.items()
            for name, size in zip(dimensions(value), shape, strict=True)
            if isinstance(name, str) and isinstance(size, int) and size >= 0
        }
        for shapes in trials
    )
    return trial_run(model, original, f"It does not suit the new shapes. {REMEDY}", larger, smaller)


def _wanted(model: ir.Model, shapes: Mapping[str, Iterable[Any] | str]) -> dict[ir.Value, Shape]:
    inputs = {name_of(value): value for value in fed_inputs(model.graph)}
    if not isinstance(shapes, Mapping):
        raise InputError(f"Pass a mapping from input names to shapes. The inputs are {list(inputs)}.")
    for name in shapes:
        if name not in inputs:
            raise InputError(f"The model has no input {name!r}.{suggestion(str(name), inputs)} It has {list(inputs)}.")
    return {inputs[name]: parse_shape(s) if isinstance(s, str) else as_shape(s) for name, s in shapes.items()}


def _fact(value: ir.Value, shape: Shape | None) -> Fact:
    return Fact(name=value.name, type=value.type, shape=None if shape is None else ir.Shape(shape))


def _as_exported(old: Shape | None, new: Shape) -> Shape | None:
    """A dimension that was dynamic cannot have been written into any node, so it counts as unchanged."""
    if old is None or len(old) != len(new):
        return old
    return tuple(was if _is_fixed(was) else now for was, now in zip(old, new, strict=True))


def _tried(old: Shape | None, new: Shape, resize: Callable[[int], int]) -> Shape:
    """`new`, with a number for each dimension that becomes dynamic."""
    if old is None or len(old) != len(new):
        return new
    pairs = zip(old, new, strict=True)
    return tuple(resize(was) if isinstance(was, int) and was > 0 and not _is_fixed(now) else now for was, now in pairs)


def _more(size: int) -> int:
    return 3 * size


def _less(size: int) -> int:
    return size // 2 if size > 2 else _more(size)


def _is_fixed(dim: int | str | None) -> bool:
    return isinstance(dim, int) and dim >= 0
