"""What the buttons that change or save a model do. Work changes the history only once it has succeeded."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import ipywidgets as w

from onnxlab.difference.result import Diff, diff
from onnxlab.draw.markup import line, page, tag
from onnxlab.runtime.progress import Progress
from onnxlab.widgets.conditions import Conditions
from onnxlab.widgets.controls import button, row
from onnxlab.widgets.findings import diff_list, problem_cards
from onnxlab.widgets.forms import Forms
from onnxlab.widgets.history import History, Version
from onnxlab.widgets.history_list import history_list
from onnxlab.widgets.jobs import Jobs, Parts
from onnxlab.widgets.resized import resized
from onnxlab.widgets.saving import model_name, save_form, stem_of
from onnxlab.widgets.steps import Step


class Screen(Protocol):
    selection: Any

    def _refresh(self) -> None: ...
    def _commit(self, version: Version, progress: Progress) -> None: ...
    def _show_diff(self, diff: Diff) -> None: ...
    def _end_diff(self) -> None: ...
    def _export(self, path: Path, progress: Progress) -> Path: ...
    def _reveal(self, node: str) -> None: ...
    def _notify(self, text: str) -> None: ...
    def code(self) -> str: ...


class Actions:
    def __init__(self, history: History, screen: Screen, jobs: Jobs, conditions: Conditions) -> None:
        self._history, self._screen, self._conditions = history, screen, conditions
        self._jobs, self._panel, self._start = jobs, jobs.panel, jobs.start
        self._drafts: dict[str, str] = {}
        self.previews = False

    def change(self, step: Step, retry: Callable[[], Parts] = tuple) -> None:
        def work(progress: Progress) -> None:
            before = self._history.current
            version = before.then(step)
            changes = version.model.changes
            if not any(change.applied for change in changes) and step.method != "edit":
                self._panel.show("Nothing changed", changes._repr_html_())
                return
            pictures = (
                resized(before.model, version.model, self._conditions.sample(before.model))
                if step.method == "set_resize_mode"
                else []
            )
            if self.previews:
                self._preview(version, pictures, progress)
                return
            self._screen._commit(version, progress)
            self._panel.show("Changed", *pictures, changes._repr_html_())

        self._start("Changing the model", work, retry)

    def _preview(self, version: Version, pictures: Sequence[w.Widget | str], progress: Progress) -> None:
        def apply(progress: Progress) -> None:
            self._screen._commit(version, progress)
            self._panel.show("Changed", version.model.changes._repr_html_())

        def accept() -> None:
            self._panel.take_leave()
            self._screen._end_diff()
            self._start("Changing the model", apply)

        def discard() -> None:
            self._screen._end_diff()
            self._screen._notify("The previewed change was not made.")

        found = diff(self._history.current.model, version.model)
        progress(1.0, "Drawing")
        choices = row(
            button("Apply", "Make this change", accept, "primary"),
            button("Discard", "Leave the model as it is", self._panel.clear),
        )
        self.show_diff(found, "Preview: nothing has changed yet", choices, *pictures, leave=discard)

    def show_diff(
        self, found: Diff, title: str = "Differences", *first: w.Widget | str, leave: Callable[[], None] | None = None
    ) -> None:
        """On the graph, for as long as the panel lists it."""
        self._panel.show(title, *first, diff_list(found), leave=leave or self._screen._end_diff)
        self._screen._show_diff(found)

    def differences(self) -> None:
        def work(progress: Progress) -> None:
            found = diff(self._history.reference, self._history.current.model)
            progress(1.0, "Drawing")
            self.show_diff(found, "Differences from the reference")

        self._start("Finding the differences", work)

    def history(self) -> None:
        def jump(number: int) -> None:
            self.move(self._history.distance_to(number))
            self.history()

        def changes(number: int, progress: Progress) -> None:
            before, after = self._history.versions[number - 1 : number + 1]
            back = row(button("Back", "Go back to the history", self.history))
            self.show_diff(diff(before.model, after.model), f"What step {number} changed", back)

        rows = history_list(self._history, jump, lambda number: self._start("Comparing", partial(changes, number)))
        self._panel.show("History", *rows)

    def resize(self) -> None:
        self._panel.show("Resize", *self._forms().resize_menu())

    def more(self) -> None:
        self._panel.show("Transform", *self._forms().more_menu())

    def _forms(self) -> Forms:
        history = self._history
        reference = history.reference if history.is_quantized_twin else None
        return Forms(history.current.model, reference, lambda: list(self._screen.selection), self.change, self._drafts)

    def problems(self) -> None:
        if not self._jobs.busy:
            self._panel.show("Problems", *problem_cards(self._history.current.model.check(), self._screen._reveal))

    def move(self, distance: int) -> None:
        self._jobs.background.stop_and_wait()
        if self._history.can_move(distance):
            self._history.move(distance)
            self._screen._refresh()

    def code(self) -> None:
        self._panel.show("Code", page(tag("pre", self._screen.code())))

    def save(self) -> None:
        def work(path: Path, progress: Progress) -> None:
            self._history.current.model.save(path)
            self._panel.show("Saved", page(line(str(path))))

        form = save_form(model_name(self._history), "", lambda path: self._start("Saving", partial(work, path)))
        self._panel.show("Save as", *form)

    def export(self) -> None:
        def work(path: Path, progress: Progress) -> None:
            written = self._screen._export(path, progress)
            self._panel.show("Exported", page(line(str(written))), leave=self._panel.take_leave())

        hint = "End the name in .svg or .png for what is open now, or in .html for a page that explores it all. "
        name = f"{stem_of(self._history)}.html"
        form = save_form(name, hint, lambda path: self._start("Exporting", partial(work, path), stays=True))
        self._panel.show("Export", *form, leave=self._panel.take_leave())
