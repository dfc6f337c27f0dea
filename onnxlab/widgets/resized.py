"""What a change of a Resize's mode does to its result."""

import ipywidgets as w

from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.draw.markup import aside, line, page, tag
from onnxlab.draw.numbers import error_text
from onnxlab.errors import OnnxLabError
from onnxlab.model import Model
from onnxlab.runtime.inputs import Sample
from onnxlab.transforms.resizes import RESIZE_OPS
from onnxlab.widgets.controls import picture


def resized(before: Model, after: Model, sample: Sample | None) -> list[w.Widget | str]:
    """For the first Resize that changed, whose input is the same in both."""
    from onnxlab.draw.images import side_by_side

    (node,) = after.select(op=RESIZE_OPS) & next(change.node for change in after.changes if change.applied)
    names = [tensor.name for tensor in node.outputs if tensor is not None]
    try:
        (old,), (new,) = (model.run(sample, outputs=names).values() for model in (before, after))
    except OnnxLabError as error:
        return [page(aside(f"There is no picture of {node.name}. {error}"))]
    distance = line(
        tag("b", "The values changed. "),
        f"The result of {node.name} differs by {error_text(relative_error(old, new))}.",
    )
    return [page(distance), picture(side_by_side(old, new))]
