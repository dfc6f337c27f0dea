"""Error against the share of a model that is in low precision."""

import math
from collections.abc import Callable, Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from onnxlab.draw.numbers import amount

_WITHIN, _OVER = "#0072b2", "#d55e00"


def plot_tradeoff(points: Sequence[tuple[float, float, bool]], tolerance: float, what: str, ax: Axes | None) -> Axes:
    """A point is a share, an error, and whether it is the chosen one. It is labelled with its position."""
    if ax is None:
        ax = plt.subplots(figsize=(7.4, 3.8), layout="constrained")[1]
    finite = [error for error in (*(error for _, error, _ in points), tolerance) if math.isfinite(error)] or [1.0]
    is_log = min(finite) >= 0 and max(finite) > 0
    if is_log:
        bottom, top = min(error for error in finite if error) / 3, max(finite) * 4
    else:
        margin = (max(finite) - min(finite)) / 6 or 1
        bottom, top = min(finite) - margin, max(finite) + margin
    places = [(share, min(max(error, bottom), top)) for share, error, _ in points]
    kinds: dict[str, tuple[str, str, Callable[[float], bool]]] = {
        "within the tolerance": ("o", _WITHIN, lambda error: bottom < error <= tolerance),
        "no error": ("v", _WITHIN, lambda error: error <= bottom),
        "over it": ("s", _OVER, lambda error: tolerance < error < top),
        "inf or NaN": ("^", _OVER, lambda error: error >= top),
    }
    ax.set(yscale="log" if is_log else "linear", xlim=(-0.03, 1.05), ylim=(bottom, top), ylabel="error")
    ax.set_xlabel(f"share of the {what}")
    ink = ax.xaxis.label.get_color()
    ax.axhline(tolerance, color=ink, linestyle="--", linewidth=0.8, alpha=0.6, label=f"tolerance, {amount(tolerance)}")
    for label, (marker, colour, holds) in kinds.items():
        if shown := [place for place, (_, error, _) in zip(places, points, strict=True) if holds(error)]:
            ax.plot(*zip(*shown, strict=True), marker, color=colour, label=label, clip_on=False)
    chosen = next(index for index, point in enumerate(points) if point[2])
    ring = {"markersize": 13, "markerfacecolor": "none", "color": ink, "clip_on": False}
    ax.plot(*places[chosen], "o", label="this fix", **ring)  # type: ignore[arg-type]
    _number(ax, places, chosen)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1.02, 1))
    ax.set_title("fix.at(number) gives another point's model", fontsize="small", loc="left", pad=14)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _number(ax: Axes, places: Sequence[tuple[float, float]], chosen: int) -> None:
    """Where numbers would overlap, the chosen point's wins, and then that of the larger share."""
    taken: list[tuple[float, float]] = []
    for index in sorted(range(len(places)), key=lambda index: (index != chosen, -index)):
        x, y = (ax.transScale + ax.transLimits).transform(places[index])
        if all(abs(x - other_x) > 0.04 or abs(y - other_y) > 0.06 for other_x, other_y in taken):
            taken.append((x, y))
            offset = (9, -9) if index == chosen else (6, -9 if y > 0.05 else 4)
            ax.annotate(str(index), places[index], offset, textcoords="offset points", fontsize="small")
