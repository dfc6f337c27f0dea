"""A picture of a graph as plain data, which the widget, matplotlib and SVG each paint as it is."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from onnxlab.draw.grouping import outline_of
from onnxlab.draw.labels import CARD, MARGIN, Label, badge, labels_of, text_width
from onnxlab.draw.layout import Edge, Layout, Point, Rectangle, first_view, lay_out
from onnxlab.draw.outline import Item, Outline
from onnxlab.draw.overlays import Overlay, Tone, dtype_overlay
from onnxlab.draw.tags import Tag, Types, tag_of
from onnxlab.graph.network import Network

LINE = "#8793a1"
"""This, and the colours below, can be seen on white and on black."""
CAPTION = "#6e7b8a"
ALARM = "#d6301f"
STROKES = {"plain": (LINE, 1.2), "skip": ("#9a6fd0", 2), "fault": (ALARM, 3)}
"""The colour and the width of each kind of line."""
FAULT_PATH = "path of the fault"

_END = Tone("", "#3d4856", "#ffffff")
_FRAME = Tone("", "#6f93c009", CAPTION)
_FLAG = Tone("", ALARM, "#ffffff")
_RADII = {"input": 13, "output": 13, "port": 13, "cast": 9, "open": 9, "closed": 7, "flag": 7}
_JOINS = ("Add", "Sum", "Concat")
_MOST_OPENED = 3
_MOST_COUNTED = 500


class Patch(NamedTuple):
    """A rounded rectangle, placed from its box's top left corner."""

    x: float
    y: float
    width: float
    height: float
    radius: float
    fill: str
    edge: str


@dataclass(frozen=True)
class Box:
    id: str
    kind: str
    """That of its item; for a group, `open` or `closed`; or the `flag` on the box of that id."""
    name: str
    parent: str
    x: float
    y: float
    width: float
    height: float
    face: Patch
    behind: list[Patch]
    """The other cards of a stack."""
    shares: list[Patch]
    """A bar on a closed group, which tells how many of its nodes have each colour."""
    ink: str
    flagged: bool
    labels: list[Label]


@dataclass(frozen=True)
class Line:
    source: str
    target: str
    points: list[Point]
    """From one to the next it is a curve that starts and ends upright. The arrow is at the last."""
    kind: Literal["plain", "skip", "fault"] = "plain"


@dataclass(frozen=True)
class Scene:
    width: float
    height: float
    boxes: list[Box]
    """In the order of painting."""
    lines: list[Line]
    tags: list[Tag]
    title: str
    legend: list[Tone]

    def plain(self) -> dict[str, Any]:
        """For JSON. `dataclasses.asdict` takes longer than the layout."""
        return {**vars(self), "boxes": [*map(vars, self.boxes)], "lines": [*map(vars, self.lines)]}


def build_scene(outline: Outline, opened: Collection[str], overlay: Overlay, types: Types | None = None) -> Scene:
    """Lines get their tags if there are `types`."""
    layout, painter = lay_out(outline, opened), _Painter(outline.network, overlay)
    boxes = [painter.box(item, rectangle, is_open=item.id in opened) for item, rectangle in layout.boxes.items()]
    lines, skips, faults = [], _skips(layout), _faults(layout, outline, overlay.paths)
    leaving: dict[Item, dict[str, None]] = {}
    for (a, b), points in layout.lines.items():
        ways = {wire.is_turned for wire in layout.wires[a, b]}
        lines += (
            [Line(a.id, b.id, points, "fault" if (a, b) in faults else "skip" if (a, b) in skips else "plain")]
            if False in ways
            else []
        )
        lines += [Line(b.id, a.id, points[::-1])] if True in ways else []
        carried = (tensor for wire in layout.wires[a, b] if not wire.is_turned for tensor in wire.tensors)
        leaving.setdefault(a, {}).update(dict.fromkeys(carried))
    # Lines of one tensor lie on each other, and the last one shows.
    lines.sort(key=lambda line: list(STROKES).index(line.kind))
    tags = [types and tag_of(slot, list(leaving.get(item, ())), types) for item, slot in layout.slots.items()]
    legend = [tone for tone in overlay.tones if tone in painter.used]
    return Scene(
        layout.width, layout.height, boxes + painter.flags, lines, [*filter(None, tags)], overlay.title, legend
    )


def first_scene(network: Network, overlay: Overlay | None = None, types: Types | None = None) -> Scene:
    """About a screenful or, if the overlay singles nodes out, opened as far as the first few of them."""
    overlay = overlay or dtype_overlay(network)
    outline = outline_of(network, pinned={*overlay.flags, *overlay.notable})
    opened = outline.groups_around([*overlay.flags, *overlay.notable][:_MOST_OPENED])
    return build_scene(outline, first_view(outline, opened), overlay, types)


