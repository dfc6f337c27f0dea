"""The form that asks where to save."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as w

from onnxlab.draw.markup import aside, page
from onnxlab.widgets.controls import FIRST, WIDE, button, on_enter, row, text, typed_path
from onnxlab.widgets.history import History, narrow_type

_SUFFIXES = {"float16": "fp16", "bfloat16": "bf16"}


def save_form(name: str, hint: str, write: Callable[[Path], None]) -> list[w.Widget]:
    """An existing file takes a second press."""
    field = w.Text(name, layout=WIDE).add_class("onnxlab-path").add_class(FIRST)
    note, confirmed = text(page()), set[Path]()

    def path() -> Path:
        return typed_path(field.value)

    def ask() -> None:
        confirmed.clear()
        go.description, go.button_style = "Write file", "primary"
        note.value = str(page(aside(f"{hint}In {Path.cwd()}, unless the path says otherwise.")))

    def press() -> None:
        if not path().parent.is_dir():
            note.value = str(page(f"There is no folder {path().parent}."))
            return
        if not path().is_file() or path() in confirmed:
            write(path())
            return
        confirmed.add(path())
        go.description, go.button_style = "Replace it", "danger"
        note.value = str(page(f"{path()} exists already."))

    go = button("", "Write it as it is now", press)
    field.observe(lambda _: ask(), "value")
    ask()
    return [row(on_enter(field, press), go), note]


def stem_of(history: History) -> str:
    return Path(history.opened._origin or "model").stem


def model_name(history: History) -> str:
    return f"{stem_of(history)}.{_SUFFIXES.get(narrow_type(history.current.model) or '', 'edited')}.onnx"
