"""Where each output pixel of a Resize samples."""

import base64
from collections.abc import Iterator

import ipywidgets as w
import numpy as np

from onnxlab.course._coordinates import CONVENTIONS, MODES, positions, runtime_weights, weights
from onnxlab.course._live import Live
from onnxlab.draw.markup import Html, aside, line, page, tag
from onnxlab.draw.pages import finding
from onnxlab.draw.scene import CAPTION, LINE
from onnxlab.errors import InputError
from onnxlab.formats.arrays import Array

VALUES = np.array([10, 40, 90, 20, 70, 30, 100, 50])
_LEFT, _WIDTH, _SIDE = 110, 500, 34
_INPUT, _AXIS, _OUTPUT = 6, 110, 190
_BLUE, _ORANGE = "#2b8ccb", "#d98a00"


def sampling(convention: str = "half_pixel", mode: str = "linear") -> w.Widget:
    """A widget that draws where each output pixel of a Resize samples, and checks that against ONNX Runtime.

    `convention` is a `coordinate_transformation_mode`. `mode` is `linear`, `cubic`, or one like `nearest, floor`.
    """
    for given, known in ((convention, list(CONVENTIONS)), (mode, MODES)):
        if given not in known:
            raise InputError(f"{given!r} must be one of {', '.join(map(repr, known))}.")
    style = {"description_width": "initial"}
    controls = [
        w.Dropdown(options=list(CONVENTIONS), value=convention, description="Convention", style=style),
        w.IntSlider(4, min=2, max=len(VALUES), description="Input pixels", style=style),
        w.FloatSlider(2, min=0.5, max=3, step=0.25, description="Scale", style=style),
        w.Dropdown(options=MODES, value=mode, description="Mode", style=style),
    ]
    shown = [controls[i] for i in (0, 3, 1, 2)]
    return Live("Where Resize samples", shown, lambda: explained(*(control.value for control in controls)))


def explained(convention: str, length: int, scale: float, mode: str) -> Html:
    places = positions(convention, length, scale)
    matrix, found = weights(places, length, mode), runtime_weights(convention, length, scale, mode)
    if np.allclose(matrix, found, atol=1e-4):
        verdict = line("✓ ONNX Runtime gives the same values.")
    else:
        copies = " It only copies an input whose size stays the same." * np.array_equal(found, np.eye(length))
        verdict = finding(f"ONNX Runtime gives {', '.join(f'{v:.0f}' for v in found @ VALUES[:length])}.{copies}")
    drawing = tag(
        "svg",
        _shapes(places, matrix),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {_LEFT + _WIDTH + 130} {_OUTPUT + _SIDE + 6}",
        style="font:12px Helvetica,Arial,sans-serif;text-anchor:middle",
    )
    source = "data:image/svg+xml;base64," + base64.b64encode(drawing.encode()).decode()
    return page(
        line("Output pixel x samples at ", tag("b", CONVENTIONS[convention][0]), "."),
        tag("img", src=source, alt="Input pixels, the places that are sampled, and output pixels", width="740"),
        aside("A line's thickness is a pixel's weight, and a dashed one is negative."),
        verdict,
    )


def _shapes(places: list[float], matrix: Array) -> Iterator[Html]:
    size, length = matrix.shape

    def x(position: float, pixels: int = length) -> float:
        return _LEFT + _WIDTH * (position + 0.5) / pixels

    for text, y in (("input", _INPUT + 21), ("samples at", _AXIS + 4), ("output", _OUTPUT + 21)):
        yield _shape("text", text, x=2, y=y, fill=CAPTION, style="text-anchor:start")
    yield _shape("path", d=f"M{_LEFT} {_AXIS}h{_WIDTH}", stroke=LINE)
    for pixel in range(length):
        yield _shape("path", d=f"M{x(pixel):.1f} {_AXIS - 4}v8", stroke=LINE)
        yield _shape("text", str(pixel), x=x(pixel), y=_AXIS + 18, fill=CAPTION)
    for index, place in enumerate(places):
        spot = f"M{x(place):.1f} {_AXIS}"
        for pixel in np.flatnonzero(np.abs(matrix[index]) > 1e-6).tolist():
            share = matrix[index, pixel]
            stroke = f"stroke-width:{0.4 + 3 * abs(share):.1f}" + (";stroke-dasharray:3 3" if share < 0 else "")
            yield _shape("path", d=f"{spot}L{x(pixel):.1f} {_INPUT + _SIDE}", stroke=_BLUE, style=stroke)
        yield _shape("path", d=f"{spot}v24L{x(index, size):.1f} {_OUTPUT}", stroke=_ORANGE, fill="none")
        yield _shape("circle", cx=x(place), cy=_AXIS, r=4, fill=_ORANGE)
    for values, y in ((VALUES[:length], _INPUT), (matrix @ VALUES[:length], _OUTPUT)):
        for pixel, value in enumerate(values):
            grey, left = round(2.3 * min(max(value, 0), 100)) + 15, x(pixel - 0.5, len(values))
            fill = f"rgb({grey},{grey},{grey})"
            yield _shape("rect", x=left, y=y, width=_WIDTH / len(values), height=_SIDE, fill=fill, stroke=LINE)
            ink = "#000" if value > 45 else "#fff"
            yield _shape("text", f"{value:.0f}", x=x(pixel, len(values)), y=y + 21, fill=ink)


def _shape(name: str, text: str = "", **attributes: float | str) -> Html:
    return tag(name, text, **{key: v if isinstance(v, str) else f"{v:.1f}" for key, v in attributes.items()})