def _faults(layout: Layout, outline: Outline, paths: Sequence[Sequence[str]]) -> set[Edge]:
    if not paths:
        return set()
    steps = {step for path in paths for step in pairwise(outline.leaves_of(path))}
    ends = set(outline.leaves_of(path[-1] for path in paths if path))
    return {
        edge
        for edge, wires in layout.wires.items()
        if any((w.source, w.reader) in steps or (w.source in ends and w.reader.kind == "output") for w in wires)
    }


def _skips(layout: Layout) -> set[Edge]:
    """The lines that join a longer way from the same source: the residual paths, and those across a U-Net."""
    bits = {item: 1 << index for index, item in enumerate(layout.boxes)}
    above: dict[Item, int] = defaultdict(int)
    further: dict[Item, int] = defaultdict(int)
    for a, b in sorted(layout.lines, key=lambda edge: layout.boxes[edge[1]][1]):
        further[b] |= above[a]
        above[b] |= above[a] | bits[a]
    joins = [
        (edge, wire.source) for edge, wires in layout.wires.items() for wire in wires if wire.reader.title in _JOINS
    ]
    uses = Counter(source for _, source in joins)  # A mask is added in every layer, and skips none.
    return {(a, b) for (a, b), source in joins if further[b] & bits[a] and uses[source] <= 2}


class _Painter:
    def __init__(self, network: Network, overlay: Overlay) -> None:
        self._overlay, self._dtypes, self._network = overlay, dtype_overlay(network), network
        self.used: set[Tone] = set()
        self.flags: list[Box] = []

    def box(self, item: Item, rectangle: Rectangle, *, is_open: bool) -> Box:
        if is_open or item.kind == "port":
            return _box(item, "open" if is_open else "port", rectangle, _FRAME, labels_of(item, is_open=is_open))
        if not item.nodes:
            return _box(item, item.kind, rectangle, _END, labels_of(item))
        width, height = rectangle[2:]
        tone, text = self._overlay.paint(item.nodes)
        self.used.add(tone)
        words = [self._overlay.flags[name] for name in filter(self._overlay.flags.__contains__, item.nodes)]
        if words:
            self.flags.append(_flag(item, words[0] if len({*words}) == 1 else f"{len({*words})} kinds", rectangle))
        if not item.children:
            labels = labels_of(item) + ([badge(item, text, width, height / 2)] if text else [])
            return _box(item, item.kind, rectangle, tone, labels, flagged=bool(words))
        dtypes = text if self._overlay.tells_dtype else self._dtypes.paint(item.nodes)[1]
        badges = [badge(item, dtypes, width, 13)] + ([badge(item, text, width, 28)] if text not in ("", dtypes) else [])
        shares = self._shares(item, width)
        return _box(item, "closed", rectangle, tone, labels_of(item) + badges, shares, flagged=bool(words))

    def _shares(self, group: Item, width: float) -> list[Patch]:
        sample = group.nodes[:: len(group.nodes) // _MOST_COUNTED + 1]
        tally = Counter(
            self._overlay.paint([name])[0] for name in sample if self._network.nodes[name]["role"] == "data"
        )
        self.used.update(tally)
        x, patches = float(MARGIN), []
        for tone in (tone for tone in self._overlay.tones if tone in tally):
            length = (width - 2 * MARGIN) * tally[tone] / tally.total()
            patches.append(Patch(round(x, 1), CARD - 8, round(max(1, length - 1), 1), 3.5, 1, tone.edge, "none"))
            x += length
        return patches


def _box(
    item: Item,
    kind: str,
    rectangle: Rectangle,
    tone: Tone,
    labels: list[Label],
    shares: Collection[Patch] = (),
    *,
    flagged: bool = False,
) -> Box:
    x, y, width, height = (round(number, 1) for number in rectangle)
    edge = ALARM if flagged else f"{LINE}88" if tone is _FRAME else "#ffffff" if tone is _FLAG else tone.edge
    face = Patch(0, 0, width, CARD if kind == "closed" else height, _RADII.get(kind, 5), tone.fill, edge)
    cards = (2, 1) if kind == "closed" and item.is_stack else ()
    behind = [Patch(5 * n, 4 * n, width - 10 * n, CARD, face.radius, tone.fill, tone.edge) for n in cards]
    parent = "" if item.parent is None else item.parent.id
    return Box(
        item.id, kind, item.name, parent, x, y, width, height, face, behind, [*shares], tone.ink, flagged, labels
    )


def _flag(item: Item, word: str, rectangle: Rectangle) -> Box:
    width = round(text_width(word, "flag")) + 10
    corner = rectangle[0] + rectangle[2] + 8 - width, rectangle[1] - 10
    return _box(item, "flag", (*corner, width, 14), _FLAG, [Label(word, width / 2, 7, "flag")])
