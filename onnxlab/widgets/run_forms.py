"""The controls for a run: its device, its inputs, and a look at its outputs."""

import base64
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as w
import numpy as np

from onnxlab.draw.markup import Html, aside, heading, line, page, tag
from onnxlab.draw.pages import array_page, describe_value
from onnxlab.draw.spread import spread_of, spread_picture
from onnxlab.errors import InputError
from onnxlab.model import Model
from onnxlab.runtime.generate import open_dimensions
from onnxlab.widgets.conditions import Conditions
from onnxlab.widgets.controls import WIDE, button, on_enter, row, tabs, text, typed_path

Choice = Callable[[], tuple[Path | None, dict[str, int]]]
"""Reads the form: a file, and sizes. Raises `InputError` for a size that is no number."""


def device_list(found: Iterable[Any], current: str, choose: Callable[[str], None]) -> list[w.Widget | str]:
    parts: list[w.Widget | str] = []
    for device in found:
        pick = button(
            device.name, "Run here", partial(choose, device.name), "primary" if device.name == current else ""
        )
        pick.disabled = not device.works
        parts += [row(pick), page(aside(device.message))]
    return parts


def input_form(model: Model, conditions: Conditions, run: Callable[[Choice], None]) -> list[w.Widget | str]:
    def read() -> tuple[Path | None, dict[str, int]]:
        typed = {name: field.value.strip() for name, field in sizes.items() if field.value.strip()}
        for name, value in typed.items():
            if not value.isdecimal():
                raise InputError(f"The size of {name!r} is {value!r}, and must be a whole number, or empty.")
        if typed and file.value.strip():
            raise InputError("A file brings its own sizes. Clear either the file or the sizes.")
        return typed_path(file.value) if file.value.strip() else None, {name: int(v) for name, v in typed.items()}

    def field(value: object, hint: str) -> w.Text:
        return on_enter(w.Text(str(value), placeholder=hint, layout=WIDE), partial(run, read))

    sizes = {name: field(conditions.sizes.get(name, ""), "size") for name in open_dimensions(model._ir)}
    file = field(conditions.file or "", "inputs.npz, or a folder")
    hint = ("Sizes generate inputs. " if sizes else "") + "What you choose also serves Compare, Autocast and Profile."
    return [
        page(heading(f"Inputs: {conditions.source(model)}")),
        *(row(text(page(name)), size) for name, size in sizes.items()),
        row(text(page("file")), file, button("Run on these", "Run the model on these inputs", partial(run, read))),
        page(aside(hint)),
    ]


def output_viewer(outputs: Mapping[str, Any]) -> list[w.Widget]:
    which, shown = w.Dropdown(options=list(outputs), layout=WIDE), text(page())
    way = tabs(["histogram", "numbers", "image"])

    def show(_: object = None) -> None:
        shown.value = str(_output(outputs[which.value], way.value))

    for control in (which, way):
        control.observe(show, "value")
    show()
    return [row(way, *([which] if len(outputs) > 1 else [])), shown.add_class("onnxlab-output")]


def _output(value: Any, way: str) -> Html:
    if not isinstance(value, np.ndarray):
        items = value if isinstance(value, list) else [value]
        return page(
            line(" ".join(describe_value(item)).strip() if isinstance(item, np.ndarray) else str(item)[:400])
            for item in items[:12]
        )
    if way == "numbers" or value.dtype.kind in "OSUc" or value.size < 2:
        return page(array_page(value))
    if way == "histogram":
        return page(spread_picture(spread_of(value, None)))
    from onnxlab.draw.images import as_image

    source = "data:image/png;base64," + base64.b64encode(as_image(value)).decode()
    return page(tag("img", src=source, alt="The output", style="width:100%"))
