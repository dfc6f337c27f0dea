"""Resize along one axis, from the operator's definition."""

import math
from collections.abc import Callable

import numpy as np

from onnxlab.formats.arrays import Array
from onnxlab.model import load

ROI = (0.25, 0.75)
_CUBIC = -0.75

# Each gives the position in the input from an output pixel `x`, the scale, and the two lengths.
CONVENTIONS: dict[str, tuple[str, Callable[[int, float, int, int], float]]] = {
    "half_pixel": ("(x + 0.5) / scale − 0.5", lambda x, s, n, m: (x + 0.5) / s - 0.5),
    "asymmetric": ("x / scale", lambda x, s, n, m: x / s),
    "align_corners": ("x × (input − 1) / (output − 1)", lambda x, s, n, m: x * (n - 1) / max(1, m - 1)),
    "pytorch_half_pixel": (
        "as half_pixel, but 0 for an output of one pixel",
        lambda x, s, n, m: (x + 0.5) / s - 0.5 if m > 1 else 0,
    ),
    "half_pixel_symmetric": (
        "as half_pixel, centred where input × scale is no whole number",
        lambda x, s, n, m: (x + 0.5) / s - 0.5 + (n - m / s) / 2,
    ),
    "tf_half_pixel_for_nn": ("(x + 0.5) / scale, in opsets 11 and 12 only", lambda x, s, n, m: (x + 0.5) / s),
    "tf_crop_and_resize": (
        f"as align_corners, within the region from {ROI[0]} to {ROI[1]}",
        lambda x, s, n, m: (n - 1) * (ROI[0] + (ROI[1] - ROI[0]) * (x / (m - 1) if m > 1 else 0.5)),
    ),
}
_ROUNDINGS: dict[str, Callable[[float], int]] = {
    "round_prefer_floor": lambda position: math.ceil(position - 0.5),
    "round_prefer_ceil": lambda position: math.floor(position + 0.5),
    "floor": math.floor,
    "ceil": math.ceil,
}
MODES = ["linear", "cubic", *(f"nearest, {rounding}" for rounding in _ROUNDINGS)]


def positions(convention: str, length: int, scale: float) -> list[float]:
    size = math.floor(length * scale)
    return [round(CONVENTIONS[convention][1](x, scale, length, size), 9) for x in range(size)]


def weights(places: list[float], length: int, mode: str) -> Array:
    """How much of each input pixel goes into each output pixel. Beyond its ends, the input repeats its last pixel."""
    matrix = np.zeros((len(places), length))
    for row, place in zip(matrix, places, strict=True):
        for pixel in range(math.floor(place) - 1, math.floor(place) + 3):
            row[min(max(pixel, 0), length - 1)] += _weight(mode, place, pixel)
    return matrix


def _weight(mode: str, place: float, pixel: int) -> float:
    d = abs(place - pixel)
    if mode == "linear":
        return max(0, 1 - d)
    if mode == "cubic":
        return (_CUBIC + 2) * d**3 - (_CUBIC + 3) * d**2 + 1 if d <= 1 else _CUBIC * (d - 1) * (d - 2) ** 2
    return float(pixel == _ROUNDINGS[mode.removeprefix("nearest, ")](place))


def runtime_weights(convention: str, length: int, scale: float, mode: str) -> Array:
    """The same matrix from ONNX Runtime, which resizes one image for each input pixel, with that pixel alone lit."""
    kind, _, rounding = mode.partition(", ")
    size = math.floor(length * scale)
    how = "roi, none, sizes" if convention == "tf_crop_and_resize" else "roi, scales"
    model = load(f"""<ir_version: 9, opset_import: ["" : {11 if convention == "tf_half_pixel_for_nn" else 19}]>
        g (float[{length},1,1,{length}] x) => (float[{length},1,1,M] y)
        <float[8] roi = {{0, 0, 0, {ROI[0]}, 1, 1, 1, {ROI[1]}}}, float[0] none = {{}},
         float[4] scales = {{1, 1, 1, {scale}}}, int64[4] sizes = {{{length}, 1, 1, {size}}}> {{
            y = Resize <mode = "{kind}", nearest_mode = "{rounding or "floor"}",
                        coordinate_transformation_mode = "{convention}"> (x, {how}) }}""")
    found: Array = model.run(np.eye(length)[:, None, None])["y"][:, 0, 0].T
    return found
