"""The result of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from onnxlab.draw.numbers import error_text
from onnxlab.draw.overlays import Overlay, error_overlay
from onnxlab.draw.pages import report_page
from onnxlab.model import Model
from onnxlab.runtime.generate import GENERATED_NOTE

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Culprit:
    """A node at which a fault that reaches an output begins."""

    node: str
    kind: str
    """`overflow`, `underflow`, `rounding`, `decision` or `quantization`."""
    message: str
    keep: tuple[str, ...]
    """The reference's nodes that must stay float32 to mend it, itself among them."""

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"<Culprit {self.node!r}: {self.kind}>"


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """How far a candidate is from its reference, and why."""

    error: float
    tolerance: float
    culprits: list[Culprit]
    """The worst first. Empty when `ok`, and when the error is spread over many nodes."""
    tensors: "pd.DataFrame"
    """A row for each tensor that both models have, on the worst sample. The manual explains the columns."""
    notes: tuple[str, ...]
    """What is wrong with the outputs, what ran where, and what limits the findings."""
    _candidate: Model
    _made: Mapping[str, float | None]
    """By node, with `None` for a large error that does no harm."""

    @property
    def ok(self) -> bool:
        return self.error <= self.tolerance

    def __bool__(self) -> bool:
        return self.ok

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The candidate's graph, coloured by the error that each node makes, and opened at the culprits."""
        from onnxlab.draw.figure import plot_graph

        return plot_graph(self._candidate.to_networkx(), self._overlay(), ax)

    def _overlay(self) -> Overlay:
        return error_overlay(self._made, {culprit.node: culprit.kind for culprit in self.culprits})

    def __repr__(self) -> str:
        finding = f"; {self.culprits[0].message}" if self.culprits else ""
        generated = "; generated inputs" * (GENERATED_NOTE in self.notes)
        return f"<Report {'ok' if self.ok else 'not ok'}: error {error_text(self.error)}{generated}{finding}>"

    def _repr_html_(self) -> str:
        messages = [culprit.message for culprit in self.culprits]
        return report_page(
            self.error, self.tolerance, messages, self.notes, self._candidate.to_networkx(), self._overlay()
        )
