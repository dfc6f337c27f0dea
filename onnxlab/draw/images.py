"""Tensors as images."""

import io
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from onnxlab.draw.numbers import amount
from onnxlab.formats.arrays import Array


def png_of(plot: Callable[[Axes], object]) -> bytes:
    """A chart for a narrow panel."""
    figure = Figure(figsize=(4.6, 3.2), dpi=160, layout="constrained")
    plot(figure.subplots())
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


def as_image(array: Array) -> bytes:
    """A PNG: in colour for three channels, a line for a single row, and else the first plane."""
    figure = Figure(figsize=(3.6, 2.6), dpi=160, layout="constrained")
    ax, first = figure.subplots(), array[(0,) * max(0, array.ndim - 3)].astype(np.float64)
    channels = [axis for axis in (0, 2) if first.ndim == 3 and first.shape[axis] == 3 < sorted(first.shape)[1]]
    if channels:
        finite = first[np.isfinite(first)]
        low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
        ax.imshow(np.nan_to_num((np.moveaxis(first, channels[0], -1) - low) / (high - low or 1)).clip(0, 1))
        ax.set_title(f"As RGB, from {amount(low)} to {amount(high)}", fontsize=8)
    elif 1 in (plane := _plane(array)).shape:
        ax.plot(plane.ravel(), color="#0072b2", linewidth=0.7)
        ax.set_title("The first row" if plane.size < array.size else "", fontsize=8)
    else:
        figure.colorbar(ax.imshow(plane, aspect="auto", interpolation="nearest")).ax.tick_params(labelsize=8)
        ax.set_title("The first plane" if plane.size < array.size else "", fontsize=8)
    ax.tick_params(labelsize=8)
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


def side_by_side(before: Array, after: Array) -> bytes:
    """A PNG of the first plane of each."""
    figure = Figure(figsize=(4.2, 2), dpi=160, layout="constrained")
    paint_planes(figure.subplots(1, 3), _plane(before), _plane(after), ("before", "after"))
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


def paint_planes(axes: Sequence[Axes], old: Array, new: Array, names: tuple[str, str]) -> None:
    """Two matrices on one scale, and their difference."""
    finite = np.concatenate([plane[np.isfinite(plane)] for plane in (old, new)] + [np.zeros(int(not old.size))])
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    with np.errstate(invalid="ignore"):
        difference = new - old
    reach = np.abs(difference[np.isfinite(difference)]).max(initial=0) or 1
    views = [
        (old, names[0], "viridis", low, high),
        (new, names[1], "viridis", low, high),
        (difference, f"{names[1]} − {names[0]}", "RdBu_r", -reach, reach),
    ]
    for ax, (plane, title, colours, least, most) in zip(axes, views, strict=True):
        image = ax.imshow(plane, colours, vmin=least, vmax=most, aspect="auto", interpolation="nearest")
        ax.set(xticks=[], yticks=[], box_aspect=1)
        ax.set_title(title, fontsize=10)
        ax.figure.colorbar(image, ax=ax, location="bottom", pad=0.04, aspect=14).ax.tick_params(labelsize=8)


def _plane(array: Array) -> Array:
    stack = planes(array)
    return np.array(stack[(0,) * (stack.ndim - 2)], np.float64)


def planes(array: Array) -> Array:
    """The array with an image's axes last: its own last two, or the two before a last one of up to four channels."""
    if array.ndim == 4 and array.shape[3] <= 4 < min(array.shape[1:3]):
        return np.moveaxis(array, 3, 1)
    return np.atleast_2d(array)
