"""The form that asks where to save."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as w

from onnxlab.draw.markup import aside, page
from onnxlab.widgets.controls import FIRST, WIDE, button, on_enter, row, text, typed_path
from onnxlab.widgets.history import History, narrow_type

_SUFFIXES = {"float16": "fp16", "bfloat16": "bf16"}


def save_form(name: str, hint: str, write: Callable[[Path], None]) -> list[w.Widget]:
    """An existing file takes a press of another button, which no double click or second Enter reaches."""
    field = w.Text(name, layout=WIDE).add_class("onnxlab-path").add_class(FIRST)
    note = text(page())
    warned = Path()

    def reset() -> None:
        confirm.layout.display = "none"
        note.value = str(page(aside(f"{hint}In {Path.cwd()}, unless the path says otherwise.")))

    def press() -> None:
        nonlocal warned
        path = typed_path(field.value)
        if not path.parent.is_dir():
            note.value = str(page(f"There is no folder {path.parent}."))
        elif path.is_file():
            warned, confirm.layout.display = path, None
            note.value = str(page(f"{path} exists already. Choose another name, or replace it."))
        else:
            write(path)

    confirm = row(button("Replace it", "Write over the existing file", lambda: write(warned), "danger"))
    field.observe(lambda _: reset(), "value")
    reset()
    return [row(on_enter(field, press), button("Write file", "Write it as it is now", press, "primary")), note, confirm]


def stem_of(history: History) -> str:
    return Path(history.opened._origin or "model").stem


def model_name(history: History) -> str:
    return f"{stem_of(history)}.{_SUFFIXES.get(narrow_type(history.current.model) or '', 'edited')}.onnx"
