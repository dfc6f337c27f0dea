"""`x[arange(batch), i]`, whose first part an exporter made a constant. At batch 1 it is a 0, which suits any batch.

It becomes a GatherND, or a Gather from the flattened `x` with an offset for each row.
"""

from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array
from onnxlab.graph.walk import is_op
from onnxlab.infer.folding import fold
from onnxlab.transforms.set_input_shapes.visit import SizeFix, Visit

_ON_ALL_INPUTS = ("Add", "Mul", "Concat")
_ON_FIRST_INPUT = ("Cast", "Identity", "Unsqueeze", "Squeeze", "Reshape", "Expand", "Transpose")
_DEPTH = 6


def number_samples(visit: Visit, axis: int) -> SizeFix | None:
    """For a node whose indices into the changed `axis` are computed at run time."""
    site, build, indices = visit.site, visit.site.build, visit.site.input(1)
    if indices is None or not (old := visit.old(1)):
        return None
    terms, has_grown = list(_terms(indices, _DEPTH)), 0 in visit.changed(1)
    if has_grown and any(_made_by(term, "Range") for term in terms):
        return None
    if not any(_is_numbering(fold(term, site.opset), old[0]) for term in terms):
        return None
    if not has_grown:
        site.refuse(f"has indices into axis {axis} for the old batch only. Call simplify() first, which may be enough.")
    first = producer.inputs[0] if (producer := indices.producer()) else None
    is_nd = is_op(site.node, "GatherND") and _made_by(indices, "Concat")
    is_nd = is_nd and first is not None and fold(first, site.opset) is not None
    is_flat = is_op(site.node, "Gather") and _made_by(indices, "Add") and _made_by(site.input(0), "Flatten", "Reshape")
    if old[0] != 1 or site.dtype(indices) is not ir.DataType.INT64 or not (is_nd or is_flat):
        site.refuse(f"has a constant index into axis {axis} for each sample of the old batch.")

    def length(index: int, axis: int) -> ir.Value:
        return build.op("Gather", build.op("Shape", site.input(index)), build.constant(axis, np.int64))

    def apply() -> None:
        if is_nd:
            step = build.constant(np.arange(int(old[-1] or 0)) == 0, np.int64)
        else:
            step = build.op("Div", length(0, axis), length(1, 0))
        site.set_input(1, build.op("Add", site.input(1), build.op("Mul", visit.positions(1, 0, 0, len(old)), step)))

    return SizeFix("Its indices were for the first sample only, and follow the batch now.", apply)


def _is_numbering(values: Array | None, batch: int | str | None) -> bool:
    """Whether they count the samples, or are offsets that do."""
    return values is not None and values.shape[:1] == (batch,) == (values.size,) and not values.flat[0]


def _terms(value: ir.Value, depth: int) -> Iterator[ir.Value]:
    """What the indices are put together from."""
    node = value.producer()
    if depth and node is not None and is_op(node, *_ON_ALL_INPUTS, *_ON_FIRST_INPUT):
        for source in filter(None, node.inputs if is_op(node, *_ON_ALL_INPUTS) else node.inputs[:1]):
            yield from _terms(source, depth - 1)
    else:
        yield value


def _made_by(value: ir.Value | None, *ops: str) -> bool:
    return value is not None and (node := value.producer()) is not None and is_op(node, *ops)
