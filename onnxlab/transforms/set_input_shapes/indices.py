"""Nodes with constant indices into an axis whose size changes. They go on running, and take the wrong positions."""

from functools import reduce

import numpy as np

from onnxlab.formats.arrays import Array
from onnxlab.graph.walk import is_op
from onnxlab.transforms.set_input_shapes.operands import repeat
from onnxlab.transforms.set_input_shapes.row_indices import number_samples
from onnxlab.transforms.set_input_shapes.visit import Rule, SizeFix, Visit


def _slice(visit: Visit) -> SizeFix | None:
    """A Slice up to exactly the old size may mean the rest of the axis, or that position."""
    site, old, new = visit.site, visit.old(0), visit.new(0)
    starts, ends, axes = (
        site.get(name) if (tensor := site.fact(site.input(index)).const_value) is None else tensor.numpy().tolist()
        for index, name in enumerate(("starts", "ends", "axes"), 1)
    )
    if not visit.changed(0) or (site.input(2) is not None and visit.frozen(2) is None):
        return None
    fix = None
    for start, end, axis in zip(starts or (), ends or (), axes or range(len(old)), strict=False):
        if end == old[axis] != new[axis] and not (isinstance(now := new[axis], int) and start < now < end):
            site.refuse(f"ends at {end}, the old size of axis {axis}, and would drop the rest of the new one.")
        if axis % len(old) in visit.changed(0) and start >= 0 and 0 < end < int(old[axis] or 0):
            fix = SizeFix(f"Slice keeps its fixed range from {start} to {end} on axis {axis}, whose size changes.")
    return fix


def _elements(visit: Visit) -> SizeFix | None:
    """On every axis but its own, the indices of these operators reach as far into the data as they are long."""
    site, old, reach = visit.site, visit.old(0), visit.old(1)
    others = (axis for axis in visit.changed(0) if len(reach) == len(old) and axis != site.get("axis", 0) % len(old))
    short = {axis: axis for axis in others if reach[axis] == old[axis] and axis not in visit.changed(1)}
    fix = _gather(visit)
    if not short:
        return fix
    if not is_op(site.node, "GatherElements") or (step := repeat(visit, 1, 0, short)) is None:
        site.refuse(f"has indices for the old size of axis {min(short)}, and would leave out the rest of the new one.")
    return SizeFix("Its constant indices had the old size, and are repeated to the new one.", step)


def _reverse_sequence(visit: Visit) -> None:
    axis, lengths = visit.site.get("time_axis", 0), visit.frozen(1)
    if axis in visit.changed(0) and lengths is not None and (lengths == visit.old(0)[axis]).any():
        visit.site.refuse(f"has the constant length {visit.old(0)[axis]}, the old size of axis {axis}.")


def _whole_axis(visit: Visit) -> None:
    """An exporter writes a global pool, or a sort, with the size that it saw."""
    site, old = visit.site, visit.old(0)
    if is_op(site.node, "TopK"):
        count = site.get("k") if (given := visit.frozen(1)) is None else given.item()
        spans = {site.get("axis", -1) % max(1, len(old)): count}
    else:
        spans = {} if any(site.get("pads", ())) else dict(enumerate(site.get("kernel_shape", ()), 2))
    for axis in (axis for axis in visit.changed(0) if spans.get(axis) == old[axis] != 1):
        site.refuse(f"spans {old[axis]} values, the old size of axis {axis}, and may be meant to span all of it.")


def _gather(visit: Visit) -> SizeFix | None:
    site, old = visit.site, visit.old(0)
    if not old or (axis := site.get("axis", 0) % len(old)) not in visit.changed(0):
        return None
    if (table := visit.frozen(1)) is None:
        return number_samples(visit, axis)
    if is_op(site.node, "Gather") and table.ndim and _line_of(table, old[axis], axis) is not None:
        return _renewed(visit, table[..., None], [axis])
    return _kept(visit, table, axis)


