"""Check a learner's answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from onnxlab.draw.markup import aside, line, page, tag
from onnxlab.draw.pages import GOOD
from onnxlab.draw.scene import ALARM

_UNANSWERED = "Not answered yet. Put your answer in place of the three dots, and run the cell again."


@dataclass(frozen=True, repr=False)
class Marks:
    """How an answer did."""

    _rows: tuple[tuple[str, bool, str], ...]
    """Each demand, whether it is met, and what its test raised."""

    @property
    def ok(self) -> bool:
        """Whether there is an answer, and it meets every demand."""
        return bool(self._rows) and all(is_met for _, is_met, _ in self._rows)

    def __repr__(self) -> str:
        lines = (f"{'yes' if is_met else 'no '} {demand} {error}".strip() for demand, is_met, error in self._rows)
        return "\n".join(lines) or _UNANSWERED

    def _repr_html_(self) -> str:
        if not self._rows:
            return page(aside(_UNANSWERED))
        rows = (
            line(tag("b", "✓ " if is_met else "✗ ", style=f"color:{GOOD if is_met else ALARM}"), demand, aside(error))
            for demand, is_met, error in self._rows
        )
        return page(rows, line(tag("b", "Right." if self.ok else "Not yet.")))


def check(answer: Any, demands: Mapping[str, Callable[[Any], Any]]) -> Marks:
    """Try `answer` on each of `demands`, which map a sentence to its test. `...` counts as no answer yet.

    A test that raises an error has failed, and shows the error.

    Examples:
        >>> check(4, {"It is even.": lambda n: n % 2 == 0, "It has a length.": len}).ok
        False
    """

    def mark(demand: str) -> tuple[str, bool, str]:
        try:
            return demand, bool(demands[demand](answer)), ""
        except Exception as error:  # A wrong answer can be anything.
            return demand, False, f"{type(error).__name__}: {error}"

    return Marks(() if answer is ... else tuple(map(mark, demands)))
