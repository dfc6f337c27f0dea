"""What a picture of a model can show: its nodes without the noise, in nested groups."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from onnxlab.draw.phases import phases, runs
from onnxlab.graph.elements import shape_text
from onnxlab.graph.network import Network
from onnxlab.graph.order import sorted_knots
from onnxlab.graph.scopes import Scope, common_scope

_MOST_SIBLINGS = 80
_LONG_RUN = 12
_DEEPEST = 24


@dataclass(eq=False)
class Item:
    id: str
    """The same in every version of a model that has this item."""
    kind: Literal["input", "output", "node", "cast", "group"]
    title: str
    name: str
    """That of the node, the tensor or the scope."""
    detail: str = ""
    nodes: list[str] = field(default_factory=list)
    """The names of the nodes that it stands for, hidden ones too."""
    children: list["Item"] = field(default_factory=list)
    parent: "Item | None" = field(default=None, repr=False)

    def ancestors(self) -> Iterator["Item"]:
        """The groups around it, the innermost first and the root last."""
        item = self.parent
        while item is not None:
            yield item
            item = item.parent


def node_id(name: str) -> str:
    return f"node:{name}"


class Outline:
    """Constants are hidden, and so is shape arithmetic unless `shapes`. Nodes in `pinned` show in any case."""

    def __init__(self, network: Network, *, shapes: bool = False, pinned: Collection[str] = ()) -> None:
        self.network = network
        self.items: dict[str, Item] = {}
        self._scopes: dict[str, Scope] = {}
        self._homes: dict[Scope, Item] = {}
        self._repeats: Counter[str] = Counter()
        flow = self._flow({"data", "shape"} if shapes else {"data"}, pinned)
        order = _sorted(flow)
        position = {id_: index for index, id_ in enumerate(order)}
        self.flow = flow
        self.edges = [(a, b) if position[a] < position[b] else (b, a) for a, b in flow.edges if a != b]
        """Those of `flow`, with any that closes a cycle turned round."""
        self._successors: dict[str, list[str]] = {id_: [] for id_ in order}
        for source, reader in self.edges:
            self._successors[source].append(reader)
        self.root = self._homes[()] = self._new_group("root", "", "")
        self._fill(self.root, order, 0)
        self._assign_nodes()

    def groups_around(self, nodes: Collection[str]) -> set[str]:
        """The groups that must be open for `nodes` to be seen."""
        items = (self.items[id_] for id_ in map(node_id, nodes) if id_ in self.items)
        return {group.id for item in items for group in item.ancestors()}

    def _flow(self, roles: set[str], pinned: Collection[str]) -> Network:
        flow = Network()

        def add(item: Item, scope: Scope = ()) -> None:
            self.items[item.id], self._scopes[item.id] = item, scope[:_DEEPEST]
            flow.add_node(item.id)

        def add_ends(kind: Literal["input", "output"]) -> Iterator[tuple[str, str]]:
            for name, end in self.network.graph[f"{kind}s"].items():
                add(Item(f"{kind}:{name}", kind, name, name, end["dtype"] + shape_text(end["shape"])))
                yield from ((f"{kind}:{name}", node_id(node)) for node in end["nodes"])

        edges = list(add_ends("input"))
        for name, node in self.network.nodes.items():
            if node["role"] in roles or name in pinned:
                kind: Literal["cast", "node"] = "cast" if node["op"] == "Cast" else "node"
                add(Item(node_id(name), kind, node["op"], name, _own_name(name, node["op"])), node["scope"])
        edges += [(node, end) for end, node in add_ends("output")]
        edges += [(node_id(a), node_id(b)) for a, b in self.network.edges]
        edges += [(f"input:{name}", f"output:{name}") for name in self.network.graph["outputs"]]
        flow.add_edges_from((a, b) for a, b in edges if a in self.items and b in self.items)
        return flow

    def _fill(self, group: Item, members: Sequence[str], depth: int) -> None:
        parts = {id_: self._scopes[id_][depth] for id_ in members if len(self._scopes[id_]) > depth}
        blocks = phases(members, parts, self._successors)
        for block in blocks:
            self._scopes |= {id_: self._scopes[block[0]][: depth + 1] for id_ in block if id_ not in parts}
        self._adopt(group, blocks, depth)

    def _adopt(self, group: Item, blocks: Sequence[Sequence[str]], depth: int) -> None:
        kinds = [self.items[block[0]].kind for block in blocks]
        inner = [block for block, kind in zip(blocks, kinds, strict=True) if kind not in ("input", "output")]
        group.children = [self.items[block[0]] for block, kind in zip(blocks, kinds, strict=True) if kind == "input"]
        parts = 0
        for run, is_part in self._runs(inner):
            if is_part:
                parts += 1
                group.children.append(self._new_group(f"{group.id}/part {parts}", f"part {parts}", group.name))
                self._adopt(group.children[-1], run, depth)
            else:
                group.children += [item for block in run for item in self._items_of(block, depth)]
        group.children += [self.items[block[0]] for block, kind in zip(blocks, kinds, strict=True) if kind == "output"]
        for child in group.children:
            child.parent = group

    def _runs(self, blocks: Sequence[Sequence[str]]) -> Iterator[tuple[Sequence[Sequence[str]], bool]]:
        """Sorted `blocks` in runs, and for each whether it becomes a group: where names give too little structure."""
        if len(blocks) > _MOST_SIBLINGS:
            yield from ((blocks[run.start : run.stop], True) for run in runs(blocks, self._successors))
            return
        has_modules = sum(self._weight(block) > _LONG_RUN for block in blocks) > 1
        for is_loose, members in groupby(blocks, lambda block: self._weight(block) <= 1):
            run = list(members)
            yield run, has_modules and is_loose and sum(map(self._weight, run)) > _LONG_RUN

    def _weight(self, block: Sequence[str]) -> int:
        """Casts do not count, or a cast would make groups come and go."""
        return sum(self.items[id_].kind != "cast" for id_ in block)

    def _items_of(self, block: Sequence[str], depth: int) -> list[Item]:
        leaves = [self.items[id_] for id_ in block]
        if self._weight(block) <= 1:
            for leaf in leaves:
                if leaf.kind == "node":
                    leaf.detail = "/".join(filter(None, [*self._scopes[leaf.id][depth:], leaf.detail]))
            return leaves
        scope = common_scope(self._scopes[id_] for id_ in block)
        path = "/" + "/".join(scope)
        self._repeats[path] += 1
        again = f" ({self._repeats[path]})" * (self._repeats[path] > 1)
        group = self._new_group(f"group{again}:{path}", "/".join(scope[depth:]) + again, path)
        for length in range(depth + 1, len(scope) + 1):
            self._homes.setdefault(scope[:length], group)
        self._fill(group, block, len(scope))
        return [group]

    def _new_group(self, id_: str, title: str, name: str) -> Item:
        while id_ in self.items:  # A scope may be called "part 1".
            id_ += "'"
        self.items[id_] = Item(id_, "group", title, name)
        return self.items[id_]

    def _assign_nodes(self) -> None:
        for name, node in self.network.nodes.items():
            scope: Scope = node["scope"]
            homes = (self._homes.get(scope[:length]) for length in range(len(scope), -1, -1))
            owner = self.items.get(node_id(name)) or next(filter(None, homes))
            for item in (owner, *owner.ancestors()):
                item.nodes.append(name)


def _own_name(name: str, op: str) -> str:
    """The last part of a node's name, if it says more than the operator does."""
    last = name.rpartition("/")[2]
    return "" if re.fullmatch(rf"(node_)?{re.escape(op)}([_\d].*)?", last, re.IGNORECASE) else last


def _sorted(flow: Network) -> list[str]:
    """In the model's own order as far as the edges allow, and with each cycle in one piece."""
    position = {id_: index for index, id_ in enumerate(flow)}
    if all(position[a] < position[b] for a, b in flow.edges):
        return list(flow)
    return [id_ for knot in sorted_knots(flow, position.__getitem__) for id_ in knot]
