"""The error along the depth of a model, as a small chart whose dots select their nodes."""

import math
from collections.abc import Collection

from onnxlab.accuracy.report import Report
from onnxlab.draw.markup import Html, aside, join, tag
from onnxlab.draw.numbers import error_text

_HEIGHT, _BAND, _MARGIN = 96, 16, 5
_DECADES, _MOST_DOTS = 7, 600


def depth_chart(report: Report, selected: Collection[str]) -> Html:
    """inf and NaN lie in a band above the scale."""
    table, culprits = report.tensors, report._kinds
    if table.empty:
        return Html()
    worst = table.groupby("depth").error.max()
    worst = worst[worst > 0]  # Shape arithmetic is exact.
    sizes = [size for size in (*table.made, *worst, report.tolerance) if 0 < size < math.inf]
    high = math.ceil(math.log10(max(sizes, default=1)))
    low = min(high - 2, max(math.floor(math.log10(min(sizes, default=1))), high - _DECADES))
    deepest = max(1, table.depth.max())

    def x(depth: float) -> str:
        return f"{2 + 96 * depth / deepest:.2f}"

    def y(size: float) -> str:
        up = (max(low, math.log10(size)) - low) / (high - low) if 0 < size < math.inf else 0
        return f"{_BAND / 2 if math.isinf(size) else _HEIGHT - _MARGIN - up * (_HEIGHT - _MARGIN - _BAND - 4):.1f}"

    points = " ".join(f"{x(depth)},{y(size)}" for depth, size in zip(worst.index, worst, strict=True))
    lines = [tag("polyline", points=points), tag("path", d=f"M0 {y(report.tolerance)}H100")]
    # A culprit that only amplifies makes no error of its own.
    made = table.assign(made=table.made.where((table.made > 0) | ~table.node.isin(culprits), table.error))
    made = made[made.made > 0].sort_values("made")
    is_marked = made.node.isin({*culprits, *selected})
    dots = (
        tag(
            "circle",
            tag("title", f"{row['node']} makes an error of {error_text(row['made'])}"),
            cx=f"{x(row['depth'])}%",
            cy=y(row["made"]),
            class_="onnxlab-link"
            + (" onnxlab-culprit" if row["node"] in culprits else "")
            + (" onnxlab-chosen" if row["node"] in selected else ""),
            **{"data-node": row["node"]},
        )
        for part in (made[~is_marked], made[is_marked])
        for row in part.tail(_MOST_DOTS).to_dict("records")
    )
    ticks = (tag("text", error_text(size, 1), x="-3", y=y(size)) for size in (math.inf, 10.0**high, 10.0**low))
    band = tag("rect", width="100%", height=str(_BAND))
    stretched = tag("svg", lines, viewBox=f"0 0 100 {_HEIGHT}", preserveAspectRatio="none")
    key = "Input to output. Dots: error made. Line: the worst tensor."
    return join(tag("svg", band, ticks, stretched, dots, height=str(_HEIGHT), class_="onnxlab-depth"), aside(key))
