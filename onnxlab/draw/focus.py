"""A part of an outline by itself, with ports for the lines that leave it."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from onnxlab.draw.outline import Item, Outline, Wire, common_group

_STEPS = 3
_MOST_NEIGHBOURS = 8


def inside(outline: Outline, group: Item) -> Outline:
    copies: dict[Item, Item] = {}

    def copy(item: Item, parent: Item | None) -> Item:
        made = copies[item] = replace(item, parent=parent)
        made.children = [copy(child, made) for child in item.children]
        return made

    return outline if group is outline.root else _with_ports(outline, copy(group, None), copies)


def neighbourhood(outline: Outline, centre: Collection[Item]) -> Outline:
    """The leaves in `centre` with those a few steps before and after them, and no frames: they would be most of it."""
    near = set(centre)
    for is_down in (True, False):
        front, most = set(centre), len(near) + _MOST_NEIGHBOURS
        for step in range(_STEPS):
            wires = (wire for item in front for wire in outline.wires_at[item])
            ends = ((wire.source, wire.reader) if is_down else (wire.reader, wire.source) for wire in wires)
            front = {end for start, end in ends if start in front} - near
            if step and len(near) + len(front) > most:
                break
            near |= front
    top = common_group(near)
    root = replace(top, parent=None)
    copies = {
        leaf: replace(leaf, parent=root, detail=leaf.detail or _where(leaf)) for leaf in top.leaves() if leaf in near
    }
    root.children = [*copies.values()]
    root.nodes = [name for leaf in root.children for name in leaf.nodes]
    return _with_ports(outline, root, copies)


def _with_ports(outline: Outline, root: Item, copies: Mapping[Item, Item]) -> Outline:
    entries: dict[Item, Item] = {}
    exits: dict[Item, Item] = {}
    wires = []
    for wire in dict.fromkeys(wire for item in copies for wire in outline.wires_at.get(item, ())):
        source = copies.get(wire.source) or entries.setdefault(wire.source, _port("from", wire.source, root))
        # One port for each tensor that leaves: a mask can have a hundred readers.
        reader = copies.get(wire.reader) or exits.setdefault(wire.source, _port("to", wire.reader, root))
        wires.append(Wire(source, reader, wire.tensors, wire.is_turned))
    ports = {port.id: port for port in exits.values()}
    wires = [replace(wire, reader=ports.get(wire.reader.id, wire.reader)) for wire in wires]
    root.children = [*entries.values(), *root.children, *ports.values()]
    return Outline(outline.network, root, wires)


def _port(way: str, outer: Item, root: Item) -> Item:
    return Item(f"{way}:{outer.id}", "port", f"{way} {outer.title}", outer.name, _where(outer), parent=root)


def _where(item: Item) -> str:
    return "" if item.parent is None else item.parent.title


def behind(port: Item) -> str:
    """The id of the item that a port stands for."""
    return port.id.partition(":")[2]
