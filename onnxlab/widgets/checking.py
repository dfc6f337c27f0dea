"""The buttons that measure a model against its reference and fix it: Compare and Keep."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol

import ipywidgets as w

from onnxlab.accuracy.compare import compare
from onnxlab.accuracy.report import Report
from onnxlab.draw.markup import aside, first, line, page, tag
from onnxlab.draw.numbers import count
from onnxlab.draw.pages import finding
from onnxlab.errors import InputError
from onnxlab.graph.selection import Selection
from onnxlab.reports.findings import Culprit
from onnxlab.runtime.progress import Progress
from onnxlab.widgets.conditions import Conditions
from onnxlab.widgets.controls import button, picture, row
from onnxlab.widgets.criteria import Criteria, criteria_form
from onnxlab.widgets.history import History, Version, narrow_type
from onnxlab.widgets.jobs import Jobs
from onnxlab.widgets.report_view import INTEGER_KINDS, Commands, ReportView, scope_bars
from onnxlab.widgets.saving import save_form, stem_of


class Screen(Protocol):
    selection: Selection

    def _redraw(self, colouring: str | None = None) -> None: ...
    def _commit(self, version: Version, progress: Progress) -> None: ...


class Checks:
    """Runs a comparison as a job, shows its report, and applies its fixes."""

    def __init__(self, history: History, screen: Screen, jobs: Jobs, conditions: Conditions) -> None:
        self._history, self._screen, self._conditions = history, screen, conditions
        self._panel, self._start = jobs.panel, jobs.start
        self._view: ReportView | None = None

    def follow(self, selected: Collection[str]) -> None:
        if self._view is not None:
            self._view.follow(selected)

    def options(self) -> None:
        self._panel.show("Options", *self._form())

    def _form(self) -> list[w.Widget | str]:
        def use(read: Callable[[], Criteria], progress: Progress) -> None:
            if (criteria := read()) != self._conditions.criteria:
                self._conditions.criteria = criteria
                self._history.forget_reports()
                self._screen._redraw()
            self._panel.show("Options", page(line("Compare and Autocast now use these.")), *self._form())

        model, now = self._history.current.model, self._conditions.criteria
        return criteria_form(model, now, lambda read: self._start("Checking", partial(use, read), self._form))

    def compare(self) -> None:
        def work(progress: Progress) -> None:
            version, reference = self._history.current, self._history.reference
            if reference is version.model and self._conditions.device_name == "cpu":
                raise InputError(
                    "There is nothing to compare yet. Cast the model first, or set the explorer's `reference`."
                )
            version.report = compare(
                reference,
                version.model,
                self._conditions.inputs(version.model),
                device=self._conditions.device,
                progress=progress,
                **self._conditions.criteria.keywords,
            )
            version.remarks = self._conditions.notes
            self.refresh()

        self._start("Comparing", work)

    def refresh(self) -> None:
        """Show the current version, with its report if it has one."""
        self._screen._redraw(None if self._history.current.report is None else "error")
        self._show_report()

    def _show_report(self) -> None:
        version = self._history.current
        if (report := version.report) is None:
            self._panel.clear()
            return
        commands = Commands(
            reveal=partial(setattr, self._screen, "selection"),
            keep=self._keep if narrow_type(version.model) or self._history.is_quantized_twin else None,
            values=partial(self._values, report),
            scopes=partial(self._scopes, report),
            save=partial(self._save, report),
        )
        self._view = ReportView(report, commands, self._screen.selection._names)
        self._panel.show("Comparison", *self._view.parts, page(map(aside, version.remarks)))

    def _back(self) -> list[w.Widget]:
        return [row(button("Back", "Go back to the findings", self._show_report))]

    def _aside(self, doing: str, title: str, make: Callable[[], w.Widget | str]) -> None:
        def work(progress: Progress) -> None:
            made = make()
            self._panel.show(title, *self._back(), made)

        self._start(doing, work, self._back)

    def _values(self, report: Report, node: str) -> None:
        from onnxlab.draw.tensors import tensor_png

        self._aside("Computing the tensor in both models", "Values", lambda: picture(tensor_png(*report._values(node))))

    def _scopes(self, report: Report) -> None:
        self._aside("Running with one scope changed at a time", "Share of the error", lambda: scope_bars(report))

    def _save(self, report: Report) -> None:
        def write(path: Path) -> None:
            self._aside("Writing the report", "Saved", lambda: page(line(str(report.save(path)))))

        hint = "One page with the findings, and without weights or input values. "
        form = save_form(f"{stem_of(self._history)}.report.html", hint, write)
        self._panel.show("Save the report", *form, *self._back())

    def _keep(self, culprits: Sequence[Culprit]) -> None:
        def work(progress: Progress) -> None:
            history, layers = self._history, [culprit for culprit in culprits if culprit.kind in INTEGER_KINDS]
            names = list(dict.fromkeys(node for culprit in layers or culprits for node in culprit.keep))
            if layers:
                version = history.current.then(history.dequantizing(history.current.model, names))
            else:
                version = history.keeping(names)
            losses = history.losses(version)
            self._screen._commit(version, progress)
            done = line(tag("b", f"{count(len(names), 'node')} kept in float32. "), "Compare again to check it.")
            self._panel.show("Changed", page(done, map(finding, losses), aside(first(names, 8))))

        self._start("Fixing", work)
