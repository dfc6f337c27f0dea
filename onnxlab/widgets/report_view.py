"""A comparison in the side panel: its findings as cards, and a chart that follows the selection."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import ipywidgets as w

from onnxlab.draw.markup import Html, aside, first, heading, line, page, tag
from onnxlab.draw.numbers import count
from onnxlab.draw.pages import finding, verdict
from onnxlab.precision.findings import Culprit
from onnxlab.precision.report import Report
from onnxlab.precision.shares import divide
from onnxlab.widgets.controls import button, row, text
from onnxlab.widgets.depth_view import depth_chart
from onnxlab.widgets.links import node_link, share_bar

INTEGER_KINDS = ("quantization", "clipping")
_MOST_RISKS, _MOST_BARS = 5, 16


class Commands(NamedTuple):
    reveal: Callable[[str], None]
    keep: Callable[[Sequence[Culprit]], None] | None
    """`None` for a model that is neither cast nor quantized."""
    values: Callable[[str], None]
    scopes: Callable[[], None]
    save: Callable[[], None]


class ReportView:
    def __init__(self, report: Report, commands: Commands, selected: Collection[str]) -> None:
        self._report, self._commands, self._measured = report, commands, set(report.tensors.node)
        self._selected, self._chart = selected, text(page()).add_class("onnxlab-output")
        self._values = button(
            "Selected node's values", "Draw its result in both models", lambda: commands.values(*self._selected)
        )
        symptoms = int(math.isinf(report.error))  # The first note then says what is wrong with the outputs.
        risks = [line(node_link(risk.node, risk.message)) for risk in report.risks[:_MOST_RISKS]]
        self.parts: list[w.Widget | str] = [
            page(verdict(report.error, report.tolerance), map(line, report.notes[:symptoms])),
            self._chart,
            row(
                self._values,
                button("Scopes", "Measure each scope's share of the error", commands.scopes),
                button("Save report…", "Write one page to attach to a bug report", commands.save),
            ).add_class("onnxlab-edits"),
            *self._cards(),
            scope_bars(report) if report._shares else page(),
            page([heading("Risks"), *risks] * bool(risks), map(aside, report.notes[symptoms:])),
        ]
        self.follow(selected)

    def follow(self, selected: Collection[str]) -> None:
        if self._chart.comm is not None:  # The panel may have gone on to something else.
            self._selected, self._chart.value = selected, str(page(depth_chart(self._report, selected)))
            self._values.disabled = len(selected) != 1 or self._measured.isdisjoint(selected)

    def _cards(self) -> Iterator[w.Widget | str]:
        culprits, (reveal, keep, values, *_) = self._report.culprits, self._commands
        mendable = [culprit for culprit in culprits if culprit.keep]
        if len(culprits) > 1:
            tally = text(page(tag("b", count(len(culprits), "finding"))))
            tip = "Keep what each of the findings needs"
            yield row(tally, button("Mend all", tip, partial(keep, mendable))) if keep and mendable else tally
        for culprit in culprits:
            buttons = [button("Show", "Select this node", partial(reveal, culprit.node))]
            if keep is not None and culprit in mendable:
                tip = f"Cast again, without {count(len(culprit.keep), 'node')}: {first(culprit.keep, 6)}"
                tip = "Dequantize this layer" if culprit.kind in INTEGER_KINDS else tip
                buttons.insert(0, button("Keep in float32", tip, partial(keep, [culprit]), "primary"))
            if culprit.node in self._measured:
                buttons.append(button("Values", "Draw its result in both models", partial(values, culprit.node)))
            yield from (page(finding(culprit.message)), row(*buttons))


def scope_bars(report: Report) -> Html:
    shares, parts = list(report.shares().items())[:_MOST_BARS], divide(report._bench)
    longest = max((share for _, share in shares), default=0) or 1
    return page(
        share_bar(scope, f"{share:.0%}", share / longest, 0, (pair.node for pair in parts[scope]))
        for scope, share in shares
    )
