"""The form that asks where to save."""

from collections.abc import Callable
from pathlib import Path

import ipywidgets as w

from onnxlab.draw.markup import aside, page
from onnxlab.widgets.controls import button, row, text
from onnxlab.widgets.history import History, narrow_type

_SUFFIXES = {"float16": "fp16", "bfloat16": "bf16"}


def save_form(history: History, write: Callable[[Path], None]) -> list[w.Widget]:
    """An existing file takes a second press."""
    field = w.Text(_suggested_name(history), layout={"flex": "1", "width": "auto"}).add_class("onnxlab-path")
    note, confirmed = text(page()), set[Path]()

    def path() -> Path:
        # "Copy as path" in Windows puts quotes around it.
        return Path(field.value.strip().strip('"')).expanduser().absolute()

    def ask() -> None:
        confirmed.clear()
        go.description, go.button_style = "Write file", "primary"
        note.value = str(page(aside(f"In {Path.cwd()}, unless the path says otherwise.")))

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

    go = button("", "Write the model as it is now", press)
    field.observe(lambda _: ask(), "value")
    field.on_msg(lambda _, message, buffers: press() if message.get("event") == "submit" else None)
    ask()
    return [row(field, go), note]


def _suggested_name(history: History) -> str:
    stem = Path(history.opened._origin or "model").stem
    return f"{stem}.{_SUFFIXES.get(narrow_type(history.current.model) or '', 'edited')}.onnx"
