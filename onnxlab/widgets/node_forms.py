"""The buttons that change the one selected node or tensor, and their forms."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as w

from onnxlab.draw.markup import aside, page
from onnxlab.graph.elements import Node
from onnxlab.model import Model
from onnxlab.widgets.controls import WIDE, button, on_enter, row, text
from onnxlab.widgets.operator_docs import attribute_docs, schema_of
from onnxlab.widgets.panel import Panel
from onnxlab.widgets.steps import Step

Send = Callable[[Step], None]


class NodeButtons:
    def __init__(self, panel: Panel, send: Send) -> None:
        self._panel, self._send = panel, send
        self._model: Model
        self._node: Node | None = None
        self._tensors: list[str] = []
        self._rename = button("Rename", "Give it another name", self._ask_name)
        self._attribute = button("Attribute", "Set or remove an attribute", self._ask_attribute)
        self._bypass = button("Bypass", "Remove the node, and pass its input on", self._press_bypass)
        self._expose = button("Expose", "Make the tensor an output of the model", self._press_expose)
        self.widget = row(self._rename, self._attribute, self._bypass, self._expose).add_class("onnxlab-edits")

    def offer(self, model: Model, node: Node | None, tensor: str | None, *, busy: bool) -> None:
        self._model, self._node = model, node
        self._tensors = [t.name for t in node.outputs if t is not None] if node else [tensor] if tensor else []
        self.widget.layout.display = None if node or tensor else "none"
        self._rename.disabled = busy
        self._attribute.disabled = busy or not (node and (node.attributes or self._documented(node) != {}))
        self._bypass.disabled = busy or node is None
        self._expose.disabled = busy or {*self._tensors} <= {output.name for output in model.outputs}

    def _documented(self, node: Node) -> dict[str, tuple[str, str]] | None:
        return None if (schema := schema_of(self._model, node)) is None else attribute_docs(schema)

    def _press_bypass(self) -> None:
        if self._node is not None:
            self._send(Step("bypass", (self._node.name,)))

    def _press_expose(self) -> None:
        self._send(Step("expose", (self._tensors if len(self._tensors) > 1 else self._tensors[0],)))

    def _ask_name(self) -> None:
        names = dict.fromkeys([*([self._node.name] if self._node else []), *self._tensors])
        parts = []
        for name in names:
            field = w.Text(name, layout=WIDE)
            send = partial(self._send_name, name, field)
            kind = "node" if self._node and name == self._node.name else "tensor"
            parts += [page(aside(f"The {kind}")), row(on_enter(field, send), button(f"Rename {kind}", "", send))]
        self._panel.show("Rename", *parts)

    def _send_name(self, old: str, field: w.Text) -> None:
        self._send(Step("rename", (old, field.value.strip())))

    def _ask_attribute(self) -> None:
        if (node := self._node) is None:
            return
        docs = self._documented(node)
        names = [*dict.fromkeys([*node.attributes, *(docs or ())])]
        choice = w.Dropdown(options=names) if docs else w.Combobox(options=names, placeholder="name")
        choice.layout = {"width": "auto", "max_width": "100%"}
        field, meaning = w.Text(layout=WIDE), text(page())

        def fill(_: object = None) -> None:
            default, doc = (docs or {}).get(choice.value, ("unset", ""))
            field.value, field.placeholder = _typed(node.attributes.get(choice.value)), default
            meaning.value = str(page(aside(f"{doc} Leave it empty to remove it.")))

        def send() -> None:
            self._send(Step("set_attribute", (node.name, choice.value.strip(), _parsed(field.value))))

        choice.observe(fill, "value")
        fill()
        go = button("Set", "Give the attribute this value", send)
        self._panel.show("Attribute", page(node.name), row(choice), row(on_enter(field, send), go), meaning)


def _typed(value: Any) -> str:
    """What `_parsed` would take for `value`. A subgraph or a large tensor cannot be typed, and shows as dots."""
    if isinstance(value, tuple) or getattr(value, "size", 0) > 64:
        return "..."
    return "" if value is None else repr(value.tolist() if hasattr(value, "tolist") else value)


def _parsed(typed: str) -> Any:
    """A Python literal, such as `1, 2` or `'linear'`; else the text itself, so that a word needs no quotes."""
    try:
        value = ast.literal_eval(typed.strip() or "None")
    except (ValueError, SyntaxError):
        return typed.strip()
    return list(value) if isinstance(value, tuple) else value
