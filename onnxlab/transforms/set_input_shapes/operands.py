"""Constants that must be as large as another input of their node: a recurrent state, a class token, position ids."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import onnx_ir as ir

from onnxlab.graph.walk import is_op
from onnxlab.infer.folding import fold
from onnxlab.transforms.set_input_shapes.visit import Rule, SizeFix, Visit

_LENGTHS, _STATES = 4, (5, 6)
_Step = Callable[[], None]


def _recurrent(visit: Visit) -> SizeFix | None:
    site, changed = visit.site, visit.changed(0)
    time, batch = (1, 0) if site.get("layout", 0) else (0, 1)
    steps = [repeat(visit, index, 0, {batch: batch}) for index in _STATES if batch in changed]
    if {time, batch} & {*changed} and (lengths := visit.frozen(_LENGTHS)) is not None:
        if (lengths != visit.old(0)[time]).any():
            site.refuse(f"has the constant sequence_lens {lengths.tolist()}, which were meant for the old size.")
        visit.read[_LENGTHS] = None
        steps.append(partial(site.set_input, _LENGTHS, None))
    return _fix("Its constant initial state or sequence_lens had the old size, and follows the input now.", steps)


def _concat(visit: Visit) -> SizeFix | None:
    inputs = range(len(visit.read))
    source = next(filter(visit.changed, inputs))
    axes = {axis: axis for axis in visit.changed(source) if axis != visit.site.get("axis", 1) % len(visit.old(source))}
    steps = [repeat(visit, index, source, axes) for index in inputs if axes and not visit.changed(index)]
    return _fix("A constant input had the old size, and is repeated to the new one.", steps)


def _elementwise(visit: Visit) -> SizeFix | None:
    inputs, steps = range(len(visit.read)), []
    for index in (index for index in inputs if not visit.changed(index)):
        shape = visit.old(index)
        for source in filter(visit.changed, inputs):
            old = visit.old(source)
            places = {axis + len(shape) - len(old): axis for axis in visit.changed(source)}
            if axes := {place: axis for place, axis in places.items() if place >= 0 and shape[place] == old[axis] != 1}:
                steps.append(repeat(visit, index, source, axes) or _look_up(visit, index, source, axes))
                break
    return _fix("A constant input had the old size, and follows the new one now.", steps)


def _fix(outcome: str, steps: list[_Step | None]) -> SizeFix | None:
    def apply() -> None:
        for step in filter(None, steps):
            step()

    return SizeFix(outcome, apply) if any(steps) else None


def repeat(visit: Visit, index: int, source: int, axes: Mapping[int, int]) -> _Step | None:
    """For a constant that is the same all along the keys of `axes`. Each follows its axis of input `source`."""
    site, build, values = visit.site, visit.site.build, visit.frozen(index)
    if values is None or max(axes) >= values.ndim:
        return None
    small = values[tuple(slice(1 if axis in axes else None) for axis in range(values.ndim))]
    if (values != small).any():
        return None
    new = visit.new(source)
    visit.assume(index, tuple(new[axes[axis]] if axis in axes else size for axis, size in enumerate(values.shape)))

    def step() -> None:
        sizes = build.op("Concat", build.op("Shape", site.input(source)), build.constant([1], np.int64), axis=0)
        repeats = build.op(
            "Gather", sizes, build.constant([axes.get(i, len(new)) for i in range(small.ndim)], np.int64)
        )
        constant = build.op("Constant", value=ir.Tensor(small.copy()))
        site.set_input(index, build.op("Expand" if site.opset >= 8 else "Tile", constant, repeats))

    return step


def _look_up(visit: Visit, index: int, source: int, axes: Mapping[int, int]) -> _Step | None:
    """For the rows of a table at consecutive constant positions, as a position embedding is exported."""
    site, value = visit.site, visit.site.input(index)
    gather = None if value is None else value.producer()
    if gather is None or not is_op(gather, "Gather") or gather.attributes.get_int("axis") or not gather.inputs[1]:
        return None
    if (ids := fold(gather.inputs[1], site.opset)) is None or max(axes) >= ids.ndim:
        return None
    place, first = ids.ndim - 1, int(ids.flat[0])
    is_whole = all(axis in axes or size == 1 for axis, size in enumerate(ids.shape))
    if place not in axes or not is_whole or (ids != first + np.arange(ids.shape[-1])).any():
        return None
    old = visit.old(index)
    visit.assume(index, (*[1] * place, visit.new(source)[axes[place]], *old[ids.ndim :]))
    table = gather.inputs[0]

    def step() -> None:
        build = site.build
        positions = build.op(
            "Add", visit.positions(source, axes[place], place, place + 1), build.constant(first, np.int64)
        )
        site.set_input(index, build.op("Gather", table, positions))

    return step


RULES: dict[str, Rule] = {
    **dict.fromkeys(("LSTM", "GRU", "RNN"), _recurrent),
    "Concat": _concat,
    **dict.fromkeys(("Add", "Sub", "Mul", "Div", "And", "Or", "Where"), _elementwise),
}
