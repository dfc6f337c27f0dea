"""Give a model's inputs other shapes, and mend the nodes into which an exporter wrote the old ones."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError, TransformError, suggestion
from onnxlab.graph.elements import Shape, plain_shape, shape_text
from onnxlab.graph.names import Namer
from onnxlab.graph.walk import defined_values, fed_inputs, is_op, name_of, nested_graphs
from onnxlab.infer import facts
from onnxlab.infer.analysis import Analysis, Inputs
from onnxlab.infer.facts import Fact
from onnxlab.infer.problems import problem_at
from onnxlab.infer.schemas import opset_of
from onnxlab.infer.tensor_type import as_shape, parse_shape
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.reshapes import new_target
from onnxlab.transforms.resizes import SIZES, used_input
from onnxlab.transforms.site import Site

_STRETCH = 3  # A dimension that becomes open is tried at this multiple of its old size.


def set_input_shapes(model: ir.Model, shapes: Mapping[str, Iterable[Any] | str]) -> Changes:
    wanted = _wanted(model, shapes)
    old = {value: plain_shape(value.shape) for value in wanted}
    if old == wanted:
        return Changes(Change(value.name or "", False, "The input has this shape already.") for value in wanted)
    results = {value: plain_shape(value.shape) for value in model.graph.outputs}
    _forget_shapes(model)
    before = Analysis.of(model, signature, {v: _fact(v, _as_exported(old[v], new)) for v, new in wanted.items()})
    mender = _Mender(model, before, old, wanted)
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


class _Mender:
    """Changes the constants that the trial reads as it goes, and the model's once the trial has succeeded."""

    def __init__(
        self, model: ir.Model, before: Analysis, old: Mapping[ir.Value, Shape | None], new: Mapping[ir.Value, Shape]
    ) -> None:
        self._known = before.by_name
        self._opset, self._fresh = opset_of(model.opset_imports), Namer.of(model)
        dims = [pair for value, shape in new.items() for pair in zip(old[value] or (), shape, strict=False)]
        self._old_sizes = {was for was, now in dims if isinstance(was, int) and was != now}
        self._is_open = any(_is_fixed(was) and not _is_fixed(now) for was, now in dims)
        self._targets: dict[Site, list[int]] = {}
        self._passed: dict[Site, list[bool]] = {}

    def see(self, node: ir.Node, read: Inputs) -> None:
        if not is_op(node, "Reshape", "Resize") or read[0] is None:
            return
        site = Site(node, self._opset, self._known, self._fresh, "Mend it with model.edit.")
        index = 1 if is_op(node, "Reshape") else SIZES
        old, new, fact = site.shape(site.input(0)), facts.shape_of(read[0]), [*read, *[None] * SIZES][index]
        was = site.fact(used_input(site, index)).const_value
        if old is None or new is None or len(old) != len(new) or old == new or was is None or fact is None:
            return
        if fact.const_value is None:
            return
        given, exported = fact.const_value.numpy().tolist(), was.numpy().tolist()
        if is_op(node, "Reshape"):
            frozen = [size > 0 and size == first for size, first in zip(given, exported, strict=True)]
            mended = new_target(site, given, frozen, old, new, self._old_sizes, is_open=self._is_open)
            if mended != given:
                self._targets[site] = mended
        else:
            # An axis that was not resized, such as the batch, is to stay so.
            axes = site.get("axes", range(len(old)))
            passed = [size == old[a] != new[a] and isinstance(new[a], int) for a, size in zip(axes, given, strict=True)]
            mended = [new[a] if is_passed else size for a, size, is_passed in zip(axes, given, passed, strict=True)]
            if any(passed):
                self._passed[site] = passed
        read[index] = facts.of_constant(f"{fact.name} (mended)", ir.Tensor(np.array(mended, np.int64)))

    def apply(self) -> list[Change]:
        records = []
        for site, target in self._targets.items():
            site.set_input(1, site.build.constant(target, np.int64))
            records.append(
                Change(name_of(site.node), True, f"Had the old size written into it. Its shape is {target} now.")
            )
        for site, passed in self._passed.items():
            build, axes = site.build, site.get("axes", range(len(passed)))
            rank = site.rank()
            choices = build.op("Concat", build.op("Shape", site.input(0)), site.input(SIZES), axis=0)
            order = [
                axis % rank if is_passed else rank + i
                for i, (axis, is_passed) in enumerate(zip(axes, passed, strict=True))
            ]
            site.set_input(SIZES, build.op("Gather", choices, build.constant(order, np.int64)))
            records.append(
                Change(name_of(site.node), True, "Had the old size among its sizes, and reads it from its input now.")
            )
        return records
