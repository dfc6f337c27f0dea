"""One tensor in a reference and in a candidate."""

import io
import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from onnxlab.draw.images import paint_planes, planes
from onnxlab.draw.markup import tail
from onnxlab.draw.numbers import amount
from onnxlab.draw.scene import ALARM, CAPTION
from onnxlab.formats.arrays import Array
from onnxlab.graph.elements import shape_text

SIZE = (7.5, 5.6)
"""In inches."""

_BLUE, _ORANGE = "#0072b2", "#e69f00"
_BINS = 90
_NAMES = ("reference", "candidate")


def plot_tensor(figure: Figure, name: str, reference: Array, candidate: Array, dtype: str | None) -> Figure:
    """Magnitudes against the range of the float type `dtype`, and below them the plane that differs most."""
    grid = figure.add_gridspec(2, 1, height_ratios=(1, 1.25))
    above, below = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    plot_magnitudes(above.subplots(), reference, candidate, dtype)
    above.suptitle(tail(name, 80), fontsize=10, parse_math=False, usetex=False)
    if reference.shape != candidate.shape:
        caption = f"The shape is {shape_text(candidate.shape)}, and should be {shape_text(reference.shape)}."
    else:
        caption = plot_values(below.subplots(1, 3), reference, candidate) if reference.size else "It is empty."
    below.supxlabel(caption, fontsize=9, color=CAPTION)
    return figure


def tensor_png(name: str, reference: Array, candidate: Array, dtype: str | None) -> bytes:
    """For a narrow panel."""
    figure = Figure(figsize=(5, 4.8), dpi=160, layout="constrained")
    plot_tensor(figure, tail(name, 50), reference, candidate, dtype)
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


def plot_magnitudes(ax: Axes, reference: Array, candidate: Array, dtype: str | None) -> None:
    """Zeros, inf and NaN have no place on the scale, so the legend counts them."""
    powers = [np.log10(np.abs(a[np.isfinite(a) & (a != 0)].astype(np.float64))) for a in (reference, candidate)]
    ends = [float(end(power)) for power in powers if power.size for end in (np.min, np.max)] or [0.0]
    marks = {}
    if dtype is not None:
        limits = ml_dtypes.finfo(getattr(ml_dtypes, dtype, dtype))
        marks = {"least": limits.smallest_subnormal, "normal": limits.smallest_normal, "most": limits.max}
    at = {key: math.log10(float(value)) for key, value in marks.items()}
    # An end that lies dozens of decades away would squeeze the values into a line.
    ends += [place for place in at.values() if min(ends) - 10 < place < max(ends) + 10]
    low, high = min(ends) - 1, max(ends) + 1
    edges = np.linspace(low, high, _BINS + 1)
    styles: list[dict[str, Any]] = [{"fill": True, "color": _BLUE, "alpha": 0.45}, {"color": _ORANGE, "lw": 1.5}]
    for name, array, power, style in zip(_NAMES, (reference, candidate), powers, styles, strict=True):
        odd = {"zero": (array == 0).sum(), "inf": np.isinf(array).sum(), "NaN": np.isnan(array).sum()}
        label = ", ".join([name, *(f"{number:,} {word}" for word, number in odd.items() if number)])
        ax.stairs(np.histogram(power, _BINS, (low, high))[0], edges, label=label, **style)
    if at:
        zones = [
            (low, at["least"], ALARM, "becomes 0"),
            (at["least"], at["normal"], CAPTION, "loses digits"),
            (at["most"], high, ALARM, "becomes inf"),
        ]
        for start, end, colour, text in zones:
            if (start := max(start, low)) < (end := min(end, high)):
                ax.axvspan(start, end, color=colour, alpha=0.12, linewidth=0)
                side = "right" if text == "becomes 0" else "left"  # Away from each other, however narrow the axes.
                place = (end - 0.1 if side == "right" else start + 0.1, 1.02)
                ax.annotate(text, place, xycoords=("data", "axes fraction"), ha=side, size=8)
    ax.set(yscale="log", xlim=(low, high), ylim=(0.6, 3 * max(reference.size, candidate.size, 3)), ylabel="Values")
    span = f" ({dtype} holds {amount(float(marks['least']))} to {amount(float(marks['most']))})" if marks else ""
    ax.set_xlabel(f"Magnitude{span}")
    ax.xaxis.set(major_locator=MaxNLocator(integer=True), major_formatter=FuncFormatter(lambda x, _: f"1e{x:.0f}"))
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, fontsize=8)


def plot_values(axes: Sequence[Axes], reference: Array, candidate: Array) -> str:
    """Images, or curves for a vector. Gives a caption."""
    old, new = planes(reference), planes(candidate)
    with np.errstate(all="ignore"):
        gaps = np.where(old == new, 0, np.abs(new.astype(np.float32) - old.astype(np.float32)))
        gaps = np.where(np.isnan(old) & np.isnan(new), 0, np.nan_to_num(gaps, nan=np.inf))
    index = np.unravel_index(gaps.argmax(), gaps.shape)[:-2]
    which = f", plane {shape_text(tuple(map(int, index)))}, which differs most" if math.prod(old.shape[:-2]) > 1 else ""
    old, new = old[index].astype(np.float64), new[index].astype(np.float64)
    with np.errstate(invalid="ignore"):
        views = old, new, new - old
    if min(old.shape) > 1:
        paint_planes(axes, old, new, _NAMES)
        for ax, plane in zip(axes, views, strict=True):
            if not np.isfinite(plane).all():
                ax.images[0].set_cmap(ax.images[0].get_cmap().with_extremes(bad="#ff00c8"))
    else:
        for ax, curve, title in zip(axes, views, (*_NAMES, "candidate − reference"), strict=True):
            ax.plot(curve.ravel(), color=_BLUE, linewidth=0.8, marker="." if curve.size < 100 else "")
            lost = np.flatnonzero(~np.isfinite(curve))[:: curve.size // 2000 + 1]
            ax.plot(lost, np.full(lost.size, 0.97), "|", color="#ff00c8", transform=ax.get_xaxis_transform())
            ax.set_title(title, fontsize=10)
            ax.tick_params(labelsize=8)
        axes[1].sharey(axes[0])
    broken = not all(np.isfinite(view).all() for view in views)
    return f"Shape {shape_text(reference.shape)}{which}." + " Magenta is inf or NaN." * broken
