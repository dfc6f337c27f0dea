"""The line below the graph."""

from onnxlab.draw.markup import page, tag
from onnxlab.draw.numbers import count
from onnxlab.widgets.actions import Actions
from onnxlab.widgets.checking import Checks
from onnxlab.widgets.controls import button, row, text
from onnxlab.widgets.running import Runs


class StatusBar:
    def __init__(self, actions: Actions, checks: Checks, runs: Runs) -> None:
        self._text = text(page())
        self._device = button("", "Choose where the model runs", runs.devices)
        self._inputs = button("Inputs…", "Choose the sizes or the file of the inputs", runs.inputs)
        self._options = button("", "Choose what Compare and Autocast count as error", checks.options)
        self._options.layout.max_width = "260px"
        self._problems = button("", "List what makes the model invalid", actions.problems, "danger")
        self.widget = row(self._device, self._inputs, self._options, self._text, self._problems).add_class(
            "onnxlab-status"
        )

    def describe(self, name: str, facts: str) -> None:
        self._text.value = str(page(tag("b", name), f" {facts}"))

    def update(self, device: str, options: str, *, busy: bool) -> None:
        self._device.description = f"Device: {device}"
        self._options.description = f"Options: {options}" if options else "Options…"
        self._device.disabled = self._options.disabled = self._inputs.disabled = busy

    def count_problems(self, number: int) -> None:
        self._problems.description = count(number, "problem")
        self._problems.layout.display = None if number else "none"
