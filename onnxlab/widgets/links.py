"""Links in the side panel, which `frontend/src/links.ts` follows. As buttons they can be reached by keyboard."""

import json
from collections.abc import Iterable

from onnxlab.draw.markup import Html, tag


def node_link(name: str, text: str) -> Html:
    return tag("button", text, title=name, class_="onnxlab-link", **{"data-node": name})


def choice_attributes(names: Iterable[str]) -> dict[str, str]:
    """Those of a link that selects several nodes."""
    return {"data-nodes": json.dumps([*names])}


def tensor_link(name: str, read_all: str = "") -> Html:
    """With the text `read_all`, it asks for figures from all of a weight."""
    data = {"data-tensor": name} | ({"data-whole": ""} if read_all else {})
    return tag("button", read_all or name, class_="onnxlab-link", **data)
