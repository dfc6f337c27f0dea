"""Make the outline of a model: hide the noise, and group the rest by its scopes."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal

from onnxlab.draw.folding import Folder
from onnxlab.draw.numbers import amount, brief_shape, count
from onnxlab.draw.outline import Item, Outline, Wire, node_id
from onnxlab.draw.phases import phases
from onnxlab.graph.bulk import in_bulk
from onnxlab.graph.elements import type_name
from onnxlab.graph.network import Network
from onnxlab.graph.order import sorted_knots
from onnxlab.graph.scopes import FUNCTION, Scope, common_scope
from onnxlab.graph.summary import byte_size

_DEEPEST = 24
_LEAST_BYTES = 1000

Edges = dict[tuple[str, str], tuple[str, ...]]


@in_bulk()
def outline_of(network: Network, *, shapes: bool = False, pinned: Collection[str] = ()) -> Outline:
    """Constants are hidden, and so is shape arithmetic unless `shapes`. Nodes in `pinned` show in any case."""
    return _Grouping(network, {"data", "shape"} if shapes else {"data"}, pinned).outline()


class _Grouping:
    def __init__(self, network: Network, roles: set[str], pinned: Collection[str]) -> None:
        self._network, self._nodes = network, dict(network.nodes.items())
        self._functions = {node["scope"][0] for node in self._nodes.values() if _is_in_function(node["scope"])}
        self._items: dict[str, Item] = {}
        self._scopes: dict[str, Scope] = {}
        self._homes: dict[Scope, Item] = {}
        self._calls: Counter[str] = Counter()
        edges = self._add_leaves(roles, pinned)
        self._order = _sorted(list(self._items), edges)
        position = {id_: index for index, id_ in enumerate(self._order)}
        self._wires = [
            Wire(self._items[a], self._items[b], tensors)
            if position[a] < position[b]
            else Wire(self._items[b], self._items[a], tensors, is_turned=True)
            for (a, b), tensors in edges.items()
        ]
        self._successors: dict[str, list[str]] = {id_: [] for id_ in self._order}
        for wire in self._wires:
            self._successors[wire.source.id].append(wire.reader.id)
        working = {
            node_id(name) for name, node in self._nodes.items() if node["role"] == "data" and node["op"] != "Cast"
        }
        self._folder = Folder(self._successors, working, self._new_part)

    def outline(self) -> Outline:
        root = self._homes[()] = self._new_group("root", "", ())
        ends = {kind: [i for i in self._items.values() if i.kind == kind] for kind in ("input", "output")}
        self._fill(root, [id_ for id_ in self._order if self._items[id_].kind not in ends], 0)
        root.children = [*ends["input"], *root.children, *ends["output"]]
        for group in root.walk():
            for child in group.children:
                child.parent = group
        self._assign_nodes()
        for group in (item for item in self._items.values() if item.kind == "group"):
            weights = {key: w.nbytes for name in group.nodes for key, w in self._nodes[name]["weights"].items()}
            total = sum(weights.values())
            group.detail = count(len(group.nodes), "node") + (f" · {byte_size(total)}" if total >= _LEAST_BYTES else "")
        return Outline(self._network, root, self._wires, self._folder.copies)

    def _scope(self, name: str) -> Scope:
        """Function bodies hang on nothing, so several share one group, or they would line the top of the picture."""
        scope: Scope = self._nodes[name]["scope"][:_DEEPEST]
        return ("functions", *scope) if len(self._functions) > 1 and _is_in_function(scope) else scope

    def _add_leaves(self, roles: set[str], pinned: Collection[str]) -> Edges:
        def add(item: Item, scope: Scope = ()) -> None:
            self._items[item.id], self._scopes[item.id] = item, scope

        def add_ends(kind: Literal["input", "output"]) -> Iterator[tuple[str, str, str]]:
            for name, end in self._network.graph[f"{kind}s"].items():
                add(Item(f"{kind}:{name}", kind, name, name, _end_type(end)))
                yield from ((f"{kind}:{name}", node_id(node), name) for node in end["nodes"])

        edges: Edges = {(end, node): (name,) for end, node, name in add_ends("input")}
        for name, node in self._nodes.items():
            if node["role"] in roles or name in pinned:
                kind: Literal["cast", "node"] = "cast" if node["op"] == "Cast" else "node"
                is_call = f"{FUNCTION}{node['op']}" in self._functions
                detail = "function" if is_call else _weight_shape(node) or _own_name(name, node["op"]) or _operand(node)
                add(Item(node_id(name), kind, node["op"], name, detail), self._scope(name))
        edges |= {(node, end): (name,) for end, node, name in add_ends("output")}
        edges |= {
            (node_id(a), node_id(b)): tensors for a, b, tensors in self._network.edges(data="tensors", default=())
        }
        edges |= {(f"input:{name}", f"output:{name}"): (name,) for name in self._network.graph["outputs"]}
        return {
            (a, b): tensors for (a, b), tensors in edges.items() if a in self._items and b in self._items and a != b
        }

    def _fill(self, group: Item, members: Sequence[str], depth: int) -> None:
        parts = {id_: self._scopes[id_][depth] for id_ in members if len(self._scopes[id_]) > depth}
        blocks = phases(members, parts, self._successors)
        for block in (block for block in blocks if len(block) > 1):
            self._scopes |= {id_: self._scopes[block[0]][: depth + 1] for id_ in block if id_ not in parts}
        group.children = self._folder.fold(group, [item for block in blocks for item in self._items_of(block, depth)])

    def _items_of(self, block: Sequence[str], depth: int) -> list[Item]:
        leaves = [self._items[id_] for id_ in block]
        nodes = [leaf for leaf in leaves if leaf.kind == "node"]  # A cast must not make a group of a single node.
        if len(nodes) <= 1:
            for leaf in nodes:
                leaf.detail = " ".join(filter(None, ["/".join(self._scopes[leaf.id][depth:]), leaf.detail]))
            return leaves
        scope = common_scope({self._scopes[id_] for id_ in block})
        path = "/" + "/".join(scope)
        self._calls[path] += 1
        again = f" ({self._calls[path]})" if self._calls[path] > 1 else ""
        group = self._new_group(f"group{again}:{path}", "/".join(scope[depth:]) + again, scope)
        for length in range(depth + 1, len(scope) + 1):
            self._homes.setdefault(scope[:length], group)
        self._fill(group, block, len(scope))
        return [group]

    def _new_part(self, around: Item, title: str) -> Item:
        return self._new_group(f"{around.id}/{title}", title, self._scopes[around.id])

    def _new_group(self, id_: str, title: str, scope: Scope) -> Item:
        self._calls[f"id {id_}"] += 1  # Two stacks can have one title, and a scope may be called "part 1".
        id_ += f"#{self._calls[f'id {id_}']}" if id_ in self._items else ""
        self._items[id_], self._scopes[id_] = Item(id_, "group", title, "/" + "/".join(scope)), scope
        return self._items[id_]

    def _assign_nodes(self) -> None:
        """A hidden node goes with its first reader, as far as its own scope allows."""
        owners: dict[str, Item] = {}
        for name in reversed(self._nodes):
            if (owner := self._items.get(node_id(name))) is None:
                scope = self._scope(name)
                owner = next(filter(None, (self._homes.get(scope[:n]) for n in range(len(scope), -1, -1))))
                if (reader := next((owners[n] for n in self._network.succ[name] if n in owners), None)) is not None:
                    groups = (group for group in (reader, *reader.ancestors()) if group.children)
                    owner = next((g for g in groups if self._scopes[g.id] == self._scopes[owner.id]), owner)
            owners[name] = owner
        for name in self._nodes:
            item: Item | None = owners[name]
            while item is not None:
                item.nodes.append(name)
                item = item.parent


def _is_in_function(scope: Scope) -> bool:
    return bool(scope) and scope[0].startswith(FUNCTION)


def _end_type(end: dict[str, Any]) -> str:
    name = type_name(end["dtype"], end["containers"])
    return name if end["shape"] is None else f"{name} {brief_shape(end['shape'], 12)}"


def _weight_shape(node: dict[str, Any]) -> str:
    """That of a layer's matrix or kernel."""
    matrices = [weight for weight in node["weights"].values() if sum(size > 1 for size in weight.shape) > 1]
    return "×".join(map(str, max(matrices, key=lambda weight: weight.nbytes).shape)) if matrices else ""


def _operand(node: dict[str, Any]) -> str:
    """The node's constant, if it has one and that is short: a Pow's exponent, or a Reshape's shape."""
    if len(node["weights"]) != 1 or not (values := next(iter(node["weights"].values())).values):
        return ""
    texts = [str(value) if isinstance(value, int) and abs(value) < 1e6 else amount(value) for value in values]
    return texts[0] if len(texts) == 1 else f"[{' '.join(texts)}]"


def _own_name(name: str, op: str) -> str:
    """The last part of a node's name, if it says more than the operator does."""
    last = name.rpartition("/")[2]
    return "" if re.fullmatch(rf"(node_)?{re.escape(op)}([_\d].*)?", last, re.IGNORECASE) else last


def _sorted(ids: list[str], edges: Edges) -> list[str]:
    """In the model's own order as far as the edges allow, and with each cycle in one piece."""
    position = {id_: index for index, id_ in enumerate(ids)}
    if all(position[a] < position[b] for a, b in edges):
        return ids
    flow = Network()
    flow.add_nodes_from(ids)
    flow.add_edges_from(edges.keys())
    return [id_ for knot in sorted_knots(flow, position.__getitem__) for id_ in knot]
