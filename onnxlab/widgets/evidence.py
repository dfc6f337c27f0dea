"""The measurements behind the verdict of a report or a fix: its errors by output, sample and step."""

import math
from collections.abc import Mapping

from onnxlab.accuracy.report import Report
from onnxlab.draw.errors import errors_by, noise_floor_line, sample_line, step_line, worst_output_line
from onnxlab.draw.markup import Html, aside, join, line, tag
from onnxlab.draw.numbers import error_text
from onnxlab.search.result import Fix
from onnxlab.widgets.error_scale import ErrorScale

_MOST_DOTS = 64


def evidence(result: Report | Fix) -> Html:
    errors, tolerance = result.errors, result.tolerance
    return join(
        map(line, worst_output_line(errors, result.worst_output, tolerance)),
        map(line, sample_line(errors, tolerance)),
        map(line, step_line(errors, tolerance)),
        _step_chart(errors_by("step", errors), tolerance),
    )


def noise_floor(result: Report | Fix) -> Html:
    """One that is over the tolerance stands before the verdict instead."""
    return join(map(aside, () if result._sensitivity else noise_floor_line(result.noise_floor)))


def _step_chart(errors: Mapping[int, float], tolerance: float) -> Html:
    if len(errors) < 2:
        return Html()
    scale, last = ErrorScale.of(errors.values(), tolerance), max(errors)
    stride = math.ceil(len(errors) / _MOST_DOTS)
    dots = (
        tag(
            "circle",
            tag("title", f"Step {step}: {error_text(error)}"),
            cx=f"{scale.x(step / last)}%",
            cy=scale.y(error),
        )
        for step, error in list(errors.items())[::stride]
    )
    chart = scale.chart([(step / last, error) for step, error in errors.items()], dots)
    return join(chart, aside(f"The worst error of steps 0 to {last:,}. Dashed: the tolerance."))
