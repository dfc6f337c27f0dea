"""A part of an outline by itself, with ports for the lines that leave it."""

from collections.abc import Collection
from dataclasses import replace

from onnxlab.draw.outline import Item, Outline, Wire, common_group

_STEPS = 3
_MOST_NEIGHBOURS = 60


def inside(outline: Outline, group: Item) -> Outline:
    return outline if group is outline.root else _part(outline, group, set(group.walk()), is_whole=True)


def neighbourhood(outline: Outline, centre: Collection[Item]) -> Outline:
    """The leaves in `centre`, with those a few steps before and after them."""
    near = set(centre)
    for is_down in (True, False):
        front = set(centre)
        for _ in range(_STEPS):
            wires = (wire for item in front for wire in outline.wires_at[item])
            ends = ((wire.source, wire.reader) if is_down else (wire.reader, wire.source) for wire in wires)
            front = {end for start, end in ends if start in front} - near
            if len(near) + len(front) > len(centre) + _MOST_NEIGHBOURS:
                break
            near |= front
    members = near | {group for item in near for group in item.ancestors()}
    return _part(outline, common_group(near), members, is_whole=False)


def _part(outline: Outline, top: Item, members: set[Item], *, is_whole: bool) -> Outline:
    copies: dict[Item, Item] = {}

    def copy(item: Item, parent: Item | None) -> Item:
        made = copies[item] = replace(item, parent=parent)
        made.children = [copy(child, made) for child in item.children if child in members]
        if made.children and not is_whole:
            made.nodes, made.detail = [name for child in made.children for name in child.nodes], "in part"
        return made

    root = copy(top, None)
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
    where = outer.parent.title if outer.parent is not None else ""
    return Item(f"{way}:{outer.id}", "port", f"{way} {outer.title}", outer.name, where, parent=root)


def behind(port: Item) -> str:
    """The id of the item that a port stands for."""
    return port.id.partition(":")[2]
