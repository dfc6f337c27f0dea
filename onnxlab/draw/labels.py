"""What is written on a box, and the size that follows from it."""

import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

from onnxlab.draw.outline import Item

Style = Literal["title", "detail", "badge", "flag", "tag"]
FONT_SIZES: dict[Style, float] = {"title": 12, "detail": 10.5, "badge": 10.5, "flag": 10.5, "tag": 9.5}
HEADER = 24
"""The height of an open group's title."""
CARD = 46
"""The height of a closed group. A stack's other cards show below that."""
MARGIN = 9

_TOGGLE = 16  # Room for the sign that opens and closes a group.
_BADGE, _GROUP_BADGE = 34, 52  # The same for every colouring, so that a change of colouring moves nothing.
_LONGEST = 30


class Label(NamedTuple):
    text: str
    x: float
    """From the box's left edge to the start of the text, the end of a badge, or the middle of a flag."""
    y: float
    """From the box's top to the middle of the text."""
    style: Style


@lru_cache(4096)
def text_width(text: str, style: Style) -> float:
    """An upper estimate for common sans-serif fonts."""
    return FONT_SIZES[style] * (1.06 if style in ("title", "flag") else 1) * sum(map(_advance, text))


def _advance(char: str) -> float:
    if char in "mwMW@%…" or unicodedata.east_asian_width(char) in "WF":
        return 0.98
    return 0.36 if char in "fijlrtI .,:;'!|/()[]-·" else 0.74 if char.isupper() else 0.61


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def shortened(text: str) -> str:
    return printable(text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2 - 1]}…{text[-_LONGEST // 2 :]}")


def size_of(item: Item) -> tuple[float, float]:
    """Of a node, an end or a closed group."""
    right = max(label.x + text_width(label.text, label.style) for label in labels_of(item))
    if item.kind == "group":
        return round(right + _GROUP_BADGE + MARGIN), CARD + 8 * item.is_stack
    if item.kind in ("input", "output"):
        return round(right + MARGIN + 3), 36
    return round(right + MARGIN + _BADGE * (item.kind != "port")), 18 if item.kind == "cast" else 26


def labels_of(item: Item, *, is_open: bool = False) -> list[Label]:
    title, detail = shortened(item.title), shortened(item.detail)
    if item.kind == "cast":
        return [Label(title, MARGIN, 9, "detail")]
    if item.kind == "group":
        heading = [Label("−" if is_open else "+", MARGIN, 13, "title"), Label(title, MARGIN + _TOGGLE, 13, "title")]
        return heading + ([Label(detail, MARGIN + _TOGGLE, 28, "detail")] if not is_open else [])
    if item.kind in ("input", "output"):
        return [Label(title, MARGIN + 3, 11, "title"), Label(detail, MARGIN + 3, 25, "detail")]
    beside = Label(detail, round(MARGIN + text_width(title, "title") + 5), 13, "detail")
    return [Label(title, MARGIN, 13, "title")] + ([beside] if detail else [])


def badge(item: Item, text: str, width: float, y: float) -> Label:
    """At the right edge, cut to the room that every box keeps for it."""
    room, text = (_GROUP_BADGE if item.kind == "group" else _BADGE) + 1, printable(text[:20])
    while text_width(text, "badge") > room:
        text = text.removesuffix("…")[:-1] + "…"
    return Label(text, width - MARGIN + 2, y, "badge")
