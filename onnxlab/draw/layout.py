"""Lay out what is open of an outline: each group by itself, and then as one box of the group around it."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from onnxlab.draw.columns import place
from onnxlab.draw.labels import HEADER, labels_of, size_of, text_width
from onnxlab.draw.outline import Item, Outline, Wire
from onnxlab.draw.rows import Link, Rows, Vertex, arrange

Point = tuple[float, float]
Edge = tuple[Item, Item]
Rectangle = tuple[float, float, float, float]

_PADDING = 12
_ROW_GAP = 11
_TAG_HEIGHT, _TAG_WIDTH = 13, 78
_TALL = 56
"""Boxes line up by their middles in a row up to this height, and else by their tops."""
_SCREEN = (1000, 720)
_MOST_TRIALS = 24


class Slot(NamedTuple):
    """Where a tag can stand beside the line that leaves a box, clear of all other lines and boxes."""

    x: float
    y: float
    room: float


@dataclass
class Layout:
    width: float
    height: float
    boxes: dict[Item, Rectangle]
    """Outer ones first."""
    lines: dict[Edge, list[Point]]
    wires: dict[Edge, list[Wire]]
    """Those that each line stands for."""
    slots: dict[Item, Slot]


@dataclass
class _Level:
    """The inside of one open group, from its own top left corner."""

    width: float = 0
    height: float = 0
    vertices: dict[Item, Vertex] = field(default_factory=dict)
    entries: dict[Item, Vertex] = field(default_factory=dict)
    """Where the line from a box outside comes in."""
    exits: dict[Item, Vertex] = field(default_factory=dict)
    pieces: dict[Edge, list[Point]] = field(default_factory=dict)
    slots: dict[Item, Slot] = field(default_factory=dict)


def lay_out(outline: Outline, opened: Collection[str]) -> Layout:
    return _Nest(outline, opened).layout()


def first_view(outline: Outline, needed: Collection[str] = ()) -> set[str]:
    """The groups to open, besides `needed`, so that the picture fills about a screen: the largest first."""
    opened, refused = {outline.root.id, *needed}, set[str]()
    for _ in range(_MOST_TRIALS):
        shown = [child for id_ in opened for child in outline.items[id_].children if child.nodes]
        shown = [item for item in shown if item.id not in opened and item.kind != "cast"]
        closed = [item for item in shown if item.children and item.id not in refused]
        closed = [group for group in closed if not group.is_stack or len(shown) < 3]
        if not closed:
            break
        size = max(len(group.nodes) for group in closed)
        groups = {group.id for group in closed if len(group.nodes) >= 0.9 * size}  # Equal blocks open together.
        trial = lay_out(outline, opened | groups)
        is_wrapper = size >= 0.8 * len(outline.root.nodes) and len(shown) < 12
        room = 3 if len(shown) < 4 else 1  # A few boxes say too little, so more are worth some scrolling.
        if is_wrapper or (trial.width <= room * _SCREEN[0] and trial.height <= room * _SCREEN[1]):
            opened |= groups
        elif len(shown) < 8:
            refused |= groups
        else:
            break
    return opened


class _Nest:
    def __init__(self, outline: Outline, opened: Collection[str]) -> None:
        self._root, self._opened = outline.root, {*opened, outline.root.id}
        self._covers: dict[Item | None, Item | None] = {None: None}
        self._wires: dict[Edge, list[Wire]] = defaultdict(list)
        groups = [outline.root]
        for group in groups:
            groups += [child for child in group.children if child.id in self._opened]
            for wire in outline.wires_in.get(group, ()):
                self._wires[self._cover(wire.source) or wire.source, self._cover(wire.reader) or wire.reader].append(
                    wire
                )
        # For each group, the edges that run in it, with the children that they leave and reach; `None` is outside.
        self._traffic: dict[Item, list[tuple[Edge, Item | None, Item | None]]] = defaultdict(list)
        self._routes = {edge: self._route(edge) for edge in self._wires}
        self._levels: dict[Item, _Level] = {}

    def _cover(self, item: Item) -> Item | None:
        """The outermost closed group around `item`."""
        if (group := item.parent) is not None and group not in self._covers:
            self._covers[group] = self._cover(group) or (None if group.id in self._opened else group)
        return self._covers[group]

    def _route(self, edge: Edge) -> list[Item]:
        """The groups that `edge` passes, in order."""
        up, down = ([end, *end.ancestors()] for end in edge)
        while up[-2] is down[-2]:
            del up[-1], down[-1]
        legs: list[tuple[Item, Item | None, Item | None]] = [(up[i + 1], up[i], None) for i in range(len(up) - 2)]
        legs.append((up[-1], up[-2], down[-2]))
        legs += [(down[i + 1], None, down[i]) for i in reversed(range(len(down) - 2))]
        for group, source, target in legs:
            self._traffic[group].append((edge, source, target))
        return [group for group, _, _ in legs]

    def layout(self) -> Layout:
        top = self._level(self._root)
        boxes: dict[Item, Rectangle] = {self._root: (0, 0, top.width, top.height)}
        slots: dict[Item, Slot] = {}
        for group, level in reversed(self._levels.items()):
            x, y = boxes[group][:2]
            slots |= {item: Slot(x + slot.x, y + slot.y, slot.room) for item, slot in level.slots.items()}
            boxes |= {item: (x + v.x - v.width / 2, y + v.y, v.width, v.height) for item, v in level.vertices.items()}
        lines = {
            edge: _corners([(boxes[g][0] + x, boxes[g][1] + y) for g in route for x, y in self._levels[g].pieces[edge]])
            for edge, route in self._routes.items()
        }
        del boxes[self._root]
        return Layout(top.width, top.height, boxes, lines, self._wires, slots)

    def _level(self, group: Item) -> _Level:
        level = _Level()
        inner = {child: self._level(child) for child in group.children if child.id in self._opened}
        for child in group.children:
            size = (inner[child].width, inner[child].height) if child in inner else size_of(child)
            level.vertices[child] = Vertex(*size)
        links: dict[tuple[Item, Item | None], Link] = {}
        for (net, _), source, target in self._traffic[group]:
            if (net, target) not in links:
                links[net, target] = Link(
                    level.entries.setdefault(net, Vertex()) if source is None else level.vertices[source],
                    level.exits.setdefault(net, Vertex()) if target is None else level.vertices[target],
                    inner[source].exits[net].x - inner[source].width / 2 if source in inner else 0,
                    inner[target].entries[net].x - inner[target].width / 2 if target in inner else 0,
                    net,
                )
        rows, passed = arrange(
            [*level.entries.values()], [*level.vertices.values()], [*level.exits.values()], [*links.values()]
        )
        bands = self._place(group, level, rows)
        for edge, _, target in self._traffic[group]:
            link = links[edge[0], target]
            level.pieces[edge] = _piece(link, passed[link], bands, is_last=target is edge[1])
        self._levels[group] = level
        return level

    def _place(self, group: Item, level: _Level, rows: Rows) -> list[Point]:
        """Set the positions and the level's size. Gives the top and the bottom of each row."""
        content = place(rows)
        title = labels_of(group, is_open=True)[-1]
        # Lines come in to the right of the title, so that none runs through it.
        first = min((vertex.x for vertex in rows[0]), default=content)
        left = max(_PADDING, title.x + text_width(title.text, title.style) + 6 - first)
        tagged = {
            vertex: item
            for item, vertex in level.vertices.items()
            if vertex.downs and item.id not in self._opened and item.kind != "input"
        }
        level.width = math.ceil(left + max([content + _PADDING, *(vertex.x + _TAG_WIDTH for vertex in tagged)]))
        bands: list[Point] = []
        for row in rows:
            height = max((vertex.height for vertex in row), default=0)
            top = bands[-1][1] + _gap(row) if bands else 0
            for vertex in row:
                vertex.x += left
                vertex.y = top + ((height - vertex.height) / 2 if height <= _TALL and vertex.width else 0)
            bottom = top + height
            for vertex, beside in zip_longest(row, row[1:]):
                if vertex in tagged:
                    y = top + (height if height <= _TALL else vertex.height)
                    level.slots[tagged[vertex]] = _slot(vertex, y, beside, level.width)
                    bottom = max(bottom, y + _TAG_HEIGHT)
            bands.append((top, bottom) if bands or group is self._root else (0, HEADER - 6))
        level.height = bands[-1][1]
        return bands


