"""Lay out what is open of an outline: each group by itself, and then as one box of the group around it."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from onnxlab.draw.columns import place
from onnxlab.draw.labels import HEADER, labels_of, size_of, text_width
from onnxlab.draw.outline import Item, Outline
from onnxlab.draw.rows import Link, Rows, Vertex, arrange

Point = tuple[float, float]
Edge = tuple[Item, Item]
Rectangle = tuple[float, float, float, float]

_PADDING = 12
_ROW_GAP = 20
_SCREEN = (1000, 720)
_MOST_TRIALS = 24


@dataclass
class Layout:
    width: float
    height: float
    boxes: dict[Item, Rectangle]
    """Outer ones first."""
    lines: dict[Edge, list[Point]]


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


def lay_out(outline: Outline, opened: Collection[str]) -> Layout:
    return _Nest(outline, opened).layout()


def first_view(outline: Outline, needed: Collection[str] = ()) -> set[str]:
    """The groups to open, besides `needed`, so that the picture fills about a screen: the largest first."""
    opened, refused = {outline.root.id, *needed}, set[str]()
    for _ in range(_MOST_TRIALS):
        shown = [child for id_ in opened for child in outline.items[id_].children]
        closed = [item for item in shown if item.children and item.id not in opened | refused]
        if not closed:
            break
        size = max(len(group.nodes) for group in closed)
        groups = {group.id for group in closed if len(group.nodes) >= 0.9 * size}  # Repeated blocks open together.
        trial = lay_out(outline, opened | groups)
        is_wrapper = size >= 0.8 * len(outline.root.nodes) and len(shown) < 12
        room = 1.6 if len(shown) < 8 else 1  # A handful of boxes says too little, so it is worth some scrolling.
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
        self._shown: dict[str, Item] = {}
        self._find_shown(outline.root, None)
        edges = dict.fromkeys((self._shown[a], self._shown[b]) for a, b in outline.edges)
        # For each group, the edges that run in it, with the children that they leave and reach; `None` is outside.
        self._traffic: dict[Item, list[tuple[Edge, Item | None, Item | None]]] = defaultdict(list)
        self._routes = {edge: self._route(edge) for edge in edges if edge[0] is not edge[1]}
        self._levels: dict[Item, _Level] = {}

    def _find_shown(self, item: Item, closed: Item | None) -> None:
        closed = closed or (None if item.id in self._opened else item)
        self._shown[item.id] = closed or item
        for child in item.children:
            self._find_shown(child, closed)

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
        for group, level in reversed(self._levels.items()):
            x, y = boxes[group][:2]
            boxes |= {item: (x + v.x - v.width / 2, y + v.y, v.width, v.height) for item, v in level.vertices.items()}
        lines = {
            edge: _corners([(boxes[g][0] + x, boxes[g][1] + y) for g in route for x, y in self._levels[g].pieces[edge]])
            for edge, route in self._routes.items()
        }
        del boxes[self._root]
        return Layout(top.width, top.height, boxes, lines)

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
        level.width = math.ceil(left + content + _PADDING)
        bands: list[Point] = []
        for row in rows:
            height = max((vertex.height for vertex in row), default=0)
            top = bands[-1][1] + _gap(row, is_border=row is rows[1] or row is rows[-1]) if bands else 0
            for vertex in row:
                vertex.x += left
                vertex.y = top + ((height - vertex.height) / 2 if height <= 2 * HEADER and vertex.width else 0)
            bands.append((top, top + height) if bands or group is self._root else (0, HEADER - 6))
        level.height = bands[-1][1]
        return bands


def _gap(row: list[Vertex], *, is_border: bool) -> float:
    """The room above a row. Lines that go far sideways get more, or they would lie flat on each other."""
    links = (link for vertex in row for link in vertex.ups)
    shifts = (abs(k.source.x + k.source_dx - k.target.x - k.target_dx) for k in links)
    return (_PADDING if is_border else _ROW_GAP) + min(28, max(shifts, default=0) // 40 * 4)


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
