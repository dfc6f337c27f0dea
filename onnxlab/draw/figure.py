"""Paint a graph with matplotlib."""

import math
from itertools import pairwise

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.patches import FancyBboxPatch, Patch
from matplotlib.path import Path
from matplotlib.text import Text

from onnxlab.draw.labels import FONT_SIZES, Label
from onnxlab.draw.layout import Point
from onnxlab.draw.overlays import Overlay
from onnxlab.draw.scene import ALARM, LINE, Box, first_scene
from onnxlab.graph.network import Network

_UNITS_PER_INCH = 96
_LARGEST_INCHES = 60
_NARROWEST = 420
_DEJAVU = 0.88  # Matplotlib's font runs wider than a browser's.


def plot_graph(network: Network, overlay: Overlay | None = None, ax: Axes | None = None) -> Axes:
    scene = first_scene(network, overlay)
    spare = max(0, _NARROWEST - scene.width) / 2
    if ax is None:
        per_inch = max(_UNITS_PER_INCH, scene.width / _LARGEST_INCHES, scene.height / _LARGEST_INCHES)
        size = (scene.width + 2 * spare) / per_inch, scene.height / per_inch + 0.7
        ax = plt.subplots(figsize=size, layout="constrained")[1]
    ax.set(xlim=(-spare, scene.width + spare), ylim=(scene.height, 0), aspect="equal")
    ax.set_axis_off()
    for box in scene.boxes:
        _paint_box(ax, box)
    curves = [_curve(line.points) for line in scene.lines]
    ax.add_collection(
        PathCollection(curves, facecolors="none", edgecolors=LINE, linewidths=0.9, zorder=1), autolim=False
    )
    arrows = [_arrow(*line.points[-2:]) for line in scene.lines]
    ax.add_collection(PolyCollection(arrows, facecolors=LINE, linewidths=0, zorder=1), autolim=False)
    if scene.legend:
        swatches = [Patch(facecolor=tone.fill, edgecolor=LINE, label=tone.meaning) for tone in scene.legend]
        ax.legend(
            handles=swatches, title=scene.title, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False,
            fontsize=8, title_fontsize=8,
        )  # fmt: skip
    return ax


class _Lettering(Text):
    """Text whose size is in the units of the data, so that it fits its box in axes of any size."""

    def __init__(self, box: Box, label: Label) -> None:
        super().__init__(
            box.x + label.x,
            box.y + label.y,
            label.text,
            color=box.ink,
            verticalalignment="center_baseline",
            horizontalalignment="right" if label.style == "badge" else "center" if label.style == "flag" else "left",
            fontweight="bold" if label.style in ("title", "flag") else "normal",
            parse_math=False,
            usetex=False,
            zorder=5 if box.kind == "flag" else 3,
            in_layout=False,
        )
        self._height = FONT_SIZES[label.style] * _DEJAVU

    def draw(self, renderer: RendererBase) -> None:
        pixels = math.dist(*self.get_transform().transform([(0, 0), (0, self._height)]))
        self.set_fontsize(max(1.0, pixels * 72 / self.figure.dpi))
        super().draw(renderer)


def _paint_box(ax: Axes, box: Box) -> None:
    ax.add_artist(
        FancyBboxPatch(
            (box.x, box.y),
            box.width,
            box.height,
            f"round,pad=0,rounding_size={box.radius}",
            facecolor=box.fill,
            edgecolor=ALARM if box.flagged else LINE,
            linewidth=2 if box.flagged else 0.6,
            zorder={"open": 0, "flag": 4}.get(box.kind, 2),
        )
    )
    for label in box.labels:
        ax.add_artist(_Lettering(box, label))


def _curve(points: list[Point]) -> Path:
    controls = [p for (x0, y0), (x, y) in pairwise(points) for p in ((x0, (y0 + y) / 2), (x, (y0 + y) / 2), (x, y))]
    return Path([points[0], *controls], [Path.MOVETO, *[Path.CURVE4] * len(controls)])


def _arrow(before: Point, tip: Point) -> list[Point]:
    back = tip[1] - math.copysign(5, tip[1] - before[1])
    return [tip, (tip[0] - 3, back), (tip[0] + 3, back)]
