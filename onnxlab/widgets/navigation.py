"""What a click, a key or a search in the graph does. None of it changes the model."""

from collections.abc import Collection
from typing import Protocol

from onnxlab.draw.focus import behind
from onnxlab.draw.outline import Item
from onnxlab.errors import InputError
from onnxlab.graph.scopes import FUNCTION
from onnxlab.graph.selection import Selection
from onnxlab.widgets.depiction import Depiction
from onnxlab.widgets.graph_view import GraphView, Message
from onnxlab.widgets.growing import grown
from onnxlab.widgets.search import Index
from onnxlab.widgets.view import View

_MOST_HITS, _FEW = 50, 12


class Host(Protocol):
    _depiction: Depiction
    _picked: frozenset[str]

    def _pick(self, nodes: Collection[str]) -> None: ...
    def _inspect_tensor(self, name: str, end: str | None) -> None: ...
    def _inspect(self) -> None: ...
    def _on_drawn(self) -> None: ...
    def undo(self) -> None: ...
    def redo(self) -> None: ...


class Navigator:
    """Has a method for each type of message."""

    def __init__(self, view: View, host: Host) -> None:
        self._view, self._host = view, host
        self._index: Index | None = None
        self.graph = GraphView(view, lambda message: getattr(self, f"_on_{message['type']}")(message))

    def reveal(self, node: str) -> None:
        with self.graph.changing() as camera:
            camera["focus"] = self._view.reveal(node)

    def _on_drawn(self, message: Message) -> None:
        self._host._on_drawn()

    def _on_undo(self, message: Message) -> None:
        self._host.undo()

    def _on_redo(self, message: Message) -> None:
        self._host.redo()

    def _on_pick(self, message: Message) -> None:
        items, mode = self.graph.items(message), message["mode"]
        if mode == "replace" and items and items[0].kind == "port":
            self._follow(self._view.outline.items[behind(items[0])])
            return
        if mode == "replace" and items and items[0].kind in ("input", "output"):
            self._host._inspect_tensor(items[0].name, items[0].id)
            return
        picked, before = {name for item in items for name in item.nodes}, self._host._picked
        is_removal = mode == "toggle" and picked <= before
        self._host._pick(picked if mode == "replace" else before - picked if is_removal else before | picked)

    def _follow(self, item: Item) -> None:
        if item.nodes:
            self._on_go({"node": item.name})
            return
        with self.graph.changing(focus=item.id):
            self._view.enter("root")
        self._host._inspect_tensor(item.name, item.id)

    def _on_go(self, message: Message) -> None:
        self.reveal(message["node"])
        self._host._pick([message["node"]])

    def _on_choose(self, message: Message) -> None:
        if 0 < len(message["nodes"]) <= _FEW:
            self.reveal(message["nodes"][0])
        self._host._pick(message["nodes"])

    def _on_tensor(self, message: Message) -> None:
        if message["whole"]:
            self._host._depiction.read_whole(message["name"])
            self._host._inspect()
        else:
            self._host._inspect_tensor(message["name"], None)

    def _on_grow(self, message: Message) -> None:
        catalog = self._host._depiction.model._catalog
        selection = Selection(catalog, self._host._picked & catalog.nodes.keys())
        self._host._pick(grown(selection, message["rule"], self._view.outline))

    def _on_search(self, message: Message) -> None:
        hits = self._find(message["text"])
        shown = [(name, self._view.network.nodes[name]["op"]) for name in hits[:_MOST_HITS]]
        self.graph.send({"type": "found", "text": message["text"], "total": len(hits), "hits": shown})

    def _on_take(self, message: Message) -> None:
        self._host._pick(self._find(message["text"]))

    def _find(self, text: str) -> list[str]:
        if self._index is None or self._index.network is not self._view.network:
            self._index = Index(self._host._depiction.model, self._view.network)
        return self._index.find(text)

    def _on_toggle(self, message: Message) -> None:
        for item in self.graph.items(message):
            if item.children:
                with self.graph.changing(anchor=item.id):
                    self._view.toggle(item)
            elif item.kind == "node":
                scope = (FUNCTION + item.title,)
                nodes = self._view.network.nodes(data=True)
                body = (name for name, node in nodes if node["scope"][:1] == scope and node["role"] == "data")
                if (first := next(body, None)) is not None:
                    self._on_go({"node": first})

    def _on_expand(self, message: Message) -> None:
        groups = self._picked_groups() or [self._view.shown.root]
        with self.graph.changing(anchor=groups[0].id):
            self._view.open_all(groups)

    def _on_reset(self, message: Message) -> None:
        with self.graph.changing(focus="root"):
            self._view.reset()

    def _on_enter(self, message: Message) -> None:
        """On the way out, the view goes to where it has been."""
        left = self._view.shown.root
        with self.graph.changing() as camera:
            self._view.enter(message["id"])
            is_outward = left.id in self._view.shown.items and left.id != message["id"]
            camera["focus"] = left.id if is_outward else "root"

    def _on_focus(self, message: Message) -> None:
        groups, picked = self._picked_groups(), self._host._picked
        if not picked:
            raise InputError("Select a node or a group to focus on.")
        with self.graph.changing(focus="root"):
            if len(groups) == 1 and len(groups[0].nodes) == len(picked):
                self._view.enter(groups[0].id)
            else:
                self._view.centre_on(picked)

    def _picked_groups(self) -> list[Item]:
        """The outermost groups that are selected whole."""
        boxes = {box.id: box for box in self.graph.picture.boxes if box.kind in ("open", "closed")}
        whole = {id_ for id_ in boxes if self.graph.marks.get(id_) == "all"}
        return [self._view.shown.items[id_] for id_, box in boxes.items() if id_ in whole and box.parent not in whole]

    def _on_colouring(self, message: Message) -> None:
        if message["name"] in self._view.overlays:
            with self.graph.changing():
                self._view.colouring = message["name"]

    def _on_shapes(self, message: Message) -> None:
        with self.graph.changing():
            self._view.show_shapes(shown=message["shown"])
