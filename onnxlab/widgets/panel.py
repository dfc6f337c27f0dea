"""The part of the side panel that shows the last result, or the progress towards the next."""

import traceback
from collections.abc import Callable

import ipywidgets as w

from onnxlab.draw.markup import Html, heading, line, page, tag
from onnxlab.errors import OnnxLabError
from onnxlab.runtime.stopping import StoppedError
from onnxlab.widgets.controls import button, dispose, row, text


class Panel:
    def __init__(self) -> None:
        self.widget = w.VBox(layout={"display": "none"}).add_class("onnxlab-result")
        self._leave: Callable[[], None] | None = None
        self._bar: w.FloatProgress
        self._doing: w.HTML

    def show(self, title: str, *parts: w.Widget | str, leave: Callable[[], None] | None = None) -> None:
        """Replace what is shown. A `str` among `parts` is markup. `leave` is called when this is replaced in turn."""
        close = button("×", "Close this result", self.clear).add_class("onnxlab-close")
        top = row(text(page(heading(title))), close).add_class("onnxlab-title")
        self._set(top, *(text(Html(part)) if isinstance(part, str) else part for part in parts))
        self._leave = leave

    def clear(self) -> None:
        self._set()

    def take_leave(self) -> Callable[[], None] | None:
        """For what is shown next to call in its turn, so that the graph stays as it is until then."""
        leave, self._leave = self._leave, None
        return leave

    def begin(
        self, doing: str, stop: Callable[[], None], hurry: Callable[[], None] | None, leave: Callable[[], None] | None
    ) -> None:
        def press() -> None:
            stop()
            halt.disabled, halt.description = True, "Stopping"

        self._bar, self._doing = (
            w.FloatProgress(0, max=1, layout={"flex": "1", "width": "auto"}),
            text(page(line(doing))),
        )
        halt = button("Stop", "Stop, and leave the model as it is", press)
        early = [] if hurry is None else [button("Finish now", "Take the best result so far", hurry)]
        self._set(self._doing, row(self._bar, *early, halt).add_class("onnxlab-progress"))
        self._leave = leave

    def advance(self, fraction: float, doing: str) -> None:
        self._bar.value, self._doing.value = fraction, str(page(line(doing)))

    def fail(self, error: Exception, *retry: w.Widget | str) -> None:
        if isinstance(error, StoppedError):
            self.show("Stopped", page(line("The model is as it was.")))
            return
        message = tag("div", f"{type(error).__name__}: {error}", class_="onnxlab-error", role="alert")
        trace = tag("details", tag("summary", "Traceback"), tag("pre", "".join(traceback.format_exception(error))))
        expected = isinstance(error, OnnxLabError | OSError)
        self.show("Failed", page(message, line("The model is as it was."), [trace] if not expected else []), *retry)

    def _set(self, *children: w.Widget) -> None:
        old, self.widget.children = self.widget.children, children
        self.widget.layout.display = None if children else "none"
        for child in old:
            dispose(child)
        leave, self._leave = self._leave, None
        if leave is not None:
            leave()
