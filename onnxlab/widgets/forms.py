"""The forms for the transforms that have no button of their own. Each reads the selection when it is sent."""

import textwrap
from collections.abc import Callable, Sequence

import ipywidgets as w

from onnxlab.draw.markup import aside, heading, page
from onnxlab.graph.elements import Node, shape_text
from onnxlab.infer.schemas import opset_of
from onnxlab.model import Model
from onnxlab.transforms.opset import NEWEST, OLDEST
from onnxlab.transforms.resizes import RESIZE_OPS
from onnxlab.transforms.set_resize_mode import CONVENTIONS, MODES
from onnxlab.widgets.controls import WIDE, button, row, text
from onnxlab.widgets.steps import Step

Selected = Callable[[], Sequence[Node]]
Send = Callable[[Step], None]

_UNCHANGED = "as it is"


def _caption(title: str, note: str) -> w.HTML:
    return text(page(heading(title), aside(note)))


def resize_form(selected: Selected, send: Send) -> list[w.Widget]:
    def step(method: str, **options: str | None) -> None:
        chosen = [node for node in selected() if node.op in RESIZE_OPS] or selected()
        nodes = {"nodes": tuple(node.name for node in chosen)} if chosen else {}
        send(Step(method, (), {**nodes, **{key: value for key, value in options.items() if value != _UNCHANGED}}))

    mode = w.Dropdown(options=[_UNCHANGED, *MODES], description="mode", layout=WIDE)
    coordinates = w.Dropdown(options=[_UNCHANGED, *CONVENTIONS], description="coordinates", layout=WIDE)
    return [
        _caption("Same values", "For the selected Resizes, or all. float32 is for all."),
        row(
            button("To sizes", "Give the output's shape as sizes", lambda: step("convert_resize", to="sizes")),
            button("To scales", "Give the output's shape as scales", lambda: step("convert_resize", to="scales")),
            button("In float32", "Run every Resize in float32", lambda: send(Step("cast_resize_io"))),
        ),
        _caption(
            "Other values", "This changes what the model computes. You will see both results, and their difference."
        ),
        row(mode),
        row(coordinates),
        row(
            button(
                "Set mode",
                "Resize in this way",
                lambda: step("set_resize_mode", mode=mode.value, coordinates=coordinates.value),
            )
        ),
    ]


def transform_form(model: Model, selected: Selected, send: Send, drafts: dict[str, str]) -> list[w.Widget]:
    """`drafts` keeps typed code from one showing to the next, since a failure takes the form's place."""
    present = min(max(opset_of(model._ir.opset_imports), OLDEST), NEWEST)
    opset = w.Dropdown(options=range(OLDEST, NEWEST + 1), value=present, layout={"width": "auto"})
    declared = {
        tensor.name: shape_text(tensor._declared_shape).strip("[]").replace(",", ", ") for tensor in model.inputs
    }
    fields = {name: w.Text(shape, layout=WIDE) for name, shape in declared.items()}
    body = w.Textarea(
        drafts.get("edit", ""), continuous_update=False, placeholder="graph.nodes[-1].op = 'Tanh'", rows=3, layout=WIDE
    ).add_class("onnxlab-source")

    body.observe(lambda change: drafts.update(edit=change.new), "value")

    def set_shapes() -> None:
        send(Step("set_input_shapes", ({name: f.value for name, f in fields.items() if f.value != declared[name]},)))

    return [
        row(
            button("Simplify", "Fold constants, and drop repeated and unused nodes", lambda: send(Step("simplify"))),
            button(
                "Extract",
                "Keep only the selected nodes, as a model that runs",
                lambda: send(Step("extract", (), {"nodes": tuple(node.name for node in selected())})),
            ),
            opset,
            button("To opset", "Convert to the opset in the list", lambda: send(Step("to_opset", (opset.value,)))),
        ),
        _caption("Input shapes", "Numbers, names such as N, or ? for unknown."),
        *(row(text(page(name)), field) for name, field in fields.items()),
        row(button("Set shapes", "Give the inputs these shapes", set_shapes)),
        _caption("Edit", "Python that changes graph, a GraphSurgeon graph."),
        row(body),
        row(button("Run edit", "Run this code on the model", lambda: send(Step("edit", source=_function(body.value))))),
    ]


def _function(body: str) -> str:
    return "def edit(graph):\n" + textwrap.indent(textwrap.dedent(body).strip() or "pass", "    ")
