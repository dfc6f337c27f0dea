"""The error of each tensor along the depth of a model."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from onnxlab.draw.markup import tail
from onnxlab.draw.numbers import error_text
from onnxlab.draw.scene import ALARM, CAPTION

_BLUE, _ORANGE = "#0072b2", "#e69f00"
_DECADES = 9
_MOST_NAMED = 5


class Level(NamedTuple):
    node: str
    depth: int
    made: float
    error: float


def plot_depth(levels: Sequence[Level], tolerance: float, culprits: Mapping[str, str], ax: Axes | None) -> Axes:
    """inf and NaN lie in a band above the scale, and no error on its lower edge. `culprits` has a word for each."""
    ax = ax or plt.subplots(figsize=(7.5, 3.4 + 0.15 * min(len(culprits), _MOST_NAMED)), layout="constrained")[1]
    known = [size for level in levels for size in (level.made, level.error) if 0 < size < math.inf]
    known += [tolerance] if 0 < tolerance < math.inf else []
    high = math.ceil(math.log10(max(known, default=1)))
    low = min(high - 2, max(math.floor(math.log10(min(known, default=1))), high - _DECADES))
    if 0 < tolerance < math.inf:
        low = min(low, math.floor(math.log10(tolerance)) - 1)
        ax.axhline(math.log10(tolerance), color=CAPTION, linestyle="--", linewidth=1, label="tolerance")
    stride = math.ceil((high - low) / _DECADES)
    band = high + 0.8 * stride

    def height(size: float) -> float:
        return band if math.isinf(size) else max(low, math.log10(size)) if size else low

    worst: dict[int, float] = {}
    for level in sorted(levels, key=lambda level: level.depth):
        worst[level.depth] = max(worst.get(level.depth, 0), level.error)
    worst = {depth: error for depth, error in worst.items() if error} or worst  # Shape arithmetic is exact.
    ax.plot(list(worst), list(map(height, worst.values())), color=_BLUE, linewidth=1.4, label="worst tensor")
    made = [level for level in levels if level.made > 0]
    ax.scatter([p.depth for p in made], [height(p.made) for p in made], s=9, c=_ORANGE, lw=0, label="made by one node")

    places = {level.node: level for level in sorted(made, key=lambda level: level.made)}
    places = {level.node: level for level in levels} | places
    named = []
    for rank, (node, word) in enumerate((n, word) for n, word in culprits.items() if n in places):
        spot = places[node].depth, height(np.nan_to_num(places[node].made or places[node].error, posinf=math.inf))
        ax.scatter(*spot, s=60, c="none", marker="D", edgecolors=ALARM, zorder=3, label=None if rank else "culprit")
        if rank < _MOST_NAMED:
            named.append(f"{rank + 1}  {tail(node, 60)}: {word}")
            ax.annotate(str(rank + 1), spot, (7, 2), textcoords="offset points", color=ALARM, fontsize=9)
    ax.annotate(
        "\n".join(named), (0, 0), (0, -38), "axes fraction", "offset points", verticalalignment="top", fontsize=8,
        parse_math=False, usetex=False,
    )  # fmt: skip

    ticks = {float(power): error_text(10.0**power, 1) for power in range(low, high + 1, stride)}
    ticks[low] = f"≤ {ticks[low]}"
    if any(math.isinf(size) for level in levels for size in (level.made, level.error)):
        ticks[band] = "inf, NaN,\nor shape"
        ax.axhspan(band - 0.35 * stride, band + 0.35 * stride, color=ALARM, alpha=0.08, linewidth=0)
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.set(xlabel="Depth, in nodes from the inputs", ylabel="Relative error")
    ax.set_ylim(low - 0.2, max(high, *ticks) + 0.35 * stride)
    ax.locator_params(axis="x", integer=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, frameon=False, fontsize=8)
    return ax