def _gather_nd(visit: Visit) -> SizeFix | None:
    table, first = visit.frozen(1), visit.site.get("batch_dims", 0)
    if table is None or not table.ndim:
        return number_samples(visit, 0) if not first and 0 in visit.changed(0) else None
    axes = list(range(first, first + table.shape[-1]))
    changed = [(table[..., axis - first], axis) for axis in visit.changed(0) if axis in axes]
    if not changed:
        return None
    if is_op(visit.site.node, "GatherND") and all(_line_of(c, visit.old(0)[a], a) is not None for c, a in changed):
        return _renewed(visit, table, axes)
    return [_kept(visit, column, axis) for column, axis in changed][0]  # noqa: RUF015 Each may refuse.


def _line_of(column: Array, size: int | str | None, axis: int) -> int | None:
    """The axis along which `column` counts from 0 up to `size`. For a size of 1 that is only clear for the first."""
    if size == 1:
        return 0 if axis == 0 and column.shape[:1] == (1,) and not column.any() else None
    grids: tuple[Array, ...] = np.indices(column.shape, sparse=True)
    return next((i for i, grid in enumerate(grids) if column.shape[i] == size and (column == grid).all()), None)


def _renewed(visit: Visit, table: Array, axes: list[int]) -> SizeFix:
    """Column i of `table` has the indices into `axes[i]`. Those that count through a changed axis are made again."""
    site, build, rank = visit.site, visit.site.build, table.ndim - 1
    lines = {
        axis: _line_of(table[..., i], visit.old(0)[axis], axis) or 0
        for i, axis in enumerate(axes)
        if axis in visit.changed(0)
    }
    # What is left of the table without those columns must not vary along them.
    rest = table * [axis not in lines for axis in axes]
    small = rest[tuple(slice(1 if i in lines.values() else None) for i in range(rank))]
    if len(set(lines.values())) < len(lines) or (rest != small).any():
        site.refuse("has a table of indices that was made for the old size.")
    sizes = {place: visit.new(0)[axis] for axis, place in lines.items()}
    is_nd = is_op(site.node, "GatherND")
    visit.assume(1, tuple(sizes.get(i, size) for i, size in enumerate(table.shape[: rank + is_nd])))

    def apply() -> None:
        parts = [visit.positions(0, axis, place, rank + is_nd) for axis, place in lines.items()]
        if is_nd:
            units = (build.constant([other == axis for other in axes], np.int64) for axis in lines)
            parts = [build.op("Mul", part, unit) for part, unit in zip(parts, units, strict=True)]
        start = build.constant(small if is_nd else small[..., 0], np.int64)
        site.set_input(1, reduce(lambda a, b: build.op("Add", a, b), parts, start))

    return SizeFix(
        f"Its indices counted through the old size of axes {list(lines)}, and follow the new one now.", apply
    )


def _kept(visit: Visit, table: Array, axis: int) -> SizeFix | None:
    """An index that reaches the old end may mean the end, or that position."""
    size = visit.old(0)[axis]
    assert isinstance(size, int)
    if not table.size or table.max() < 0:
        return None
    picks = f"index {table.max()}" if table.size == 1 else f"indices up to {table.max()}"
    if table.max() == size - 1:
        visit.site.refuse(f"has the fixed {picks}, where axis {axis} ended, and the new size may need another.")
    return SizeFix(f"{visit.site.node.op_type} keeps its fixed {picks} on axis {axis}, whose size changes.")


RULES: dict[str, Rule] = {
    "Slice": _slice,
    "Gather": _gather,
    "ReverseSequence": _reverse_sequence,
    **dict.fromkeys(("AveragePool", "MaxPool", "LpPool", "TopK"), _whole_axis),
    **dict.fromkeys(("GatherElements", "ScatterElements", "Scatter"), _elements),
    **dict.fromkeys(("GatherND", "ScatterND"), _gather_nd),
}
