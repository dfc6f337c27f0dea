"""Plain ipywidgets, made the same way everywhere."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as w

from onnxlab.draw.markup import Html
from onnxlab.graph.atomic import user_path

WIDE = {"flex": "1", "width": "auto", "min_width": "90px"}
FIRST = "onnxlab-first"
"""The class of a field that takes the focus when its form opens."""


def button(text: str, tip: str, press: Callable[[], object], style: str = "") -> w.Button:
    made = w.Button(description=text, tooltip=tip, button_style=style, layout={"width": "auto", "flex": "none"})
    made.on_click(lambda _: press())
    return made


def on_enter(field: w.Text, press: Callable[[], object]) -> w.Text:
    field.continuous_update = False  # Updates for each key queue up, and a press would overtake the last of them.
    field.on_msg(lambda _, message, buffers: press() if message.get("event") == "submit" else None)
    return field


def typed_path(typed: str) -> Path:
    # "Copy as path" in Windows puts quotes around it.
    return user_path(typed.strip().strip('"')).absolute()


def tabs(options: list[str]) -> w.ToggleButtons:
    return w.ToggleButtons(options=options, style={"button_width": "auto"}).add_class("onnxlab-tabs")


def row(*children: w.Widget) -> w.HBox:
    return w.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"}).add_class("onnxlab-row")


def text(markup: Html) -> w.HTML:
    return w.HTML(str(markup)).add_class("onnxlab-text")


def picture(png: bytes) -> w.Image:
    return w.Image(value=png, format="png", layout={"flex": "none", "width": "100%"})


def dispose(widget: w.Widget) -> None:
    """Close a widget and its parts. ipywidgets holds on to every one, in the kernel and in the page, until then."""
    for part in (*getattr(widget, "children", ()), getattr(widget, "layout", None), getattr(widget, "style", None)):
        if part is not None:
            dispose(part)
    widget.close()
