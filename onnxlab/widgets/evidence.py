"""The measurements behind the verdict of a report or a fix: its errors by output, sample and step."""

import math
from collections.abc import Mapping

from onnxlab.accuracy.report import Report
from onnxlab.draw.errors import errors_by, first_step_over, noise_floor_line, sample_line, worst_output_line
from onnxlab.draw.markup import Html, aside, join, line, tag
from onnxlab.draw.numbers import error_text
from onnxlab.search.result import Fix
from onnxlab.widgets.error_scale import ErrorScale

_MOST_DOTS = 64


def evidence(result: Report | Fix, *more: Html, is_open: bool = True) -> Html:
    """Closed, it takes one line, and leaves the room to the findings."""
    errors, tolerance = result.errors, result.tolerance
    output = [*worst_output_line(errors, result.worst_output, tolerance)]
    samples, steps = [*sample_line(errors, tolerance)], errors_by("step", errors)
    levels = [name for name, has in (("output", output), ("sample", samples), ("step", len(steps) > 1)) if has]
    if not levels:
        return join(more)
    title = tag("summary", f"The error by {', by '.join(levels)}")
    parts = map(line, [*output, *samples]), _step_chart(steps, tolerance), more
    return tag("details", title, *parts, **({"open": ""} if is_open else {}))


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
    return join(chart, aside(f"Steps 0 to {last:,}. Dashed: the tolerance.{first_step_over(errors, tolerance)}"))
