"""Find nodes by what a user types. An exported page does the same, in `frontend/src/match.ts`."""

import re

from onnxlab.graph.elements import attribute_text
from onnxlab.graph.network import Network
from onnxlab.model import Model


class Index:
    def __init__(self, model: Model, network: Network) -> None:
        self.network = network
        self.entries: dict[str, str] = {}
        """For each node its name, then a line for each other thing that finds it. Noise comes last."""
        for name, vertex in sorted(network.nodes.items(), key=lambda item: item[1]["role"] != "data"):
            lines = [name, f"op:{vertex['op']}", f"dtype:{vertex['dtype']}", *vertex["weights"]]
            if (node := model._catalog.nodes.get(name)) is not None:
                lines += [value.name or "" for value in node._node.outputs]
                lines += [f"{a.name}={attribute_text(a)}" for a in node._node.attributes.values()]
            self.entries[name] = _plain("\n".join([*lines, ""]))

    def find(self, text: str) -> list[str]:
        """Every word must occur. `op:Add`, `dtype:int64` and `axis=1` must be whole, so that 1 does not find 10."""
        words = _plain(text).replace("*", " ").split()
        needles = [f"\n{word}\n" if re.fullmatch(r"(op:|dtype:|\w+=).+", word) else word for word in words]
        hits = [name for name, entry in self.entries.items() if words and all(map(entry.__contains__, needles))]
        return sorted(hits, key=lambda name: not any(f"\nop:{word}\n" in self.entries[name] for word in words))


def _plain(text: str) -> str:
    return re.sub(r"""[][()'"]| +(?=[=,])|(?<=[=,:]) +""", "", text.lower())
