"""The buttons that change the one selected node or tensor, and their forms."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import ipywidgets as w

from onnxlab.draw.markup import aside, page
from onnxlab.graph.elements import Node
from onnxlab.model import Model
from onnxlab.transforms.contract import parse_literal, transforms_of
from onnxlab.widgets.controls import FIRST, WIDE, button, on_enter, row, text
from onnxlab.widgets.jobs import Parts
from onnxlab.widgets.operator_docs import attribute_docs, schema_of
from onnxlab.widgets.panel import Panel
from onnxlab.widgets.steps import Step

Send = Callable[[Step, Callable[[], Parts]], None]
"""Takes a step, and the form to show again if that fails."""
Docs = Mapping[str, tuple[str, str]]


class NodeButtons:
    def __init__(self, panel: Panel, send: Send) -> None:
        self._panel, self._send = panel, send
        self._model: Model
        self._node: Node | None = None
        self._tensors: list[str] = []
        self._is_asking = False
        tips = {name: transform.summary for name, transform in transforms_of(Model).items()}
        self._rename = button("Rename", tips["rename"], self._ask_name)
        self._attribute = button("Attribute", tips["set_attribute"], self._ask_attribute)
        self._bypass = button("Bypass", tips["bypass"], self._press_bypass)
        self._expose = button("Expose", tips["expose"], self._press_expose)
        self.widget = row(self._rename, self._attribute, self._bypass, self._expose).add_class("onnxlab-edits")

    def offer(self, model: Model, node: Node | None, tensor: str | None, *, busy: bool) -> None:
        tensors = [t.name for t in node.outputs if t is not None] if node else [tensor] if tensor else []
        if self._is_asking and (node, tensors) != (self._node, self._tensors):
            self._panel.clear()  # The form would change something other than what is selected.
        self._model, self._node, self._tensors = model, node, tensors
        self.widget.layout.display = None if node or tensor else "none"
        self._rename.disabled = busy
        self._attribute.disabled = busy or not (node and (node.attributes or self._documented(node) != {}))
        self._bypass.disabled = busy or node is None
        self._expose.disabled = busy or {*self._tensors} <= {output.name for output in model.outputs}

    def _documented(self, node: Node) -> Docs | None:
        return None if (schema := schema_of(self._model, node)) is None else attribute_docs(schema)

    def _press_bypass(self) -> None:
        if self._node is not None:
            self._send(Step("bypass", (self._node.name,)), tuple)

    def _press_expose(self) -> None:
        self._send(Step("expose", (self._tensors if len(self._tensors) > 1 else self._tensors[0],)), tuple)

    def _ask_name(self) -> None:
        nodes = {self._node.name: "node"} if self._node else {}
        self._show("Rename", _name_form(dict.fromkeys(self._tensors, "tensor") | nodes, self._send))

    def _ask_attribute(self) -> None:
        if self._node is not None:
            self._show("Attribute", _attribute_form(self._node, self._documented(self._node), self._send))

    def _show(self, title: str, form: Parts) -> None:
        self._panel.show(title, *form, leave=partial(setattr, self, "_is_asking", False))
        self._is_asking = True


def _name_form(kinds: Mapping[str, str], send: Send) -> Parts:
    def rename(old: str, field: w.Text) -> None:
        send(Step("rename", (old, field.value.strip())), partial(_name_form, kinds, send))

    parts: list[w.Widget | str] = []
    for name, kind in sorted(kinds.items(), key=lambda item: item[1]):
        field = w.Text(name, layout=WIDE).add_class(FIRST)
        press = partial(rename, name, field)
        parts += [page(aside(f"The {kind}")), row(on_enter(field, press), button(f"Rename {kind}", "", press))]
    return parts


def _attribute_form(node: Node, docs: Docs | None, send: Send, tried: tuple[str, str] | None = None) -> Parts:
    names = [*dict.fromkeys([*node.attributes, *(docs or ())])]
    choice = (
        w.Dropdown(options=names) if docs else w.Combobox(options=names, placeholder="name", continuous_update=False)
    )
    choice.layout = {"width": "auto", "max_width": "100%"}
    field, meaning = w.Text(layout=WIDE).add_class(FIRST), text(page())

    def fill(_: object = None) -> None:
        default, doc = (docs or {}).get(choice.value, ("unset", ""))
        field.value, field.placeholder = _typed(node.attributes.get(choice.value)), default
        meaning.value = str(page(aside(f"{doc} Leave it empty to remove it.")))

    def press() -> None:
        again = partial(_attribute_form, node, docs, send, (choice.value, field.value))
        send(Step("set_attribute", (node.name, choice.value.strip(), parse_literal(field.value))), again)

    choice.observe(fill, "value")
    fill()
    if tried is not None:
        choice.value, field.value = tried
    go = button("Set", "Give the attribute this value", press)
    return [page(node.name), row(choice), row(on_enter(field, press), go), meaning]


def _typed(value: Any) -> str:
    """What `parse_literal` would take for `value`. A subgraph or a large tensor cannot be typed, and shows as dots."""
    if isinstance(value, tuple) or getattr(value, "size", 0) > 64:
        return "..."
    return "" if value is None else repr(value.tolist() if hasattr(value, "tolist") else value)
