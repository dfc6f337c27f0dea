"""Paint a scene as SVG."""

from html import escape
from itertools import pairwise

from onnxlab.draw.labels import FONT_SIZES, Style, text_width
from onnxlab.draw.scene import ALARM, CAPTION, FAULT_PATH, LINE, STROKES, Box, Line, Patch, Scene

_ANCHORS = {"badge": "end", "flag": "middle"}
_NARROWEST = 320


def to_svg(scene: Scene, *, legend: bool = False) -> str:
    """A document with a clear background, which suits a light page and a dark one."""
    frames, rest = ([_box(box) for box in scene.boxes if (box.kind == "open") == is_open] for is_open in (True, False))
    lines = "".join(map(_line, scene.lines))
    tags = "".join(_text(tag.text, tag.x, tag.y, "tag") for tag in scene.tags)
    key, width, below = _legend(scene) if legend else ("", scene.width, 0)
    height = scene.height + below
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" '
        f'viewBox="0 0 {width:g} {height:g}" font-family="Helvetica,Arial,sans-serif">'
        '<marker id="a" orient="auto" refX="5" refY="3" markerWidth="6" markerHeight="6" markerUnits="userSpaceOnUse">'
        f'<path d="M0 0L5 3L0 6z" fill="{LINE}"/></marker>'
        + "".join(frames)
        + f'<g fill="none" stroke="{LINE}" stroke-width="1.2" marker-end="url(#a)">{lines}</g>'
        + "".join(rest)
        + f'<g fill="{CAPTION}">{tags}</g>{key}</svg>'
    )


def _line(line: Line) -> str:
    steps = [
        f"V{y:g}" if x == x0 else f"C{x0:g} {(y0 + y) / 2:g} {x:g} {(y0 + y) / 2:g} {x:g} {y:g}"
        for (x0, y0), (x, y) in pairwise(line.points)
    ]
    colour, width = STROKES[line.kind]
    stroke = f' stroke="{colour}" stroke-width="{width}"' if line.kind != "plain" else ""
    return f'<path d="M{line.points[0][0]:g} {line.points[0][1]:g}{"".join(steps)}"{stroke}/>'


def _box(box: Box) -> str:
    patches = [*map(_patch, box.behind), _patch(box.face, 2.5 if box.flagged else 1), *map(_patch, box.shares)]
    texts = "".join(_text(*label) for label in box.labels)
    return f'<g transform="translate({box.x:g} {box.y:g})" fill="{box.ink}">{"".join(patches)}{texts}</g>'


def _patch(patch: Patch, stroke: float = 1) -> str:
    return (
        f'<rect x="{patch.x:g}" y="{patch.y:g}" width="{patch.width:g}" height="{patch.height:g}" '
        f'rx="{patch.radius:g}" {_colour("fill", patch.fill)} {_colour("stroke", patch.edge)} '
        f'stroke-width="{stroke:g}"/>'
    )


def _colour(part: str, colour: str) -> str:
    """Drawing programs do not read an alpha in the colour itself."""
    return f'{part}="{colour[:7]}"' + (f' {part}-opacity="{int(colour[7:], 16) / 255:.2f}"' if colour[7:] else "")


def _text(text: str, x: float, y: float, style: Style) -> str:
    """Nor do they all know `dominant-baseline`."""
    size = FONT_SIZES[style]
    return (
        f'<text x="{x:g}" y="{y + 0.35 * size:g}" font-size="{size:g}"'
        + (' font-weight="600"' if style in ("title", "flag") else "")
        + f' text-anchor="{_ANCHORS.get(style, "start")}">{escape(text)}</text>'
    )


def _legend(scene: Scene) -> tuple[str, float, float]:
    """The markup, and the size that it takes."""
    widths = [text_width(tone.meaning, "detail") + 26 for tone in scene.legend]
    room = max(scene.width, _NARROWEST, text_width(scene.title, "title") + 24, *(width + 24 for width in widths))
    parts, x, y = [_text(scene.title, 12, 10, "title")], 12.0, 28.0
    for tone, width in zip(scene.legend, widths, strict=True):
        x, y = (x, y) if x + width <= room else (12, y + 18)
        parts += [_patch(Patch(x, y - 5, 10, 10, 2, tone.fill, tone.edge)), _text(tone.meaning, x + 15, y, "detail")]
        x += width
    if any(line.kind == "fault" for line in scene.lines):
        y += 18
        parts += [_patch(Patch(12, y - 1, 10, 2, 0, ALARM, ALARM)), _text(FAULT_PATH, 27, y, "detail")]
    return f'<g transform="translate(0 {scene.height:g})" fill="{CAPTION}">{"".join(parts)}</g>', room, y + 14
