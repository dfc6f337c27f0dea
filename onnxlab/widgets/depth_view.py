"""The error along the depth of a model, as a small chart whose dots select their nodes."""

from collections.abc import Collection

from onnxlab.accuracy.report import Report
from onnxlab.draw.markup import Html, aside, join, tag
from onnxlab.draw.numbers import error_text
from onnxlab.widgets.error_scale import ErrorScale

_MOST_DOTS = 600


def depth_chart(report: Report, selected: Collection[str]) -> Html:
    table, culprits = report.tensors, report._kinds
    if table.empty:
        return Html()
    worst = table.groupby("depth").error.max()
    worst = worst[worst > 0]  # Shape arithmetic is exact.
    scale, deepest = ErrorScale.of([*table.made, *worst], report.tolerance), max(1, table.depth.max())
    # A culprit that only amplifies makes no error of its own.
    made = table.assign(made=table.made.where((table.made > 0) | ~table.node.isin(culprits), table.error))
    made = made[made.made > 0].sort_values("made")
    is_marked = made.node.isin({*culprits, *selected})
    dots = (
        tag(
            "circle",
            tag("title", f"{row['node']} makes an error of {error_text(row['made'])}"),
            cx=f"{scale.x(row['depth'] / deepest)}%",
            cy=scale.y(row["made"]),
            class_="onnxlab-link"
            + (" onnxlab-culprit" if row["node"] in culprits else "")
            + (" onnxlab-chosen" if row["node"] in selected else ""),
            **{"data-node": row["node"]},
        )
        for part in (made[~is_marked], made[is_marked])
        for row in part.tail(_MOST_DOTS).to_dict("records")
    )
    key = "Input to output. Dots: error made. Line: the worst tensor."
    return join(scale.chart(zip(worst.index / deepest, worst, strict=True), dots), aside(key))
