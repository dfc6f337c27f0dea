"""A picture of a graph as plain data, which the widget, matplotlib and SVG each paint as it is."""

from collections.abc import Collection
from dataclasses import dataclass

from onnxlab.draw.labels import Label, badge, labels_of, text_width
from onnxlab.draw.layout import Point, Rectangle, first_view, lay_out
from onnxlab.draw.outline import Item, Outline
from onnxlab.draw.overlays import Overlay, Tone, dtype_overlay
from onnxlab.graph.network import Network

LINE = "#8793a1"
"""This, and the two below, can be seen on white and on black."""
CAPTION = "#6e7b8a"
ALARM = "#d6301f"

_END = Tone("", "#4a5563", "#ffffff")
_FRAME = Tone("", f"{LINE}0a", CAPTION)
_FLAG = Tone("", ALARM, "#ffffff")
_RADII = {"input": 13, "output": 13, "cast": 9, "open": 8, "flag": 7}
_MOST_OPENED = 3


@dataclass(frozen=True)
class Box:
    id: str
    kind: str
    """`input`, `output`, `node`, `cast`, a group that is `open` or `closed`, or the `flag` on the box of that id."""
    name: str
    x: float
    y: float
    width: float
    height: float
    radius: float
    fill: str
    ink: str
    flagged: bool
    labels: list[Label]


@dataclass(frozen=True)
class Line:
    source: str
    target: str
    points: list[Point]
    """From one to the next it is a curve that starts and ends upright. The arrow is at the last."""


@dataclass(frozen=True)
class Scene:
    width: float
    height: float
    boxes: list[Box]
    """In the order of painting."""
    lines: list[Line]
    title: str
    legend: list[Tone]


def build_scene(outline: Outline, opened: Collection[str], overlay: Overlay) -> Scene:
    layout = lay_out(outline, opened)
    boxes, flags, used = [], [], set()
    for item, rectangle in layout.boxes.items():
        if item.id in opened:
            boxes.append(_box(item, "open", rectangle, _FRAME, labels_of(item, is_open=True)))
            continue
        tone, text = overlay.paint(item.nodes) if item.nodes else (_END, "")
        used.add(tone)
        words = list(dict.fromkeys(overlay.flags[name] for name in item.nodes if name in overlay.flags))
        labels = labels_of(item) + [badge(text, *rectangle[2:])] * bool(text)
        boxes.append(_box(item, "closed" if item.children else item.kind, rectangle, tone, labels, flagged=bool(words)))
        if words:
            flags.append(_flag(item, words[0] if len(words) == 1 else f"{len(words)} kinds", rectangle))
    lines = []
    for (a, b), points in layout.lines.items():
        goes_up = outline.flow.has_edge(b.id, a.id)
        lines += [Line(a.id, b.id, points)] * (not goes_up or outline.flow.has_edge(a.id, b.id))
        lines += [Line(b.id, a.id, points[::-1])] * goes_up
    legend = [tone for tone in overlay.tones if tone in used]
    return Scene(layout.width, layout.height, boxes + flags, lines, overlay.title, legend)


def first_scene(network: Network, overlay: Overlay | None = None) -> Scene:
    """About a screenful or, if the overlay flags nodes, opened as far as the first few of them."""
    overlay = overlay or dtype_overlay(network)
    outline = Outline(network, pinned={*overlay.flags, *overlay.notable})
    opened = outline.groups_around([*overlay.flags, *overlay.notable][:_MOST_OPENED])
    return build_scene(outline, first_view(outline, opened), overlay)


def _box(item: Item, kind: str, rectangle: Rectangle, tone: Tone, labels: list[Label], *, flagged: bool = False) -> Box:
    x, y, width, height = (round(number, 1) for number in rectangle)
    return Box(item.id, kind, item.name, x, y, width, height, _RADII.get(kind, 5), tone.fill, tone.ink, flagged, labels)


def _flag(item: Item, word: str, rectangle: Rectangle) -> Box:
    width = round(text_width(word, "flag")) + 10
    corner = rectangle[0] + rectangle[2] + 8 - width, rectangle[1] - 10
    return _box(item, "flag", (*corner, width, 14), _FLAG, [Label(word, width / 2, 7, "flag")])
