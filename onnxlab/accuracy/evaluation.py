"""The errors of a candidate on many samples, and how they combine into one."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from onnxlab.errors import InputError
from onnxlab.reports.findings import Finding
from onnxlab.runtime.session import Values

if TYPE_CHECKING:
    import pandas as pd

Aggregate = Literal["max", "mean"] | float
"""How the errors of the samples combine. A number is a quantile."""


def check_aggregate(aggregate: Aggregate) -> None:
    is_quantile = isinstance(aggregate, Real | float) and not isinstance(aggregate, bool) and 0 < aggregate <= 1
    if not is_quantile and not (isinstance(aggregate, str) and aggregate in ("max", "mean")):
        raise InputError(f"`aggregate` is {aggregate!r}, and must be 'max', 'mean' or a quantile such as 0.95.")


def combined(errors: Iterable[float], aggregate: Aggregate) -> float:
    """A quantile is the error of a sample: the smallest that so many of them do not exceed."""
    values = np.fromiter(errors, float)
    if isinstance(aggregate, str):
        return float(values.max() if aggregate == "max" or values.max() == math.inf else values.mean())
    return float(np.quantile(values, aggregate, method="inverted_cdf"))


class Worst(NamedTuple):
    """The run with the largest error."""

    error: float
    sample: int
    step: int
    feeds: Values
    outputs: Mapping[str, float]
    """The relative error of each output."""
    symptom: Finding | None
    """What is wrong with the outputs, if a number cannot say it."""

    @property
    def output(self) -> str:
        return max(self.outputs, key=self.outputs.__getitem__)


class Token(NamedTuple):
    """What both models choose next for one text."""

    sample: int
    step: int
    reference: int
    candidate: int
    kl: float


@dataclass
class Evaluation:
    """It holds a few numbers for each run, and only the inputs of the worst."""

    aggregate: Aggregate
    columns: Sequence[str]
    """The outputs that count, or the name of the metric."""
    rows: dict[tuple[int, int], Sequence[float]] = field(default_factory=dict)
    """By sample and step. A run in which the reference gives no number has none."""
    skipped: set[int] = field(default_factory=set)
    """The samples with such a run."""
    compared: set[str] = field(default_factory=set)
    """The outputs in which the reference gave a number at least once."""
    void: set[str] = field(default_factory=set)
    """Those that were all NaN at least once."""
    tokens: list[Token] = field(default_factory=list)
    later_shapes: set[tuple[str, tuple[int, ...]]] = field(default_factory=set)
    """Each input with the shapes that it has after the first step."""
    worst: Worst | None = None

    @property
    def errors(self) -> dict[int, float]:
        """By sample, the worst over its outputs and steps."""
        found: dict[int, float] = {}
        for (sample, _), row in sorted(self.rows.items()):
            found[sample] = max(found.get(sample, -math.inf), *row)
        return found

    @property
    def error(self) -> float:
        return combined(self.errors.values(), self.aggregate)

    def first(self, number: int) -> "Evaluation":
        """Of so many samples."""
        rows = {key: row for key, row in self.rows.items() if key[0] < number}
        tokens = [token for token in self.tokens if token.sample < number]
        return replace(self, rows=rows, tokens=tokens, skipped={sample for sample in self.skipped if sample < number})

    def has_run(self, first: int) -> bool:
        """Whether so many of the first samples have run, and something was compared."""
        return (
            len(self.rows) + len(self.skipped) >= first
            and bool(self.rows)
            and {*self.errors, *self.skipped} >= {*range(first)}
        )

    def table(self, *, by_step: bool) -> "pd.DataFrame":
        import pandas as pd

        keys = sorted({*self.rows, *((sample, 0) for sample in self.skipped)})
        rows = [self.rows.get(key, [math.nan] * len(self.columns)) for key in keys]
        table = pd.DataFrame(rows, pd.MultiIndex.from_tuples(keys, names=["sample", "step"]), list(self.columns))
        return table if by_step else table.droplevel("step")

    def token_table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(sorted(self.tokens, key=lambda token: token[:2]), columns=list(Token._fields))

    def notes(self) -> Iterator[Finding]:
        total = len({*self.errors, *self.skipped})
        if self.skipped:
            yield Finding("samples_skipped", number=len(self.skipped), total=total, index=min(self.skipped))
        if self.aggregate != "max" and total > 1:
            yield Finding(
                "aggregated", aggregate=self.aggregate, total=len(self.errors), worst=max(self.errors.values())
            )
        by_step: dict[int, float] = {}
        for (_, step), row in self.rows.items():
            by_step[step] = max(by_step.get(step, -math.inf), *row)
        if len(by_step) > 1:
            first, last, worst = min(by_step), max(by_step), max(by_step, key=by_step.__getitem__)
            figures = {"first": by_step[first], "last": by_step[last], "worst": by_step[worst], "step": worst}
            yield Finding("steps", number=last + 1, **figures)
        if self.tokens:
            other = [token for token in self.tokens if token.reference != token.candidate]
            kl = [token.kl for token in self.tokens]
            yield Finding("divergence", mean=float(np.mean(kl)), worst=max(kl))
            if earliest := min(other, key=lambda token: (token.step, token.sample), default=None):
                yield Finding("token_differs", **earliest._asdict(), number=len(other), total=len(self.tokens))
            else:
                yield Finding("same_tokens", total=len(self.tokens))
