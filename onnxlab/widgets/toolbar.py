"""The buttons above the graph."""

import ipywidgets as w

from onnxlab.draw.numbers import count
from onnxlab.graph.selection import Selection
from onnxlab.model import FLOAT_TYPES, Model
from onnxlab.transforms.resizes import RESIZE_OPS
from onnxlab.widgets.actions import Actions
from onnxlab.widgets.autocasting import Autocasts
from onnxlab.widgets.checking import Checks
from onnxlab.widgets.controls import button, row
from onnxlab.widgets.history import History
from onnxlab.widgets.running import Runs
from onnxlab.widgets.steps import HALF_NAMES, Step


class Toolbar:
    def __init__(self, commands: Actions, checks: Checks, autocasts: Autocasts, runs: Runs) -> None:
        self._commands, self._autocasts = commands, autocasts
        self._chosen: tuple[str, ...] = ()
        self._dtype = w.Dropdown(options=FLOAT_TYPES, tooltip="The type to cast to", layout={"width": "auto"})
        self._dtype.observe(lambda _: self._name_cast(), "value")
        self._cast = button("", "Cast the selected nodes or, with none selected, all", self._press_cast, "primary")
        self._cast.layout.min_width = "164px"  # Its text follows the selection, and must not move the others.
        self._resize = button("Resize…", "Convert the Resizes, or change their mode", commands.resize)
        self._profile = button("", "Time the selected nodes or, with none selected, the model", runs.profile)
        self._profile.layout.min_width = "80px"
        self._undo = button("Undo", "Go back one change", lambda: commands.move(-1))
        self._redo = button("Redo", "Make the undone change again", lambda: commands.move(1))
        self._diff = button("Diff", "Show on the graph what differs from the reference", commands.differences)
        self._model: Model | None = None
        preview = w.ToggleButton(description="Preview", tooltip="Show each change on the graph before it is made")
        preview.layout.width = "auto"
        preview.observe(lambda change: setattr(commands, "previews", change.new), "value")
        self._rows = [
            row(
                self._dtype,
                self._cast,
                self._resize,
                button("More…", "The other transforms, such as opset, input shapes and edit", commands.more),
                preview,
            ),
            row(
                button("Compare", "Measure the error against the reference, and find its cause", checks.compare),
                button("Autocast", "Search for the fewest nodes to keep in float32", self._press_autocast),
                button("Run", "Run the model and show its outputs", runs.run),
                self._profile,
            ),
            row(
                self._undo,
                self._redo,
                button("History", "List the versions, to jump to one or see what it changed", commands.history),
                self._diff,
            ),
            row(
                button("Code", "Show the changes as Python", commands.code),
                button("Save", "Write the model to a file", commands.save),
                button("Export", "Write the graph as a picture, or as a page to explore", commands.export),
            ),
        ]
        self.widget = row(*self._rows).add_class("onnxlab-toolbar")

    def update(self, history: History, selection: Selection, *, busy: bool) -> None:
        self._chosen = tuple(selection._names)
        self._name_cast()
        self._profile.description = "Profile part" if self._chosen else "Profile"
        if self._model is not history.current.model:
            self._model = history.current.model
            self._resize.layout.display = None if any(node.op in RESIZE_OPS for node in self._model.nodes) else "none"
        possible = {self._undo: history.can_move(-1), self._redo: history.can_move(1)}
        possible[self._diff] = history.reference is not history.current.model
        for control in (control for group in self._rows for control in group.children):
            control.disabled = busy or not possible.get(control, True)

    def _name_cast(self) -> None:
        what = f" {count(len(self._chosen), 'node')}" if self._chosen else ""
        self._cast.description = f"Cast{what} to {self._dtype.value}"

    def _press_cast(self) -> None:
        self._commands.change(Step("cast", (self._dtype.value,), {"nodes": self._chosen} if self._chosen else {}))

    def _press_autocast(self) -> None:
        self._autocasts.start(self._dtype.value if self._dtype.value in HALF_NAMES else HALF_NAMES[0])
