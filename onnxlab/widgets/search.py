"""Find nodes by what a user types. An exported page does the same, in `frontend/src/match.ts`."""

import re

from onnxlab.draw.tags import short_dtype
from onnxlab.graph.elements import attribute_text
from onnxlab.graph.network import Network
from onnxlab.model import Model


class Index:
    def __init__(self, model: Model, network: Network) -> None:
        self.network = network
        self.entries: dict[str, str] = {}
        """For each node its name, then a line for each other thing that finds it. Noise comes last."""
        for name, vertex in sorted(network.nodes.items(), key=lambda item: item[1]["role"] != "data"):
            dtypes = (f"dtype:{dtype}" for dtype in (vertex["dtype"], short_dtype(vertex["dtype"])))
            lines = [name, f"op:{vertex['op']}", *dtypes, *vertex["weights"]]
            if (node := model._catalog.nodes.get(name)) is not None:
                fed = (value for value in node._node.inputs if value is not None and value.is_graph_input())
                lines += [value.name or "" for value in (*node._node.outputs, *fed)]
                lines += [f"{a.name}={attribute_text(a)}" for a in node._node.attributes.values()]
            self.entries[name] = _plain("\n".join([*lines, ""]))

    def find(self, text: str) -> list[str]:
        """Every word must occur. `op:Add`, `dtype:int64` and `axis=1` must be whole, so that 1 does not find 10."""
        words = _plain(text).replace("*", " ").split()
        needles = [f"\n{word}\n" if re.fullmatch(r"(op:|dtype:|\w+=).+", word) else word for word in words]
        hits = [name for name, entry in self.entries.items() if words and all(map(entry.__contains__, needles))]

        def rank(name: str) -> list[bool]:
            """A whole name comes first, then a whole operator."""
            entry = f"\n{self.entries[name]}"
            return [not any(f"\n{start}{word}\n" in entry for word in words) for start in ("", "op:")]

        return sorted(hits, key=rank)


def _plain(text: str) -> str:
    return re.sub(r"""[][()'"]| +(?=[=,])|(?<=[=,:]) +""", "", text.lower())
