"""Links in the side panel, which `frontend/src/links.ts` follows. As buttons they can be reached by keyboard."""

import json
from collections.abc import Iterable

from onnxlab.draw.markup import Html, tag


def node_link(name: str, text: str) -> Html:
    return tag("button", text, title=name, class_="onnxlab-link", **{"data-node": name})


def share_bar(label: str, figures: str, length: float, chosen: float, nodes: Iterable[str]) -> Html:
    """A bar that selects `nodes`. Its `length`, and that of the part that is `chosen` already, go up to 1."""
    parts = (("", length), ("onnxlab-chosen", chosen))
    fills = (tag("i", class_=kind, style=f"width:{100 * part:.1f}%") for kind, part in parts)
    texts = tag("span", tag("bdi", label)), tag("span", figures)
    data = {"data-nodes": json.dumps([*nodes])}
    return tag("button", fills, texts, title=label, class_="onnxlab-link onnxlab-share", **data)


def tensor_link(name: str, read_all: str = "") -> Html:
    """With the text `read_all`, it asks for figures from all of a weight."""
    data = {"data-tensor": name} | ({"data-whole": ""} if read_all else {})
    return tag("button", read_all or name, class_="onnxlab-link", **data)
