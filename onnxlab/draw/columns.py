"""Give the vertices of ordered rows their x, so that chains and long lines run straight down."""

import bisect
import math
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise

from onnxlab.draw.rows import Link, Rows, Vertex

_BOX_GAP, _LINE_GAP = 22, 12
_ROUNDS = 12


@dataclass(eq=False)
class _Column:
    """Vertices that move as one. Each list pairs another column with a distance from it."""

    x: float = 0
    lefts: list[tuple["_Column", float]] = field(default_factory=list)
    rights: list[tuple["_Column", float]] = field(default_factory=list)
    pulls: list[tuple["_Column", float]] = field(default_factory=list)

    def lowest(self, default: float) -> float:
        return max((other.x + distance for other, distance in self.lefts), default=default)

    def highest(self, default: float) -> float:
        return min((other.x - distance for other, distance in self.rights), default=default)


def place(rows: Rows) -> float:
    """Set every `x`, with the leftmost edge at 0. Gives the width."""
    vertices = [vertex for row in rows for vertex in row]
    columns = _columns(rows)
    for left, right in (pair for row in rows for pair in pairwise(row)):
        gap = _BOX_GAP if left.width and right.width else _LINE_GAP
        distance = left.x - right.x + (left.width + right.width) / 2 + gap
        columns[right].lefts.append((columns[left], distance))
        columns[left].rights.append((columns[right], distance))
    for link in (link for vertex in vertices for link in vertex.downs):
        source, target = columns[link.source], columns[link.target]
        if source is not target:
            distance = link.source.x + link.source_dx - link.target.x - link.target_dx
            target.pulls.append((source, distance))
            source.pulls.append((target, -distance))
    _settle(list(TopologicalSorter({c: [other for other, _ in c.lefts] for c in columns.values()}).static_order()))
    start = min((columns[v].x + v.x - v.width / 2 for v in vertices), default=0)
    for vertex in vertices:
        vertex.x += columns[vertex].x - start
    return max((vertex.x + vertex.width / 2 for vertex in vertices), default=0)


def _columns(rows: Rows) -> dict[Vertex, _Column]:
    """Each vertex's column. Its `x` becomes its offset from that."""
    below: dict[Vertex, int] = {}  # The most boxes on a way down, which marks the main path.
    for vertex in (vertex for row in reversed(rows) for vertex in row):
        below[vertex] = bool(vertex.width) + max((below[link.target] for link in vertex.downs), default=0)
    above: dict[Vertex, int] = {}
    columns: dict[Vertex, _Column] = {}

    def claim(link: Link) -> tuple[bool, int, float]:
        ends = [k.target.index for k in link.source.downs], [k.source.index for k in link.target.ups]
        aside = abs(link.target.index - sum(ends[0]) / len(ends[0])) + abs(
            link.source.index - sum(ends[1]) / len(ends[1])
        )
        is_trunk = link.source.ups and link.target.downs and not link.source.width and not link.target.width
        return not is_trunk, -above[link.source] - below[link.target], aside

    for row in rows:
        straight: list[tuple[int, int]] = []
        for link in sorted((link for vertex in row for link in vertex.ups), key=claim):
            source, target = link.source, link.target
            at = bisect.bisect(straight, (source.index, target.index))
            fits_left = at == 0 or (straight[at - 1][0] < source.index and straight[at - 1][1] < target.index)
            fits_right = at == len(straight) or (source.index < straight[at][0] and target.index < straight[at][1])
            if fits_left and fits_right:
                straight.insert(at, (source.index, target.index))
                columns[target], target.x = columns[source], source.x + link.source_dx - link.target_dx
        for vertex in row:
            columns.setdefault(vertex, _Column())
            above[vertex] = bool(vertex.width) + max((above[link.source] for link in vertex.ups), default=0)
    return columns


def _settle(columns: list[_Column]) -> None:
    """Start the sorted `columns` midway between packed left and packed right, then let the slanted links pull."""
    for column in columns:
        column.x = column.lowest(0)
    packed_left = [column.x for column in columns]
    for column in reversed(columns):
        column.x = column.highest(0)
    for column, x in zip(columns, packed_left, strict=True):
        column.x = (column.x + x) / 2
    for round_ in range(_ROUNDS):
        for column in columns if round_ % 2 else reversed(columns):
            wanted = (
                sum(other.x + distance for other, distance in column.pulls) / len(column.pulls) if column.pulls else 0
            )
            column.x = min(max(wanted, column.lowest(-math.inf)), column.highest(math.inf))
