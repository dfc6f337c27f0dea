"""Paint a graph with matplotlib."""

import io
import math
from itertools import pairwise

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch
from matplotlib.path import Path
from matplotlib.text import Text

from onnxlab.draw.labels import FONT_SIZES, Label
from onnxlab.draw.layout import Point
from onnxlab.draw.overlays import Overlay
from onnxlab.draw.scene import ALARM, CAPTION, FAULT_PATH, STROKES, Box, Scene, first_scene
from onnxlab.draw.tags import Types
from onnxlab.errors import InputError
from onnxlab.graph.network import Network

_UNITS_PER_INCH = 96
_LARGEST_INCHES = 60
_NARROWEST = 420
_MOST_PIXELS, _LONGEST_SIDE = 60e6, 32_000
_DEJAVU = 0.88  # Matplotlib's font runs wider than a browser's.


def plot_graph(
    network: Network, overlay: Overlay | None = None, ax: Axes | None = None, types: Types | None = None
) -> Axes:
    scene = first_scene(network, overlay, types)
    per_inch = max(_UNITS_PER_INCH, scene.width / _LARGEST_INCHES, scene.height / _LARGEST_INCHES)
    return _paint(scene, ax or plt.subplots(figsize=_inches(scene, per_inch), layout="constrained")[1])


def to_png(scene: Scene) -> bytes:
    """At twice the size of the screen, or less for a large scene. Raises `InputError` if its text would be lost."""
    area = max(scene.width, _NARROWEST) * scene.height
    scale = min(2, math.sqrt(_MOST_PIXELS / area), _LONGEST_SIDE / max(scene.width, scene.height))
    if scale < 0.7:
        raise InputError("The picture is too large for a PNG that can be read. Close some groups, or export an SVG.")
    figure = Figure(figsize=_inches(scene, _UNITS_PER_INCH), dpi=scale * _UNITS_PER_INCH, layout="constrained")
    _paint(scene, figure.subplots())
    figure.savefig(png := io.BytesIO(), format="png", dpi="figure")
    return png.getvalue()


def _inches(scene: Scene, per_inch: float) -> tuple[float, float]:
    return max(scene.width, _NARROWEST) / per_inch, scene.height / per_inch + 0.7


def _paint(scene: Scene, ax: Axes) -> Axes:
    spare = max(0, _NARROWEST - scene.width) / 2
    ax.set(xlim=(-spare, scene.width + spare), ylim=(scene.height, 0), aspect="equal")
    ax.set_axis_off()
    for box in scene.boxes:
        _paint_box(ax, box)
    for tag in scene.tags:
        ax.add_artist(_Lettering(Label(tag.text, tag.x, tag.y, "tag"), CAPTION, 3))
    curves = [_curve(line.points) for line in scene.lines]
    colours = [STROKES[line.kind][0] for line in scene.lines]
    widths = [0.75 * STROKES[line.kind][1] for line in scene.lines]
    ax.add_collection(
        PathCollection(curves, facecolors="none", edgecolors=colours, linewidths=widths, zorder=1), autolim=False
    )
    arrows = [_arrow(*line.points[-2:]) for line in scene.lines]
    ax.add_collection(PolyCollection(arrows, facecolors=colours, linewidths=0, zorder=1), autolim=False)
    if scene.legend:
        swatches = [Patch(facecolor=tone.fill, edgecolor=tone.edge, label=tone.meaning) for tone in scene.legend]
        path = [Line2D([], [], color=ALARM, linewidth=2.2, label=FAULT_PATH)] if ALARM in colours else []
        columns = 3 if scene.width > 1.5 * _NARROWEST else 2  # A wider legend would squeeze the graph.
        legend = ax.legend(
            handles=[*swatches, *path], title=scene.title, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns,
            frameon=False, fontsize=8, title_fontsize=8,
        )  # fmt: skip
        for text in (legend.get_title(), *legend.get_texts()):
            text.set(parse_math=False, usetex=False)
    return ax


class _Lettering(Text):
    """Text whose size is in the units of the data, so that it fits its box in axes of any size."""

    def __init__(self, label: Label, ink: str, zorder: int) -> None:
        super().__init__(
            label.x,
            label.y,
            label.text,
            color=ink,
            verticalalignment="center_baseline",
            horizontalalignment="right" if label.style == "badge" else "center" if label.style == "flag" else "left",
            fontweight="bold" if label.style in ("title", "flag") else "normal",
            parse_math=False,
            usetex=False,
            zorder=zorder,
            in_layout=False,
        )
        self._height = FONT_SIZES[label.style] * _DEJAVU

    def draw(self, renderer: RendererBase) -> None:
        pixels = math.dist(*self.get_transform().transform([(0, 0), (0, self._height)]))
        self.set_fontsize(max(1.0, pixels * 72 / self.figure.dpi))
        super().draw(renderer)


def _paint_box(ax: Axes, box: Box) -> None:
    zorder = {"open": 0, "flag": 4}.get(box.kind, 2)
    for patch in (*box.behind, box.face, *box.shares):
        ax.add_artist(
            FancyBboxPatch(
                (box.x + patch.x, box.y + patch.y),
                patch.width,
                patch.height,
                f"round,pad=0,rounding_size={patch.radius}",
                facecolor=patch.fill,
                edgecolor=patch.edge,
                linewidth=2 if box.flagged and patch is box.face else 0.7,
                zorder=zorder,
                in_layout=False,
            )
        )
    for label in box.labels:
        ax.add_artist(_Lettering(label._replace(x=box.x + label.x, y=box.y + label.y), box.ink, max(3, zorder + 1)))


def _curve(points: list[Point]) -> Path:
    controls = [p for (x0, y0), (x, y) in pairwise(points) for p in ((x0, (y0 + y) / 2), (x, (y0 + y) / 2), (x, y))]
    return Path([points[0], *controls], [Path.MOVETO, *[Path.CURVE4] * len(controls)])


def _arrow(before: Point, tip: Point) -> list[Point]:
    back = tip[1] - math.copysign(5, tip[1] - before[1])
    return [tip, (tip[0] - 3, back), (tip[0] + 3, back)]
