"""Find the nodes into which an exporter wrote an input's size, by inferring the model with old shapes and with new."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from onnxlab.graph.elements import Shape
from onnxlab.graph.names import Namer
from onnxlab.graph.walk import is_op, name_of
from onnxlab.infer import facts
from onnxlab.infer.analysis import Inputs
from onnxlab.infer.folding import fold
from onnxlab.infer.schemas import opset_of
from onnxlab.transforms.changes import Change
from onnxlab.transforms.reshapes import new_target
from onnxlab.transforms.resizes import SIZES
from onnxlab.transforms.site import Site

_WATCHED = ("Reshape", "Resize", "Squeeze", "Slice")
_Dim = int | str | None


class Mender:
    """Changes the constants that the second inference reads as it goes, and the model's once that has succeeded."""

    def __init__(self, model: ir.Model, dims: Sequence[tuple[_Dim, _Dim]]) -> None:
        """`dims` pairs each dimension of the inputs with its new value."""
        self._opset, self._fresh = opset_of(model.opset_imports), Namer.of(model)
        changed = [(was, now) for was, now in dims if isinstance(was, int) and was >= 0 and was != now]
        self._old_sizes = {was for was, _ in changed}
        self._is_open = not all(isinstance(now, int) for _, now in changed)
        self._visits: dict[ir.Node, list[Inputs]] = defaultdict(list)
        self._mends: dict[ir.Node, tuple[Site, list[int] | None]] = {}

    def remember(self, node: ir.Node, read: Inputs) -> None:
        if is_op(node, *_WATCHED):
            self._visits[node].append(list(read))

    def see(self, node: ir.Node, read: Inputs) -> None:
        if not self._visits.get(node) or not read or read[0] is None:
            return
        pairs = zip(node.inputs, self._visits[node].pop(0), strict=True)
        known = {name_of(value): fact for value, fact in pairs if value is not None and fact is not None}
        site = Site(node, self._opset, known, self._fresh, "Mend it with model.edit.")
        old, new, mend = site.shape(site.input(0)), facts.shape_of(read[0]), None
        if old is not None and new is not None and len(old) == len(new) and old != new:
            if is_op(node, "Squeeze", "Slice"):
                (_require_axes if is_op(node, "Squeeze") else _require_open_end)(site, old, new)
            else:
                mend = self._mend(site, read, old, new)
        if self._mends.setdefault(node, (site, mend))[1] != mend:
            site.refuse("has an old size written into it, and the calls of its function need different new ones.")

    def _mend(self, site: Site, read: Inputs, old: Shape, new: Shape) -> list[int] | None:
        """For a Reshape its new target, and for a Resize a mark on each axis that it is to pass on."""
        index = 1 if is_op(site.node, "Reshape") else SIZES
        was, fact = site.fact(site.input(index)).const_value, [*read, *[None] * SIZES][index]
        if was is None or fact is None or fact.const_value is None or not was.size:
            return None
        given = fact.const_value.numpy().tolist()
        if is_op(site.node, "Reshape"):
            frozen = [size > 0 and size == first for size, first in zip(given, was.numpy().tolist(), strict=True)]
            mend = tried = new_target(site, given, frozen, old, new, self._old_sizes, is_open=self._is_open)
        else:
            # An axis that was not resized, such as the batch, is to stay so.
            sizes = [
                (old[axis], new[axis], size)
                for axis, size in zip(site.get("axes", range(len(old))), given, strict=True)
            ]
            tried = [now if size == before and isinstance(now, int) else size for before, now, size in sizes]
            mend = [int(size != other) for size, other in zip(given, tried, strict=True)]
        read[index] = facts.of_constant(f"{fact.name} (mended)", ir.Tensor(np.array(tried, np.int64)))
        return None if tried == given else mend

    def apply(self) -> list[Change]:
        records = []
        for site, mend in ((site, mend) for site, mend in self._mends.values() if mend is not None):
            build = site.build
            if is_op(site.node, "Reshape"):
                site.set_input(1, build.constant(mend, np.int64))
                outcome = f"Its shape is {mend} now."
            else:
                rank, axes = site.rank(), site.get("axes", range(len(mend)))
                order = [axis % rank if mend[i] else rank + i for i, axis in enumerate(axes)]
                choices = build.op("Concat", build.op("Shape", site.input(0)), site.input(SIZES), axis=0)
                site.set_input(SIZES, build.op("Gather", choices, build.constant(order, np.int64)))
                outcome = "It reads that from its input now."
            records.append(Change(name_of(site.node), True, f"Had the old size written into it. {outcome}"))
        return records


def _require_axes(site: Site, old: Shape, new: Shape) -> None:
    if site.input(1) is None and "axes" not in site.node.attributes:
        for axis in (axis for axis, sizes in enumerate(zip(old, new, strict=True)) if sizes.count(1) == 1):
            site.refuse(f"removes every axis of size 1, and the size of axis {axis} changes.")


def _require_open_end(site: Site, old: Shape, new: Shape) -> None:
    """A Slice up to exactly the old size may mean the whole axis, or that many."""
    starts, ends, axes = (
        site.get(name) if (tensor := site.fact(site.input(index)).const_value) is None else tensor.numpy().tolist()
        for index, name in enumerate(("starts", "ends", "axes"), 1)
    )
    is_written = (given := site.input(2)) is None or fold(given, site.opset) is not None
    for start, end, axis in zip(starts or (), ends or (), axes or range(len(old)), strict=False) if is_written else ():
        if start == 0 and end == old[axis] != new[axis] and not (isinstance(now := new[axis], int) and now < end):
            site.refuse(f"ends at {end}, the old size of axis {axis}, and would drop the rest of the new one.")
