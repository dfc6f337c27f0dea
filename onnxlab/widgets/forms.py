"""The forms of the transforms, built from their declarations. Each reads the selection when it is sent."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import ipywidgets as w

from onnxlab.draw.markup import aside, heading, page
from onnxlab.graph.elements import Node, shape_text
from onnxlab.infer.schemas import opset_of
from onnxlab.model import Model
from onnxlab.transforms.contract import Parameter, Transform, parse_literal, transforms_of
from onnxlab.transforms.resizes import RESIZE_OPS
from onnxlab.widgets.controls import WIDE, button, row, text
from onnxlab.widgets.steps import Step

_RESIZE_MENU = ("convert_resize", "cast_resize_io", "set_resize_mode")
_OWN_BUTTONS = ("cast", "rename", "set_attribute", "bypass", "expose")
_LABELS = {
    "cast_resize_io": "In float32",
    "set_resize_mode": "Set mode",
    "set_input_shapes": "Set shapes",
    "edit": "Run edit",
}
"""For the buttons that are not named after their transform."""
_UNCHANGED = "as it is"


class Forms:
    """The forms for one version of a model.

    `reference` is the float original of a quantized model, if there is one. `drafts` keeps typed code from one
    showing to the next, since a failure takes the form's place.
    """

    def __init__(
        self,
        model: Model,
        reference: Model | None,
        selected: Callable[[], Sequence[Node]],
        send: Callable[[Step], None],
        drafts: dict[str, str],
    ) -> None:
        self._model, self._reference, self._selected = model, reference, selected
        self._send, self._drafts = send, drafts

    def resize_menu(self) -> list[w.Widget]:
        same, widen, other = (self.form(transforms_of(Model)[name]) for name in _RESIZE_MENU)
        return [
            _caption("Same values", "For the selected Resizes, or all. float32 is for all."),
            row(*same, *widen),
            _caption("Other values", "This changes what the model computes. You will see both results."),
            *other,
        ]

    def more_menu(self) -> list[w.Widget]:
        """Every transform that has no other place. Those that are only a button share the first row."""
        rest = (each for name, each in transforms_of(Model).items() if name not in (*_RESIZE_MENU, *_OWN_BUTTONS))
        forms = [(each, self.form(each)) for each in rest]
        parts = [row(*(form[0] for _, form in forms if len(form) == 1))]
        on_nodes = [_title(each.name) for each, _ in forms if any(p.kind == "nodes" for p in each.parameters)]
        parts.append(text(page(aside(f"For the selected nodes: {', '.join(on_nodes)}."))))
        for transform, form in forms:
            if len(form) > 1:
                parts += [_caption(_title(transform.name), transform.summary), *form]
        return parts

    def form(self, transform: Transform) -> list[w.Widget]:
        """A row for each field, and then the button. A single choice between two is two buttons."""
        asked = [parameter for parameter in transform.parameters if parameter.kind not in ("nodes", "model")]
        if len(asked) == 1 and len(asked[0].choices) == 2:
            name = asked[0].name
            presses = {choice: partial(self._press, transform, {name: choice}) for choice in asked[0].choices}
            return [row(*(button(_title(f"{name} {c}"), transform.summary, press) for c, press in presses.items()))]
        fields = {parameter.name: self._field(transform, parameter) for parameter in asked}

        def press() -> None:
            self._press(transform, {name: read() for name, (_, read) in fields.items()})

        go = button(_LABELS.get(transform.name) or _title(transform.name), transform.summary, press)
        return [*(part for rows, _ in fields.values() for part in rows), row(go)]

    def _field(self, transform: Transform, parameter: Parameter) -> tuple[list[w.Widget], Callable[[], Any]]:
        """Its rows, and a function that reads its value. `None` leaves the parameter out."""
        if parameter.kind == "shapes":
            return self._shape_fields()
        if parameter.kind == "function":
            return self._code_field(transform.name)
        look = {"description": parameter.name, "tooltip": parameter.help, "layout": WIDE}
        if parameter.choices:
            is_optional = parameter.default is None and not parameter.required
            options = [_UNCHANGED, *parameter.choices] if is_optional else parameter.choices
            start = opset_of(self._model._ir.opset_imports) if transform.name == "to_opset" else parameter.default
            choice = w.Dropdown(options=options, value=start if start in options else options[0], **look)
            return [row(choice)], lambda: None if choice.value == _UNCHANGED else choice.value
        if parameter.kind in ("flag", "integer", "number"):
            widget = {"flag": w.Checkbox, "integer": w.IntText, "number": w.FloatText}[parameter.kind]
            field = widget(**look) if parameter.default is None else widget(value=parameter.default, **look)
            return [row(field)], lambda: field.value
        typed = w.Text("" if parameter.default is None else str(parameter.default), **look)
        return [row(typed)], lambda: (parse_literal if parameter.kind == "literal" else str.strip)(typed.value)

    def _shape_fields(self) -> tuple[list[w.Widget], Callable[[], Any]]:
        declared = {t.name: shape_text(t._declared_shape).strip("[]").replace(",", ", ") for t in self._model.inputs}
        fields = {name: w.Text(shape, layout=WIDE) for name, shape in declared.items()}
        rows = [row(text(page(name)), field) for name, field in fields.items()]
        rows.append(text(page(aside("Numbers, names such as N, or ? for unknown."))))
        return rows, lambda: {name: field.value for name, field in fields.items() if field.value != declared[name]}

    def _code_field(self, key: str) -> tuple[list[w.Widget], Callable[[], Any]]:
        body = w.Textarea(self._drafts.get(key, ""), continuous_update=False, rows=3, layout=WIDE)
        body.placeholder = "graph.nodes[-1].op = 'Tanh'"
        body.add_class("onnxlab-source").observe(lambda change: self._drafts.update({key: change.new}), "value")

        def read() -> str:
            return "def edit(graph):\n" + textwrap.indent(textwrap.dedent(body.value).strip() or "pass", "    ")

        return [row(body)], read

    def _press(self, transform: Transform, values: Mapping[str, Any]) -> None:
        chosen = self._selected()
        if transform.name in _RESIZE_MENU:
            chosen = [node for node in chosen if node.op in RESIZE_OPS] or chosen
        arguments: list[Any] = []
        options: dict[str, Any] = {}
        special: dict[str, Any] = {}
        for index, parameter in enumerate(transform.parameters):
            value = values.get(parameter.name)
            if parameter.name == "nodes" and (chosen or parameter.required):
                value = tuple(node.name for node in chosen)
            if parameter.kind == "function":
                special["source"] = value
            elif parameter.kind == "model":
                special["reference"] = self._reference
            elif parameter.required and parameter.kind != "nodes" and index == len(arguments):
                arguments.append(value)
            elif value is not None or parameter.required:
                options[parameter.name] = value
        self._send(Step(transform.name, tuple(arguments), options, **special))


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _caption(title: str, note: str) -> w.HTML:
    return text(page(heading(title), aside(note)))
