"""The history as a list to jump through."""

from collections.abc import Callable
from functools import partial

import ipywidgets as w

from onnxlab.widgets.controls import button, row
from onnxlab.widgets.history import History


def history_list(history: History, jump: Callable[[int], None], compare: Callable[[int], None]) -> list[w.Widget]:
    """Both functions take the number of a version."""
    rows = []
    for number, version in enumerate(history.versions):
        title = f"{number}. {'As opened' if not number or version.step is None else version.step.title}"
        go = button(title, title, partial(jump, number), "primary" if version is history.current else "")
        go.layout.flex = "1 1 0"
        changes = (
            [button("Changes", "Show on the graph what this step changed", partial(compare, number))] if number else []
        )
        rows.append(row(go.add_class("onnxlab-version"), *changes))
    return rows
