"""The `errors` of a report or a fix, which may have thousands of rows, in a few sentences."""

import math
import statistics
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np

from onnxlab.draw.numbers import error_text

if TYPE_CHECKING:
    import pandas as pd

_MOST_STEPS = 6


def errors_by(level: str, errors: "pd.DataFrame") -> dict[int, float]:
    """The worst error of each `sample` or `step` in which something was compared."""
    if level not in errors.index.names:
        return {}
    worst = errors.max(axis=1).groupby(level).max().dropna()
    return dict(zip(worst.index.tolist(), worst.tolist(), strict=True))


def worst_output_line(errors: "pd.DataFrame", worst_output: str, tolerance: float) -> Iterator[str]:
    """Nothing for a single output, or for a metric, which has no error for each."""
    if len(worst := errors.max()) > 1:
        over = int((worst > tolerance).sum())
        yield f"Worst output: {worst_output!r}. {_over(over, len(worst), 'outputs')}"


def sample_line(errors: "pd.DataFrame", tolerance: float) -> Iterator[str]:
    if len(values := sorted(errors_by("sample", errors).values())) > 1:
        least, median, most = map(error_text, (values[0], statistics.median(values), values[-1]))
        over = sum(value > tolerance for value in values)
        yield f"By sample: least {least}, median {median}, most {most}. {_over(over, len(values), 'samples')}"


def step_line(errors: "pd.DataFrame", tolerance: float) -> Iterator[str]:
    if len(values := errors_by("step", errors)) > 1:
        steps = list(values)
        shown = dict.fromkeys(steps[index] for index in np.linspace(0, len(steps) - 1, _MOST_STEPS, dtype=int))
        ending = first_step_over(values, tolerance)
        yield f"By step: {', '.join(f'{error_text(values[step])} at {step}' for step in shown)}.{ending}"


def first_step_over(errors: Mapping[int, float], tolerance: float) -> str:
    """A sentence to append, if there is such a step."""
    first = next((step for step, error in errors.items() if error > tolerance), None)
    return "" if first is None else f" Step {first} is the first over the tolerance."


def noise_floor_line(noise_floor: float) -> Iterator[str]:
    if not math.isnan(noise_floor):
        yield f"Noise floor: the reference differs from itself by {error_text(noise_floor)} with the optimizer off."


def _over(over: int, total: int, nouns: str) -> str:
    if over == 0:
        return f"None of the {total:,} {nouns} is over the tolerance."
    return f"{over:,} of {total:,} {nouns} {'is' if over == 1 else 'are'} over the tolerance."
