"""Paint a scene as SVG."""

from html import escape
from itertools import pairwise

from onnxlab.draw.labels import FONT_SIZES
from onnxlab.draw.scene import ALARM, LINE, Box, Line, Scene

_ANCHORS = {"badge": "end", "flag": "middle"}


def to_svg(scene: Scene) -> str:
    """A document with a clear background, which suits a light page and a dark one."""
    frames, rest = ([_box(box) for box in scene.boxes if (box.kind == "open") == is_open] for is_open in (True, False))
    lines = "".join(map(_line, scene.lines))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {scene.width:g} {scene.height:g}" '
        'font-family="Helvetica,Arial,sans-serif" dominant-baseline="central">'
        '<marker id="a" orient="auto" refX="5" refY="3" markerWidth="6" markerHeight="6" markerUnits="userSpaceOnUse">'
        f'<path d="M0 0L5 3L0 6z" fill="{LINE}"/></marker>'
        + "".join(frames)
        + f'<g fill="none" stroke="{LINE}" stroke-width="1.2" marker-end="url(#a)">{lines}</g>'
        + "".join(rest)
        + "</svg>"
    )


def _line(line: Line) -> str:
    steps = [
        f"V{y:g}" if x == x0 else f"C{x0:g} {(y0 + y) / 2:g} {x:g} {(y0 + y) / 2:g} {x:g} {y:g}"
        for (x0, y0), (x, y) in pairwise(line.points)
    ]
    return f'<path d="M{line.points[0][0]:g} {line.points[0][1]:g}{"".join(steps)}"/>'


def _box(box: Box) -> str:
    stroke = f'stroke="{ALARM}" stroke-width="2.5"' if box.flagged else f'stroke="{LINE}" stroke-width=".8"'
    texts = "".join(
        f'<text x="{label.x:g}" y="{label.y:g}" font-size="{FONT_SIZES[label.style]:g}"'
        + ' font-weight="600"' * (label.style in ("title", "flag"))
        + f' text-anchor="{_ANCHORS.get(label.style, "start")}">{escape(label.text)}</text>'
        for label in box.labels
    )
    return (
        f'<g transform="translate({box.x:g} {box.y:g})" fill="{box.ink}">'
        f'<rect width="{box.width:g}" height="{box.height:g}" rx="{box.radius:g}" fill="{box.fill}" {stroke}/>'
        f"{texts}</g>"
    )
