"""Tensors as images."""

import io

import numpy as np
from matplotlib.figure import Figure

from onnxlab.draw.numbers import amount
from onnxlab.graph.weights import Array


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
        ax.set_title("The first row" * (plane.size < array.size), fontsize=8)
    else:
        figure.colorbar(ax.imshow(plane, aspect="auto", interpolation="nearest")).ax.tick_params(labelsize=8)
        ax.set_title("The first plane" * (plane.size < array.size), fontsize=8)
    ax.tick_params(labelsize=8)
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


def side_by_side(before: Array, after: Array) -> bytes:
    """A PNG of the first plane of each: the last two axes, or the two before a last one of up to four channels."""
    old, new = _plane(before), _plane(after)
    finite = np.concatenate([plane[np.isfinite(plane)] for plane in (old, new)] + [np.zeros(int(not old.size))])
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    with np.errstate(invalid="ignore"):
        difference = new - old
    reach = np.abs(difference[np.isfinite(difference)]).max(initial=0) or 1
    figure = Figure(figsize=(4.2, 2), dpi=160, layout="constrained")
    axes = figure.subplots(1, 3)
    views = [
        (old, "before", "viridis", low, high),
        (new, "after", "viridis", low, high),
        (difference, "after − before", "RdBu_r", -reach, reach),
    ]
    for ax, (plane, title, colours, least, most) in zip(axes, views, strict=True):
        image = ax.imshow(plane, colours, vmin=least, vmax=most, aspect="auto", interpolation="nearest")
        ax.set(xticks=[], yticks=[], box_aspect=1)
        ax.set_title(title, fontsize=10)
        figure.colorbar(image, ax=ax, location="bottom", pad=0.04, aspect=14).ax.tick_params(labelsize=8)
    figure.savefig(png := io.BytesIO(), format="png")
    return png.getvalue()


def _plane(array: Array) -> Array:
    if array.ndim == 4 and array.shape[3] <= 4 < min(array.shape[1:3]):
        array = array[..., 0]
    return np.atleast_2d(array[(0,) * max(0, array.ndim - 2)]).astype(np.float64)
