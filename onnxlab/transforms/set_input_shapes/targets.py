"""Nodes that are told the shape of their result: Reshape, Resize, Expand, and a Squeeze without axes."""

import numpy as np
import onnx_ir as ir

from onnxlab.infer import facts
from onnxlab.transforms.resizes import SIZES
from onnxlab.transforms.set_input_shapes.reshapes import new_target
from onnxlab.transforms.set_input_shapes.visit import Rule, SizeFix, Visit

_FROZEN = "Had the old size written into it."


def _reshape(visit: Visit) -> SizeFix | None:
    site = visit.site
    if (found := _targets(visit, 1)) is None:
        return None
    was, given = found
    target = new_target(site, was, given, visit.old(0), visit.new(0), visit.old_sizes, is_open=visit.is_open)
    return None if target == given else _retarget(visit, target)


def _resize(visit: Visit) -> SizeFix | None:
    """An axis that was not resized, such as the batch, is to stay so."""
    site, old, new = visit.site, visit.old(0), visit.new(0)
    if (found := _targets(visit, SIZES)) is None:
        return None
    given, axes = found[1], [axis % len(old) for axis in site.get("axes", range(len(old)))]
    sizes = [
        now if size == old[axis] and isinstance(now := new[axis], int) else size
        for axis, size in zip(axes, given, strict=True)
    ]
    if sizes == given:
        return None
    _assume(visit, SIZES, sizes)
    order = [axis if sizes[i] != given[i] else len(old) + i for i, axis in enumerate(axes)]

    def apply() -> None:
        build = site.build
        choices = build.op("Concat", build.op("Shape", site.input(0)), site.input(SIZES), axis=0)
        site.set_input(SIZES, build.op("Gather", choices, build.constant(order, np.int64)))

    passed = [axis for axis in order if axis < len(old)]
    return SizeFix(f"{_FROZEN} It takes the size of axes {passed} from its input now.", apply)


def _expand(visit: Visit) -> SizeFix | None:
    """A size of 1 in its shape passes the input's on."""
    old = visit.old(0)
    if (found := _targets(visit, 1)) is None or found[0] != found[1]:
        return None
    given, changed = found[1], {axis - len(old): old[axis] for axis in visit.changed(0)}
    target = [1 if changed.get(i - len(given)) == size else size for i, size in enumerate(given)]
    return None if target == given else _retarget(visit, target)


def _squeeze(visit: Visit) -> None:
    if visit.site.input(1) is None and "axes" not in visit.site.node.attributes:
        for axis in (axis for axis in visit.changed(0) if 1 in (visit.old(0)[axis], visit.new(0)[axis])):
            visit.site.refuse(f"removes every axis of size 1, and the size of axis {axis} changes.")


def _targets(visit: Visit, index: int) -> tuple[list[int], list[int]] | None:
    """The values of an input with the old shapes and with the new, if they are known and the first input changes."""
    if not visit.changed(0) or index >= len(visit.read) or (fact := visit.read[index]) is None:
        return None
    tensors = visit.site.fact(visit.site.input(index)).const_value, fact.const_value
    was, now = (visit.frozen(index) if tensor is None else tensor.numpy() for tensor in tensors)
    return None if was is None or now is None or not was.size else (was.tolist(), now.tolist())


def _retarget(visit: Visit, target: list[int]) -> SizeFix:
    site = visit.site
    _assume(visit, 1, target)
    return SizeFix(
        f"{_FROZEN} Its shape is {target} now.", lambda: site.set_input(1, site.build.constant(target, np.int64))
    )


def _assume(visit: Visit, index: int, values: list[int]) -> None:
    name = f"{visit.site.node.name} (fixed target)"
    visit.read[index] = facts.of_constant(name, ir.Tensor(np.array(values, np.int64)))


RULES: dict[str, Rule] = {"Reshape": _reshape, "Resize": _resize, "Expand": _expand, "Squeeze": _squeeze}
