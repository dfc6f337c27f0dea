"""The buttons that run a model as it is: Run, Profile, and the choice of a device."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Protocol

import ipywidgets as w

from onnxlab.draw.markup import Html, aside, line, page
from onnxlab.draw.numbers import count
from onnxlab.graph.selection import Selection
from onnxlab.model import Model
from onnxlab.runtime.device_status import devices
from onnxlab.runtime.generate import GENERATED_NOTE, generate
from onnxlab.runtime.inputs import Sample, prepare
from onnxlab.runtime.profiling import Profile
from onnxlab.runtime.progress import Progress
from onnxlab.widgets.conditions import Conditions
from onnxlab.widgets.controls import WIDE, button, row, text
from onnxlab.widgets.history import History
from onnxlab.widgets.jobs import Jobs, Parts
from onnxlab.widgets.profile_view import ProfileView
from onnxlab.widgets.run_forms import Choice, device_list, input_form, output_viewer
from onnxlab.widgets.saving import save_form, stem_of


class Screen(Protocol):
    selection: Selection

    def _redraw(self, colouring: str | None = None) -> None: ...


class Runs:
    def __init__(self, history: History, screen: Screen, jobs: Jobs, conditions: Conditions) -> None:
        self._history, self._screen, self._jobs, self._conditions = history, screen, jobs, conditions
        self._view: ProfileView | None = None

    def follow(self, selected: Collection[str]) -> None:
        if self._view is not None:
            self._view.follow(selected)

    def devices(self) -> None:
        def use(name: str, progress: Progress) -> None:
            self._conditions.use_device(name)
            self._history.forget_reports()
            self._screen._redraw()
            self._jobs.panel.show("Device", page(line(f"Run, Profile, Compare and Autocast now use {name}.")))

        def work(progress: Progress) -> None:
            def choose(name: str) -> None:
                self._jobs.start(f"Starting {name}", partial(use, name))

            self._jobs.panel.show("Devices", *device_list(devices(), self._conditions.device_name, choose))

        self._jobs.start("Trying each device", work)

    def inputs(self) -> None:
        self._jobs.panel.show("Run", *self._form())

    def run(self, choice: Choice | None = None) -> None:
        model, conditions = self._history.current.model, self._conditions

        def work(progress: Progress) -> None:
            if choice is not None:
                conditions.use_inputs(model, *choice())
            outputs = model.run(conditions.sample(model), device=conditions.device)
            notes = page(map(aside, conditions.notes))
            self._jobs.panel.show("Outputs", outputs._repr_html_(), notes, *output_viewer(outputs), *self._form())

        self._jobs.start("Running", work, self._form)

    def _form(self) -> Parts:
        return input_form(self._history.current.model, self._conditions, self.run)

    def profile(self) -> None:
        version, chosen, conditions = self._history.current, self._screen.selection, self._conditions

        def work(progress: Progress) -> None:
            model, sample, notes = version.model, conditions.sample(version.model), conditions.notes
            if chosen:
                progress(0, "Computing what the selection reads")
                notes = [
                    f"Only the {count(len(chosen), 'selected node')}.",
                    *notes,
                    *([GENERATED_NOTE] if sample is None else []),
                ]
                model, sample = _cut_out(model, chosen, sample)
            profile = model.profile(sample, device=conditions.device, progress=progress)
            what = f", {count(len(chosen), 'node')}" if chosen else ""
            title = f"Version {self._history.versions.index(version)} on {profile.device}{what}"
            version.profiles.append((title, profile))
            self._screen._redraw("time")
            self._show(profile, page(map(aside, notes)))

        self._jobs.start("Profiling", work, self._form)

    def _show(self, profile: Profile, notes: Html) -> None:
        self._view = ProfileView(profile, self._screen.selection._names)
        others = [entry for version in self._history.versions for entry in version.profiles if entry[1] is not profile]
        export = button("Export…", "Write a trace for Perfetto, or a table", partial(self._export, profile, notes))
        parts = [profile._summary, notes]
        remarks = page(map(aside, profile.notes))
        self._jobs.panel.show("Profile", *parts, *_versus(profile, others), *self._view.parts, remarks, row(export))

    def _export(self, profile: Profile, notes: Html) -> None:
        def work(path: Path, progress: Progress) -> None:
            self._show(profile, page(notes, line(f"Wrote {profile.save(path)}.")))

        hint = "End the name in .json for a trace that Perfetto opens, or in .csv for the table. "
        name = f"{stem_of(self._history)}.trace.json"
        form = save_form(name, hint, lambda path: self._jobs.start("Exporting", partial(work, path)))
        self._jobs.panel.show("Export the profile", *form)


def _cut_out(model: Model, nodes: Selection, sample: Sample | None) -> tuple[Model, Sample]:
    """`nodes` as a model, and the values that reach them in a run of the whole."""
    part, run = model.extract(nodes), partial(model.run, faithful=False)
    values = generate(model._ir, run) if sample is None else prepare(model._ir, sample)
    inner = [tensor.name for tensor in part.inputs if tensor.name not in values]
    values = {**values, **(run(values, outputs=inner) if inner else {})}
    return part, {tensor.name: values[tensor.name] for tensor in part.inputs}


def _versus(profile: Profile, others: list[tuple[str, Profile]]) -> list[w.Widget]:
    if not others:
        return []
    options = [("Compare with an earlier profile…", None), *((f"{i}. {t}", p) for i, (t, p) in enumerate(others, 1))]
    choice, shown = w.Dropdown(options=options, layout=WIDE), text(page())
    choice.observe(
        lambda c: setattr(shown, "value", "" if c.new is None else c.new.versus(profile)._repr_html_()), "value"
    )
    return [row(choice), shown]
