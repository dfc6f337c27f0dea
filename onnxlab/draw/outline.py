"""What a picture of a model can show: its nodes without the noise, in nested groups. `grouping.py` makes one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from onnxlab.graph.network import Network


@dataclass(eq=False)
class Item:
    id: str
    """The same in every version of a model that has this item."""
    kind: Literal["input", "output", "node", "cast", "group", "port"]
    """A port stands for what lies outside a focus."""
    title: str
    name: str
    """That of the node, the tensor or the scope."""
    detail: str = ""
    nodes: list[str] = field(default_factory=list)
    """The names of the nodes that it stands for, hidden ones too."""
    children: list["Item"] = field(default_factory=list)
    parent: "Item | None" = field(default=None, repr=False)
    is_stack: bool = False
    """Whether it holds copies of one block."""

    def ancestors(self) -> Iterator["Item"]:
        """The groups around it, the innermost first and the root last."""
        item = self.parent
        while item is not None:
            yield item
            item = item.parent

    def walk(self) -> Iterator["Item"]:
        """Itself, then all that it holds, in order."""
        pending = [self]
        while pending:
            yield (item := pending.pop())
            pending += reversed(item.children)

    def leaves(self) -> list["Item"]:
        return [item for item in self.walk() if item.kind != "group"] if self.kind == "group" else [self]


@dataclass(frozen=True, eq=False, slots=True)
class Wire:
    source: Item
    reader: Item
    tensors: tuple[str, ...]
    is_turned: bool = False
    """It closes a cycle, and in truth runs from `reader` to `source`."""


def node_id(name: str) -> str:
    return f"node:{name}"


def common_group(items: Iterable[Item]) -> Item:
    """The innermost group around all of `items`."""
    first, *rest = dict.fromkeys(item.parent or item for item in items)
    around = [first, *first.ancestors()]
    for group in rest:
        known = {group, *group.ancestors()}
        around = [item for item in around if item in known]
    return around[0]


class Outline:
    def __init__(self, network: Network, root: Item, wires: list[Wire], copies: Iterable[list[Item]] = ()) -> None:
        """Each list in `copies` holds the groups that repeat one block."""
        self.network, self.root, self.wires = network, root, wires
        self.items = {item.id: item for item in root.walk()}
        self._copies = {copy: series for series in copies for copy in series}
        self.wires_in: dict[Item, list[Wire]] = defaultdict(list)
        """By the innermost group around both ends, so that a layout costs nothing for what is closed."""
        for wire in wires:
            group = wire.source.parent
            is_local = group is not None and group is wire.reader.parent
            self.wires_in[group if group and is_local else common_group([wire.source, wire.reader])].append(wire)

    @cached_property
    def wires_at(self) -> dict[Item, list[Wire]]:
        found: dict[Item, list[Wire]] = defaultdict(list)
        for wire in self.wires:
            found[wire.source].append(wire)
            found[wire.reader].append(wire)
        return found

    def leaves_of(self, nodes: Iterable[str]) -> list[Item]:
        """The items of those `nodes` that are not hidden."""
        return [self.items[id_] for id_ in map(node_id, nodes) if id_ in self.items]

    def groups_around(self, nodes: Collection[str]) -> set[str]:
        """The groups that must be open for `nodes` to be seen."""
        return {group.id for item in self.leaves_of(nodes) for group in item.ancestors()}

    def series_around(self, nodes: Collection[str]) -> list[list[Item]]:
        """The copies of each repeated block that one of `nodes` lies in, inner blocks first."""
        around = (group for item in self.leaves_of(nodes) for group in item.ancestors() if group in self._copies)
        firsts = dict.fromkeys(self._copies[group][0] for group in around)
        return [self._copies[first] for first in sorted(firsts, key=lambda group: -len(list(group.ancestors())))]
