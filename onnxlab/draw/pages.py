"""How results look in a notebook."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnxlab.draw.markup import Html, aside, first, join, line, page, table, tag
from onnxlab.draw.numbers import against_tolerance, amount, count, error_text
from onnxlab.draw.scene import ALARM, LINE, Scene, first_scene
from onnxlab.draw.svg import to_svg
from onnxlab.graph.elements import shape_text
from onnxlab.graph.network import Network

GOOD = "#00785a"
_MOST_ROWS = 12
_TALLEST = 640


def model_page(network: Network, summary: str) -> Html:
    return page(line(tag("b", network.graph["name"] or "Model"), f": {summary}"), picture(first_scene(network)))


def verdict(error: float, tolerance: float, unseen: float | None = None) -> Html:
    """`unseen` is the error to expect on other inputs, which counts too."""
    word, colour = ("OK", GOOD) if max(error, error if unseen is None else unseen) <= tolerance else ("Not OK", ALARM)
    chip = tag("b", word, style=f"background:{colour};color:#fff;border-radius:9px;padding:1px 8px;margin-right:6px")
    return line(chip, tag("b", f"Error {error_text(error)}"), against_tolerance(error, tolerance, unseen))


def finding(message: str) -> Html:
    return tag("div", message, style=f"margin:6px 0;padding:2px 8px;border-left:3px solid {ALARM}")


def outputs_page(values: Mapping[str, Any], notes: Sequence[str]) -> Html:
    rows = [(name, *describe_value(value)) for name, value in list(values.items())[:_MOST_ROWS]]
    return page(table(["Tensor", "Type", "Values"], rows), _more(len(values), "tensor"), map(aside, notes))


def describe_value(value: Any) -> tuple[str, str]:
    """Its type, and its contents in a few words."""
    if not isinstance(value, np.ndarray):
        return ("sequence", count(len(value), "item")) if isinstance(value, list) else (type(value).__name__, "")
    type_ = f"{'string' if value.dtype.kind in 'OUS' else value.dtype.name}{shape_text(value.shape)}"
    if value.dtype.kind in "OUSc" or (value.dtype.kind in "iub" and value.size <= 8):
        return type_, first([_item_text(item)[:80] for item in value.flat[:9]], 8).replace("and 1 more", "…") or "empty"
    numbers = value if value.dtype.kind in "fiub" else value.astype(np.float32)
    if numbers.size <= 4:
        return type_, ", ".join(amount(float(item)) for item in numbers.flat) or "empty"
    finite = numbers[np.isfinite(numbers)]
    parts = [f"{amount(float(finite.min()))} to {amount(float(finite.max()))}"] if finite.size else []
    tallies = {"NaN": int(np.isnan(numbers).sum()), "inf": int(np.isinf(numbers).sum())}
    return type_, ", ".join(parts + [f"{number:,} {word}" for word, number in tallies.items() if number])


def array_page(value: np.ndarray) -> Html:
    """The values, or the first and last few along each axis."""
    text = np.array2string(value, max_line_width=200, threshold=200, formatter={"all": _item_text})
    return tag("pre", text[:20_000])


def _item_text(item: object) -> str:
    return repr(item.decode(errors="replace")) if isinstance(item, bytes) else str(item)


def changes_page(rows: Sequence[tuple[str, str, str]]) -> Html:
    """Each row has a title, a message and some names of nodes."""
    lines = [line(tag("b", title and f"{title}. "), text, aside(names)) for title, text, names in rows[:_MOST_ROWS]]
    return page(lines or "No changes.", _more(len(rows), "kind"))


def _more(total: int, noun: str) -> str:
    return aside(f"and {count(total - _MOST_ROWS, f'more {noun}')}") if total > _MOST_ROWS else ""


def picture(scene: Scene, *, scrolls: bool = True) -> Html:
    """An image, which unlike inline SVG also shows in a notebook that Jupyter does not trust yet."""
    source = "data:image/svg+xml;base64," + base64.b64encode(to_svg(scene).encode()).decode()
    image = tag("img", src=source, alt="The model's graph", width=f"{scene.width:.0f}", style="max-width:100%")
    keys = (
        tag(
            "span",
            tone.meaning,
            style=f"background:{tone.fill};color:{tone.ink};border:1px solid {LINE};padding:0 6px;margin-left:6px",
        )
        for tone in scene.legend
    )
    legend = tag("div", scene.title, keys, style="font-size:.85em;margin:6px 0") if scene.legend else ""
    return join(legend, tag("div", image, style=f"max-height:{_TALLEST}px;overflow:auto" if scrolls else ""))
