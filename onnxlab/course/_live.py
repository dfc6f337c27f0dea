"""Controls above a picture that follows them."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets as w

from onnxlab.draw.markup import Html
from onnxlab.widgets.controls import row


class Live(w.VBox):  # type: ignore[misc]  # ipywidgets has no types.
    def __init__(self, title: str, controls: Sequence[w.Widget], draw: Callable[[], Html]) -> None:
        self._title, self._draw, self._picture = title, draw, w.HTML(str(draw()))
        for control in controls:
            control.observe(self._redraw, "value")
        super().__init__([row(*controls), self._picture])

    def _redraw(self, change: object) -> None:
        self._picture.value = str(self._draw())

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return {**super()._repr_mimebundle_(**options), "text/html": self._picture.value}

    def __repr__(self) -> str:
        return f"<{self._title}>"
