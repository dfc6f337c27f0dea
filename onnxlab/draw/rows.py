"""Put a graph's vertices in rows, and order each row so that few links cross.

With `columns.py` this is a layered layout. The libraries that need no system program give all vertices one size and
know no nesting, and an open group beside a single node needs both.
"""

import bisect
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

_SWEEPS = 6


@dataclass(eq=False)
class Vertex:
    """A box, or without a size a point that a line passes through."""

    width: float = 0
    height: float = 0
    row: int = 0
    index: int = 0
    x: float = 0
    """Of its centre."""
    y: float = 0
    """Of its top."""
    ups: list["Link"] = field(default_factory=list, repr=False)
    downs: list["Link"] = field(default_factory=list, repr=False)


@dataclass(frozen=True, eq=False)
class Link:
    source: Vertex
    target: Vertex
    source_dx: float = 0
    """Where it leaves, from the source's centre."""
    target_dx: float = 0
    net: Hashable = None
    """Links of one net run as one line for as long as they can."""


Rows = list[list[Vertex]]


def arrange(
    entries: Sequence[Vertex], boxes: Sequence[Vertex], exits: Sequence[Vertex], links: Sequence[Link]
) -> tuple[Rows, dict[Link, list[Vertex]]]:
    """Rows of `entries`, of the sorted `boxes` and of `exits`; and the points that each link passes."""
    _rank(boxes, exits, links)
    rows: Rows = [[] for _ in range(max((box.row for box in boxes), default=0) + 2)]
    trunks: dict[Hashable, list[Vertex]] = {}
    passed = {}
    for link in links:
        trunk, length = trunks.setdefault(link.net, [link.source]), link.target.row - link.source.row
        while len(trunk) < length:
            trunk.append(Vertex(row=trunk[-1].row + 1))
            _join(trunk[-2], trunk[-1], link.source_dx * (len(trunk) == 2), 0)
        _join(trunk[length - 1], link.target, link.source_dx * (length == 1), link.target_dx)
        passed[link] = trunk[1:length]
    for vertex in _depth_first([*entries, *boxes, *exits]):
        vertex.index = len(rows[vertex.row])
        rows[vertex.row].append(vertex)
    return _untangle(rows), passed


def _rank(boxes: Sequence[Vertex], exits: Sequence[Vertex], links: Sequence[Link]) -> None:
    sources: dict[Vertex, set[Vertex]] = {vertex: set() for vertex in (*boxes, *exits)}
    targets: dict[Vertex, set[Vertex]] = {}
    for link in links:
        sources[link.target].add(link.source)
        targets.setdefault(link.source, set()).add(link.target)
    for box in boxes:
        box.row = 1 + max((source.row for source in sources[box]), default=0)
    last = 1 + max((box.row for box in boxes), default=0)
    for vertex in exits:
        vertex.row = last
    # A side branch that hangs on nothing moves down to its reader.
    loose: set[Vertex] = set()
    for box in boxes:
        if box in targets and all(source in loose and len(targets[source]) == 1 for source in sources[box]):
            loose.add(box)
    for box in reversed(boxes):
        if box in loose:
            box.row = min(target.row for target in targets[box]) - 1


def _join(source: Vertex, target: Vertex, source_dx: float, target_dx: float) -> None:
    link = Link(source, target, source_dx, target_dx)
    source.downs.append(link)
    target.ups.append(link)


def _depth_first(starts: Sequence[Vertex]) -> list[Vertex]:
    seen: dict[Vertex, None] = {}
    pending = list(reversed(starts))
    while pending:
        if (vertex := pending.pop()) not in seen:
            seen[vertex] = None
            pending += [link.target for link in reversed(vertex.downs)]
    return list(seen)


def place_of(vertex: Vertex, dx: float) -> float:
    """Orders the ends of links along a row."""
    return vertex.index + dx / (vertex.width + 1)


def _untangle(rows: Rows) -> Rows:
    best, fewest = [list(row) for row in rows], _crossings(rows)
    for sweep in range(_SWEEPS):
        if not fewest:
            break
        for row in rows[1:] if sweep % 2 == 0 else rows[-2::-1]:
            _sort_row(row, downward=sweep % 2 == 0)
        if (crossings := _crossings(rows)) < fewest:
            best, fewest = [list(row) for row in rows], crossings
    for row in best:
        for index, vertex in enumerate(row):
            vertex.index = index
    return best


def _sort_row(row: list[Vertex], *, downward: bool) -> None:
    """By the mean place of the neighbours in the row before. A vertex without any keeps its own."""
    means = {}
    for vertex in row:
        ends = (
            [(k.source, k.source_dx) for k in vertex.ups]
            if downward
            else [(k.target, k.target_dx) for k in vertex.downs]
        )
        if ends:
            means[vertex] = sum(place_of(*end) for end in ends) / len(ends)
    moved = iter(sorted(means, key=means.__getitem__))
    row[:] = [next(moved) if vertex in means else vertex for vertex in row]
    for index, vertex in enumerate(row):
        vertex.index = index


def _crossings(rows: Rows) -> int:
    total = 0
    for row in rows:
        ends = sorted((place_of(k.source, k.source_dx), place_of(k.target, k.target_dx)) for v in row for k in v.downs)
        seen: list[float] = []
        for _, end in ends:
            total += len(seen) - bisect.bisect_right(seen, end)
            bisect.insort(seen, end)
    return total
