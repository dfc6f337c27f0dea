"""The type of a tensor, written beside its line in the room that there is."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from onnxlab.draw.labels import printable, text_width
from onnxlab.draw.layout import Slot
from onnxlab.draw.numbers import brief_shape
from onnxlab.graph.elements import Shape, shape_text

Types = Callable[[str], tuple[str, Shape | None] | None]
"""The dtype and the shape of a tensor, by its name."""

_MOST_TOLD = 6


class Tag(NamedTuple):
    text: str
    x: float
    y: float
    """Of the middle of the text."""
    tip: str
    """All that the text has no room for."""


def short_dtype(dtype: str) -> str:
    if "(" in dtype:
        container, _, inner = dtype.partition("(")
        return f"{container[:3]}({short_dtype(inner[:-1])})"
    for long, short in (("uint", "u"), ("int", "i"), ("float", "f"), ("string", "str"), ("complex", "c")):
        dtype = dtype.replace(long, short)
    return dtype[:4].rstrip("_e") if dtype != "bool" else dtype


def tag_of(slot: Slot, tensors: Sequence[str], types: Types) -> Tag | None:
    known = [(name, *found) for name in tensors[:_MOST_TOLD] if (found := types(name)) is not None]
    if not known:
        return None
    _, dtype, shape = known[0]
    more = f" +{len(tensors) - 1}" if len(tensors) > 1 else ""
    sizes = [] if shape is None else [brief_shape(shape, letters) for letters in (12, 5, 1)]
    texts = [f"{short_dtype(dtype)} {text}{more}" for text in sizes] + [short_dtype(dtype) + more, *sizes[-1:]]
    if "(" in dtype:  # Its shape alone would pass for a tensor's.
        texts[len(sizes) + 1 :] = [dtype[:3]]
    elif sizes:  # A shape says more than a dtype, which the box's colour or badge tells as well.
        texts[-2:] = texts[-1], texts[-2]
    tip = "\n".join(f"{name}: {dtype}{shape_text(shape)}" for name, dtype, shape in known)
    fitting = (printable(text) for text in texts if text_width(text, "tag") <= slot.room)
    return next((Tag(text, round(slot.x, 1), round(slot.y, 1), tip) for text in fitting), None)
