"""What the graph shows of a model: the groups that are open, the part in focus, and the colouring."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from onnxlab.draw.focus import inside, neighbourhood
from onnxlab.draw.grouping import outline_of
from onnxlab.draw.labels import shortened
from onnxlab.draw.layout import first_view
from onnxlab.draw.outline import Item, Outline, node_id
from onnxlab.draw.overlays import Overlay
from onnxlab.draw.scene import Scene, build_scene
from onnxlab.draw.tags import Types
from onnxlab.errors import InputError
from onnxlab.graph.network import Network

MOST_BOXES = 6000
_FEW = 12


class View:
    def __init__(self, network: Network, overlays: Mapping[str, Overlay], colouring: str, types: Types) -> None:
        self.shapes = False
        self._opened: set[str] = set()
        self._entered, self._centre, self._revealed = "root", set[str](), set[str]()
        self.show(network, overlays, colouring, types)
        self._opened |= first_view(self.outline)

    def show(self, network: Network, overlays: Mapping[str, Overlay], colouring: str, types: Types) -> str | None:
        """Take another version of the model, with the same groups open. Gives a box that should come into view."""
        self.network, self.overlays, self.colouring, self.types = network, dict(overlays), colouring, types
        self._faulty: dict[str, str] = {}
        self._regroup()
        overlay = overlays[colouring]
        chief = [*overlay.flags, *(overlay.notable if len(overlay.notable) <= _FEW else ())]
        return self.reveal(chief[0]) if chief else None

    def flag_problems(self, nodes: Collection[str]) -> None:
        self._faulty = dict.fromkeys(nodes, "problem")
        if any(node_id(node) not in self.outline.items for node in nodes):
            self._regroup()

    def show_shapes(self, *, shown: bool) -> None:
        self.shapes = shown
        self._regroup()

    def toggle(self, group: Item) -> None:
        self._opened ^= {group.id}

    def open_all(self, groups: Collection[Item]) -> None:
        items = [item for group in groups for item in group.walk()]
        if len(items) > MOST_BOXES:
            raise InputError(
                f"That would show {len(items):,} boxes, and the most is {MOST_BOXES:,}. Select a smaller group."
            )
        self._opened.update(item.id for item in items if item.children)

    def reset(self) -> None:
        self._opened = first_view(self.outline)
        self.enter("root")

    def enter(self, group: str) -> None:
        """Show one group by itself."""
        self._entered, self._centre = group, set()
        self._refocus()
        if group != "root":
            self._opened |= first_view(self.shown) - {group}

    def centre_on(self, nodes: Collection[str]) -> None:
        """Show only `nodes` and their neighbours."""
        if len(nodes) > MOST_BOXES:
            raise InputError(f"A focus can hold {MOST_BOXES:,} nodes. Select fewer.")
        self._entered, self._centre = "root", set(nodes)
        self._refocus()

    def reveal(self, node: str) -> str | None:
        """Open or leave whatever hides `node`. Gives the id of its box."""
        if node not in self.network:
            return None
        if node_id(node) not in self.outline.items:
            self._revealed = {node}
            self._regroup()
        if node_id(node) not in self.shown.items:
            self.centre_on([node] if self._centre else [])
        self._opened |= self.outline.groups_around([node])
        return node_id(node)

    @property
    def overlay(self) -> Overlay:
        overlay = self.overlays[self.colouring]
        return replace(overlay, flags={**self._faulty, **overlay.flags})

    def scene(self) -> Scene:
        return build_scene(self.shown, self._opened, self.overlay, self.types)

    def described(self, scene: Scene, top: Item) -> dict[str, Any]:
        """`scene`, whose root is `top`, with what the controls around it show."""
        around = [top, *self.outline.items[top.id].ancestors()][::-1]
        trail = [(group.id, shortened(group.title or self.network.graph["name"] or "model")) for group in around]
        place = {"trail": trail, "partial": bool(self._centre) and top is self.shown.root}
        return {
            **scene.plain(),
            **place,
            "colourings": [*self.overlays],
            "colouring": self.colouring,
            "shapes": self.shapes,
            "hidden": self._hidden,
        }

    def _regroup(self) -> None:
        marked = {node for overlay in self.overlays.values() for node in (*overlay.flags, *overlay.notable)}
        self.outline = outline_of(self.network, shapes=self.shapes, pinned={*marked, *self._faulty, *self._revealed})
        shapes = (name for name, node in self.network.nodes.items() if node["role"] == "shape")
        self._hidden = sum(node_id(name) not in self.outline.items for name in shapes)
        self._refocus()

    def _refocus(self) -> None:
        self.shown: Outline
        if centre := self.outline.leaves_of(self._centre):
            self.shown = neighbourhood(self.outline, centre)
        else:
            self._centre = set()
            self.shown = inside(self.outline, self.outline.items.get(self._entered, self.outline.root))
