"""A comparison in the side panel: its findings as cards, and a chart that follows the selection."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import ipywidgets as w

from onnxlab.accuracy.report import Report
from onnxlab.accuracy.shares import divide
from onnxlab.draw.markup import Html, aside, first, heading, line, page, tag
from onnxlab.draw.numbers import count
from onnxlab.draw.pages import finding, verdict
from onnxlab.reports.findings import Culprit
from onnxlab.reports.html import finding_group
from onnxlab.widgets.controls import button, row, text
from onnxlab.widgets.depth_view import depth_chart
from onnxlab.widgets.evidence import evidence, noise_floor
from onnxlab.widgets.links import node_link, share_bar

INTEGER_KINDS = ("quantization", "clipping")
_OUTPUT_NOTES = ("output_shape", "output_non_finite", "run_fails")
_TOKEN_NOTES = ("divergence", "token_differs", "same_tokens")
_MOST_RISKS, _MOST_BARS = 5, 16


class Commands(NamedTuple):
    reveal: Callable[[Sequence[str]], None]
    keep: Callable[[Sequence[Culprit]], None] | None
    """`None` for a model that is neither cast nor quantized."""
    values: Callable[[str], None]
    scopes: Callable[[], None]
    save: Callable[[], None]


class ReportView:
    """The parts of the side panel for one report."""

    def __init__(self, report: Report, commands: Commands, selected: Collection[str]) -> None:
        self._report, self._commands, self._measured = report, commands, set(report.tensors.node)
        self._selected, self._chart = selected, text(page()).add_class("onnxlab-output")
        self._values = button(
            "Selected node's values", "Draw its result in both models", lambda: commands.values(*self._selected)
        )
        symptoms = [line(str(note)) for note in report.note_data if note.kind in _OUTPUT_NOTES]
        tokens = [line(str(note)) for note in report.note_data if note.kind in _TOKEN_NOTES]
        elsewhere = (*_OUTPUT_NOTES, *_TOKEN_NOTES, "noise_floor", "branches_never_ran")
        notes = [aside(str(note)) for note in report.note_data if note.kind not in elsewhere]
        sensitivity = finding(str(report._sensitivity)) if report._sensitivity else ""
        risks = [line(node_link(group.nodes[0], group.message)) for group in report.risk_groups[:_MOST_RISKS]]
        self.parts: list[w.Widget | str] = [
            page(
                sensitivity,
                verdict(report.error, report.tolerance),
                symptoms,
                evidence(report, *tokens, is_open=not report.culprits),
            ),
            self._chart,
            row(
                self._values,
                button("Scopes", "Measure each scope's share of the error", commands.scopes),
                button("Save report…", "Write one page to attach to a bug report", commands.save),
            ).add_class("onnxlab-edits"),
            *self._cards(),
            scope_bars(report) if report._shares else page(),
            page([heading("Risks"), *risks] if risks else [], notes, noise_floor(report)),
            page(heading("Coverage"), map(aside, report.coverage.sentences)),
        ]
        self.follow(selected)

    def follow(self, selected: Collection[str]) -> None:
        if self._chart.comm is not None:  # The panel may have gone on to something else.
            self._selected, self._chart.value = selected, str(page(depth_chart(self._report, selected)))
            self._values.disabled = len(selected) != 1 or self._measured.isdisjoint(selected)

    def _cards(self) -> Iterator[w.Widget | str]:
        groups, (reveal, keep, values, *_) = self._report.findings, self._commands
        fixable = [culprit for culprit in self._report.culprits if culprit.keep]
        if len(groups) > 1:
            number = text(page(tag("b", count(len(groups), "finding"))))
            tip = "Keep in float32 what each of the findings needs"
            yield row(number, button("Fix all", tip, partial(keep, fixable))) if keep and fixable else number
        for group in groups:
            tip = "Select these nodes" if group.place else "Select this node"
            buttons = [button("Show", tip, partial(reveal, group.nodes))]
            kept = list(dict.fromkeys(node for culprit in group.members for node in culprit.keep))
            if keep is not None and kept:
                tip = "Dequantize" if group.kind in INTEGER_KINDS else "Cast again, without"
                tip += f" {count(len(kept), 'node')}: {first(kept, 6)}"
                buttons.insert(0, button("Keep in float32", tip, partial(keep, group.members), "primary"))
            if group.nodes[0] in self._measured:
                buttons.append(button("Values", "Draw its result in both models", partial(values, group.nodes[0])))
            yield from (page(finding_group(group)), row(*buttons))


def scope_bars(report: Report) -> Html:
    shares, parts = list(report.shares().items())[:_MOST_BARS], divide(report._models)
    longest = max((share for _, share in shares), default=0) or 1
    return page(
        share_bar(scope, f"{share:.0%}", share / longest, 0, (pair.node for pair in parts[scope]))
        for scope, share in shares
    )
