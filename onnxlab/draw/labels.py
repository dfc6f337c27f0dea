"""What is written on a box, and the size that follows from it."""

import unicodedata
from typing import Literal, NamedTuple

from onnxlab.draw.numbers import count
from onnxlab.draw.outline import Item

Style = Literal["title", "detail", "badge", "flag"]
FONT_SIZES: dict[Style, float] = {"title": 12, "detail": 10.5, "badge": 10.5, "flag": 10.5}
HEADER = 24
"""The height of an open group's title."""

_MARGIN = 9
_TOGGLE = 16  # Room for the sign that opens and closes a group.
_BADGE = 34  # The same for every colouring, so that a change of colouring moves nothing.
_LONGEST = 30


class Label(NamedTuple):
    text: str
    x: float
    """From the box's left edge to the start of the text, the end of a badge, or the middle of a flag."""
    y: float
    """From the box's top to the middle of the text."""
    style: Style


def text_width(text: str, style: Style) -> float:
    """An upper estimate for common sans-serif fonts."""
    return FONT_SIZES[style] * (1.06 if style in ("title", "flag") else 1) * sum(map(_advance, text))


def _advance(char: str) -> float:
    if char in "mwMW@%…" or unicodedata.east_asian_width(char) in "WF":
        return 0.98
    return 0.36 if char in "fijlrtI .,:;'!|/()[]-" else 0.74 if char.isupper() else 0.61


def _short(text: str) -> str:
    text = "".join(char if char.isprintable() else " " for char in text)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2 - 1]}…{text[-_LONGEST // 2 :]}"


def size_of(item: Item) -> tuple[float, float]:
    """Of a node, an end or a closed group."""
    right = max(label.x + text_width(label.text, label.style) for label in labels_of(item))
    if item.kind == "group":
        second_line = _MARGIN + _TOGGLE + text_width(count(len(item.nodes), "node"), "detail") + _BADGE + 22
        return round(max(right, second_line) + _MARGIN), 40
    if item.kind in ("input", "output"):
        return round(right + _MARGIN), 36
    return round(right + _MARGIN + _BADGE), 18 if item.kind == "cast" else 26


def labels_of(item: Item, *, is_open: bool = False) -> list[Label]:
    title = _short(item.title)
    if item.kind == "cast":
        return [Label(title, _MARGIN, 9, "detail")]
    if item.kind == "group":
        heading = [Label("−" if is_open else "+", _MARGIN, 13, "title"), Label(title, _MARGIN + _TOGGLE, 13, "title")]
        return heading + [Label(count(len(item.nodes), "node"), _MARGIN + _TOGGLE, 29, "detail")] * (not is_open)
    if item.kind in ("input", "output"):
        return [Label(title, _MARGIN + 3, 11, "title"), Label(_short(item.detail), _MARGIN + 3, 25, "detail")]
    detail = Label(_short(item.detail), round(_MARGIN + text_width(title, "title") + 5), 13, "detail")
    return [Label(title, _MARGIN, 13, "title")] + [detail] * bool(item.detail)


def badge(text: str, width: float, height: float) -> Label:
    return Label(text, width - _MARGIN + 2, 29 if height > 30 else height / 2, "badge")
