"""The graph on the page. Python decides what is open and where it lies; the page paints, pans and reports clicks."""

import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from onnxlab.draw.layout import first_view
from onnxlab.draw.outline import Item, Outline, node_id
from onnxlab.draw.overlays import Overlay
from onnxlab.draw.scene import build_scene
from onnxlab.graph.network import Network

Pick = Callable[[list[Item], str], None]
"""Takes what was picked, and `replace`, `toggle` or `add`."""


class GraphView(anywidget.AnyWidget):
    _esm = Path(__file__).parent / "static" / "graph.js"

    scene = traitlets.Dict().tag(sync=True)
    """A `Scene`, with the `colourings` to choose from, and a box to bring into `focus` or hold still as `anchor`."""
    marks = traitlets.Dict().tag(sync=True)
    """`all` or `some` for each box that has selected nodes."""

    def __init__(self, pick: Pick) -> None:
        super().__init__()
        self._pick = pick
        self._lock = threading.RLock()  # Clicks come in on the kernel's thread, and results on the worker's.
        self._outline: Outline
        self._network: Network | None = None
        self._faulty: dict[str, str] = {}
        self._opened: set[str] = set()
        self._overlays: Mapping[str, Overlay] = {}
        self._colouring, self._shapes, self._painted = "", False, 0
        self._selected: frozenset[str] = frozenset()
        self.on_msg(self._receive)

    def show(self, network: Network, overlays: Mapping[str, Overlay], colouring: str) -> None:
        """Draw a model, or another version of the one before, with the same groups open."""
        with self._lock:
            self._overlays, self._colouring = overlays, colouring
            self._network, self._faulty = network, {}
            self._outline = self._outline_of(network)
            self._opened = self._opened or first_view(self._outline)
            self._paint(focus=self._open_to(list(overlays[colouring].flags)[:1]))

    def flag_problems(self, network: Network, nodes: Collection[str]) -> None:
        """Unless another model has been drawn since `network`."""
        with self._lock:
            if network is self._network:
                self._faulty = dict.fromkeys(nodes, "problem")
                self._outline = self._outline_of(network)
                self._paint()

    def reveal(self, node: str) -> None:
        with self._lock:
            self._paint(focus=self._open_to([node]))

    def mark(self, nodes: Collection[str]) -> None:
        with self._lock:
            self._selected = frozenset(nodes)
            items = (self._outline.items[box["id"]] for box in self.scene["boxes"])
            touched = (item for item in items if not self._selected.isdisjoint(item.nodes))
            self.marks = {item.id: "all" if self._selected.issuperset(item.nodes) else "some" for item in touched}

    def _outline_of(self, network: Network) -> Outline:
        flagged = {node for overlay in self._overlays.values() for node in overlay.flags}
        return Outline(network, shapes=self._shapes, pinned=flagged | self._faulty.keys())

    def _open_to(self, nodes: list[str]) -> str | None:
        self._opened |= self._outline.groups_around(nodes)
        return node_id(nodes[0]) if nodes else None

    def _paint(self, *, focus: str | None = None, anchor: str | None = None) -> None:
        self._painted += 1  # An equal scene would not be sent, and its focus would be lost.
        overlay = self._overlays[self._colouring]
        scene = asdict(
            build_scene(self._outline, self._opened, replace(overlay, flags={**self._faulty, **overlay.flags}))
        )
        view = {"colourings": list(self._overlays), "colouring": self._colouring, "shapes": self._shapes}
        with self.hold_sync():
            self.scene = {**scene, **view, "focus": focus, "anchor": anchor, "number": self._painted}
            self.mark(self._selected)

    def _receive(self, _: object, message: dict[str, Any], buffers: object) -> None:
        # A click can be on its way while the model changes, so its boxes may be gone.
        items = [item for id_ in message.get("ids", ()) if (item := self._outline.items.get(id_)) is not None]
        if message["type"] == "pick":
            self._pick(items, message["mode"])
            return
        with self._lock:
            if message["type"] == "toggle":
                self._opened ^= {item.id for item in items if item.children}
            elif message["type"] == "reset":
                self._opened = first_view(self._outline)
            elif message["type"] == "colouring" and message["name"] in self._overlays:
                self._colouring = message["name"]
            elif message["type"] == "shapes":
                self._shapes = message["shown"]
                self._outline = self._outline_of(self._outline.network)
            self._paint(anchor=items[0].id if items else None, focus="root" if message["type"] == "reset" else None)
