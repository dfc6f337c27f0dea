"""Charts of tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.text import Annotation

from onnxlab.draw.numbers import amount

_MOST_BARS = 12
_LONGEST_NAME = 44
_STYLES = (("#0072b2", ""), ("#e69f00", "////"), ("#009e73", "...."))


def bars(values: Mapping[str, float], label: str, ax: Axes | None) -> Axes:
    """The largest at the top, and the smallest summed into one."""
    groups = _groups(values)
    ax = _rows([name for name, _ in groups], label, ax)
    totals = [sum(values[key] for key in keys) for _, keys in groups]
    _bars(ax, totals, 0, 0.8, 0)
    _cut_rest(ax, groups, [totals])
    return ax


def paired_bars(sides: Mapping[str, Mapping[str, float]], label: str, title: str, ax: Axes | None) -> Axes:
    """As `bars`, for two sides with a name each."""
    groups = _groups({key: max(side.get(key, 0) for side in sides.values()) for each in sides.values() for key in each})
    ax = _rows([name for name, _ in groups], label, ax, pitch=0.42)
    totals = [[sum(side.get(key, 0) for key in keys) for _, keys in groups] for side in sides.values()]
    for index, name in enumerate(sides):
        _bars(ax, totals[index], 0.4 * index - 0.2, 0.4, index, name)
    _cut_rest(ax, groups, totals)
    ax.set_title(title, fontsize="medium", loc="left", pad=38)
    ax.legend(frameon=False, fontsize="small", loc="lower left", bbox_to_anchor=(0, 1))
    return ax


def timeline(spans: Sequence[tuple[str, str, str, float, float]], label: str, ax: Axes | None) -> Axes:
    """A lane for each operator, from `node, op, device, start, duration`."""
    totals: dict[str, float] = defaultdict(float)
    for _, op, _, _, length in spans:
        totals[op] += length
    groups = _groups(totals)
    ax = _rows([name for name, _ in groups], label, ax, width=8)
    lanes = {op: lane for lane, (_, ops) in enumerate(groups) for op in ops}
    devices = sorted({span[2] for span in spans}, key=lambda device: (device == "cpu", device))
    for index, device in enumerate(devices):
        # Each device has its own part of a lane's height, as a hatch would be lost on a thin mark.
        height, colour = 0.8 / len(devices), _STYLES[index % len(_STYLES)][0]
        marks: dict[int, list[tuple[float, float]]] = defaultdict(list)
        for _, op, _, start, length in filter(lambda span: span[2] == device, spans):
            marks[lanes[op]].append((start, length))
        for number, (lane, each) in enumerate(marks.items()):
            place = (lane - 0.4 + index * height, height)
            ax.broken_barh(each, place, color=colour, linewidth=0.3, label=None if number else device)
    ax.set_xlim(0, 1.01 * max((start + length for *_, start, length in spans), default=0) or 1)
    if devices:
        ax.legend(frameon=False, fontsize="small", ncols=len(devices), loc="lower right", bbox_to_anchor=(1, 1))
    return ax


def _groups(values: Mapping[str, float]) -> list[tuple[str, list[str]]]:
    """A name and the keys of each row."""
    ranked = sorted(values, key=lambda key: -values[key])
    if len(ranked) <= _MOST_BARS:
        return [(key, [key]) for key in ranked]
    rest = ranked[_MOST_BARS - 1 :]
    return [*((key, [key]) for key in ranked[: _MOST_BARS - 1]), (f"{len(rest)} others", rest)]


def _rows(names: Sequence[str], label: str, ax: Axes | None, *, pitch: float = 0.28, width: float = 6) -> Axes:
    half = _LONGEST_NAME // 2
    names = [name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}" for name in names]
    if ax is None:
        spare = 0.075 * max(0, max(map(len, names), default=0) - 16)
        ax = plt.subplots(figsize=(width + spare, 1.1 + pitch * len(names)), layout="constrained")[1]
    ax.set_yticks(range(len(names)), names, parse_math=False, usetex=False)
    ax.yaxis.set_inverted(True)
    ax.set_xlabel(label)
    ax.margins(x=0.12, y=0.02)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _bars(ax: Axes, values: Sequence[float], shift: float, height: float, style: int, name: str | None = None) -> None:
    colour, hatch = _STYLES[style]
    places = [row + shift for row in range(len(values))]
    drawn = ax.barh(places, values, height, color=colour, hatch=hatch, edgecolor="white", linewidth=0, label=name)
    ax.bar_label(drawn, [amount(value) if value else "" for value in values], padding=3, fontsize="small")


def _cut_rest(ax: Axes, groups: Sequence[tuple[str, list[str]]], sides: Sequence[Sequence[float]]) -> None:
    """The sum of hundreds of small rows would flatten the named ones, so its bar may run off the edge."""
    if not groups or len(groups[-1][1]) == 1:
        return
    end = 1.5 * max(max(side[:-1]) for side in sides)
    if 0 < end < max(side[-1] for side in sides):
        ax.set_xlim(0, end)
        for label in ax.texts:
            if isinstance(label, Annotation) and label.xy[0] > end:
                label.xy = (end, label.xy[1])
                label.set_text(f"→ {label.get_text()}")
