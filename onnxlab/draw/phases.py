"""Divide a graph into blocks such that no path leaves a block and comes back. Only then can every edge point down."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate, pairwise

import networkx as nx

from onnxlab.graph.order import sorted_knots

Successors = Mapping[str, Sequence[str]]

_PARTS = 16
_LEAST_PART = 24


def phases(members: Sequence[str], scopes: Mapping[str, str], successors: Successors) -> list[list[str]]:
    """The sorted `members` as sorted blocks: one for each scope, and one for each member that has none.

    Scopes that wait for each other make several blocks, as does a module that a network calls twice. Members without a
    scope that lie amid a single one join it: exporters lose the scope of a scripted function.
    """
    keys: dict[str, Hashable] = {member: (scopes[member],) if member in scopes else member for member in members}
    position = {member: index for index, member in enumerate(members)}
    by_key: dict[Hashable, list[str]] = {}
    for member in members:
        by_key.setdefault(keys[member], []).append(member)
    if all(position[block[-1]] - position[block[0]] < len(block) for block in by_key.values()):
        return list(by_key.values())
    flow: nx.DiGraph[Hashable] = nx.DiGraph()
    flow.add_nodes_from(by_key)
    flow.add_edges_from((keys[a], keys[b]) for a in members for b in successors[a] if b in position)
    blocks = []
    for tied in sorted_knots(flow, lambda key: position[by_key[key][0]]):
        knot = sorted((member for key in tied for member in by_key[key]), key=position.__getitem__)
        is_one = len({scopes[member] for member in knot if member in scopes}) <= 1
        blocks += [knot] if is_one else _untie(knot, keys, successors)
    return blocks


def _untie(members: Sequence[str], keys: Mapping[str, Hashable], successors: Successors) -> list[list[str]]:
    """Take the rest of a key whenever it waits for no other. Failing that, take what is ready of the earliest key."""
    left: dict[Hashable, list[str]] = {}
    for member in members:
        left.setdefault(keys[member], []).append(member)
    inside = set(members)
    edges = [(a, b) for a in members for b in successors[a] if b in inside]
    waits, blocked = Counter(b for _, b in edges), Counter(keys[b] for a, b in edges if keys[a] != keys[b])
    earliest = (member for member in members if member in inside)
    blocks: list[list[str]] = []
    free: list[Hashable] = []
    while inside:
        key = free.pop() if free else keys[next(earliest)]
        block = []
        for member in left[key]:
            if member not in inside or waits[member]:
                continue
            block.append(member)
            inside.remove(member)
            for reader in (reader for reader in successors[member] if reader in inside):
                waits[reader] -= 1
                if keys[reader] != key:
                    blocked[keys[reader]] -= 1
                    free += [keys[reader]] if not blocked[keys[reader]] else []
        blocks.append(block)
    return blocks


def passing(blocks: Sequence[Sequence[str]], successors: Successors) -> list[int]:
    """For each of the sorted `blocks`, how many results of earlier ones are still to be read when it begins."""
    position = {member: index for index, block in enumerate(blocks) for member in block}
    steps = [0] * (len(blocks) + 1)
    for member, start in position.items():
        steps[start + 1] += 1
        steps[max([start, *(position.get(reader, start) for reader in successors[member])]) + 1] -= 1
    return list(accumulate(steps))


def runs(blocks: Sequence[Sequence[str]], successors: Successors) -> list[range]:
    """Sorted `blocks` as a few runs of about equal length, divided where the fewest tensors pass."""
    crossing = passing(blocks, successors)
    count = min(_PARTS, math.ceil(len(blocks) / _LEAST_PART))
    length = len(blocks) / count
    cuts = []
    for aim in (round(length * part) for part in range(1, count)):
        near = range(aim - int(length / 3), aim + int(length / 3) + 1)
        cuts.append(min((crossing[cut], abs(cut - aim), cut) for cut in near)[2])
    return [range(start, end) for start, end in pairwise([0, *cuts, len(blocks)])]