def _slot(vertex: Vertex, y: float, beside: Vertex | None, end: float) -> Slot:
    """Lines run upright until every tag of their row has ended, so only the next vertex can be in the way."""
    if beside is not None:
        end = beside.x - beside.width / 2 * (beside.y + beside.height > y)
    return Slot(vertex.x + 4, y + _TAG_HEIGHT / 2 + 1, end - vertex.x - 7)


def _gap(row: list[Vertex]) -> float:
    """The room above a row. Lines that go far sideways get more, or they would lie flat on each other."""
    links = (link for vertex in row for link in vertex.ups)
    shifts = (abs(k.source.x + k.source_dx - k.target.x - k.target_dx) for k in links)
    shift = max(shifts, default=0)
    return _ROW_GAP + (min(34, 6 + shift // 40 * 4) if shift > 1 else 0)


def _piece(link: Link, passed: list[Vertex], bands: list[Point], *, is_last: bool) -> list[Point]:
    """A line only slants between rows, where there is no box."""
    source, target = link.source, link.target
    x = source.x + link.source_dx
    points = [(x, source.y + source.height), (x, bands[source.row][1])]
    points += [(vertex.x, y) for vertex in passed for y in bands[vertex.row]]
    x = target.x + link.target_dx
    if is_last:
        reach = max(0, target.width / 2 - 14)
        x = min(max(points[-1][0], x - reach), x + reach)
    return [*points, (x, bands[target.row][0]), (x, target.y)]


def _corners(points: list[Point]) -> list[Point]:
    """Without the points that lie on a straight line down."""
    # Where two pieces meet they have a point each, which rounding could set apart.
    points = [(x, y) for y, x in {round(y, 1): round(x, 1) for x, y in points}.items()]
    inner = (b for a, b, c in zip(points, points[1:], points[2:], strict=False) if not a[0] == b[0] == c[0])
    return [points[0], *inner, points[-1]]
