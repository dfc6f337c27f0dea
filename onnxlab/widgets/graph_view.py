"""The graph as a widget. The page gets only what is open, and sends back what the user did."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from onnxlab.draw.outline import Item
from onnxlab.errors import InputError
from onnxlab.widgets.view import View

BUNDLE = Path(__file__).parent / "static" / "graph.js"

Message = dict[str, Any]
"""`frontend/src/scene.ts` lists the kinds."""


class GraphView(anywidget.AnyWidget):
    _esm = BUNDLE

    scene = traitlets.Dict().tag(sync=True)
    """As `View.described` gives it, with a box to bring into `focus` or to hold still as `anchor`."""
    marks = traitlets.Dict().tag(sync=True)
    """`all` or `some` for each box that has selected nodes."""
    still = traitlets.Unicode().tag(sync=True)
    """The class of the picture that stands in for the widget, which the widget hides."""

    def __init__(self, view: View, receive: Callable[[Message], None]) -> None:
        """`receive` gets every message. An `InputError` from it shows as a notice on the graph."""
        super().__init__()
        self.view, self._receive = view, receive
        self._lock = threading.RLock()  # Clicks come in on the kernel's thread, and results on the worker's.
        self._painted = 0
        self._selected: frozenset[str] = frozenset()
        self._end: str | None = None
        self.on_msg(self._deliver)
        with self.changing(anchor=None):
            pass

    @contextmanager
    def changing(self, **camera: str | None) -> Iterator[dict[str, str | None]]:
        """Paint the view once the block has changed it. The block may set the `focus` or the `anchor`."""
        with self._lock:
            yield camera
            self._painted += 1  # An equal scene would not be sent, and its focus would be lost.
            self.picture = self.view.scene()
            described = self.view.described(self.picture, self.view.shown.root)
            with self.hold_sync():
                self.scene = {**described, "focus": None, "anchor": None, **camera, "number": self._painted}
                self.mark(self._selected, self._end)

    def mark(self, nodes: Collection[str], end: str | None = None) -> None:
        """`end` is the id of an input's or an output's box."""
        with self._lock:
            self._selected, self._end = frozenset(nodes), end
            items = (self.view.shown.items[box.id] for box in self.picture.boxes) if nodes else ()
            touched = (item for item in items if not self._selected.isdisjoint(item.nodes))
            marks = {item.id: "all" if self._selected.issuperset(item.nodes) else "some" for item in touched}
            self.marks = marks | ({end: "all"} if end else {})

    def items(self, message: Message) -> list[Item]:
        """A click can be on its way while the model changes, so its boxes may be gone."""
        return [item for id_ in message.get("ids", ()) if (item := self.view.shown.items.get(id_)) is not None]

    def _deliver(self, _: object, message: Message, buffers: object) -> None:
        try:
            self._receive(message)
        except InputError as error:
            self.notify(str(error))

    def notify(self, text: str) -> None:
        self.send({"type": "notice", "text": text})
