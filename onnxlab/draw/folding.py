"""Give a long row of siblings the structure that their names lack: stacks of repeated blocks, and parts."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import groupby, pairwise

from onnxlab.draw.outline import Item
from onnxlab.draw.phases import Successors, passing, runs
from onnxlab.draw.repeats import find_repeats

_MOST_SIBLINGS = 80
_LONG_RUN = 12
_MOST_COPIES = 40
_MOST_ORIGINALS, _LEAST_SHARED = 16, 0.93

NewGroup = Callable[[Item, str], Item]
"""Makes a group with a title, for a place inside another."""


class Folder:
    def __init__(self, successors: Successors, working: set[str], new_group: NewGroup) -> None:
        """Only the `working` items count, or a cast would make groups come and go."""
        self._successors, self._working, self._new_group = successors, working, new_group
        self._contents: dict[Item, tuple[list[str], Counter[str]]] = {}
        self._originals: dict[str, list[Item]] = {}
        self.copies: list[list[Item]] = []

    def fold(self, group: Item, items: Sequence[Item]) -> list[Item]:
        """The children of `group`, for the sorted `items`."""
        return self._parts(group, list(self._stacks(group, items))) if len(items) > 1 else list(items)

    def _content(self, item: Item) -> tuple[list[str], Counter[str]]:
        if item not in self._contents:
            leaves = item.leaves()
            ops = Counter(leaf.title for leaf in leaves if leaf.id in self._working)
            self._contents[item] = [leaf.id for leaf in leaves], ops
        return self._contents[item]

    def _ids(self, item: Item) -> list[str]:
        return self._content(item)[0] if item.children else [item.id]

    def _size(self, item: Item) -> int:
        return self._content(item)[1].total() if item.children else int(item.id in self._working)

    def _token(self, item: Item) -> Hashable:
        """Equal for copies. Exporters compute a common result only once, so later copies can lack a few nodes."""
        if not item.children:
            return item.title
        ops, known = self._content(item)[1], self._originals.setdefault(_stem(item.title), [])
        for original in known[-_MOST_ORIGINALS:]:
            full = self._content(original)[1]
            if ops <= full and ops.total() >= _LEAST_SHARED * full.total():
                return original
        known.append(item)
        return item

    def _stacks(self, group: Item, items: Sequence[Item]) -> Iterator[Item]:
        places = [index for index, item in enumerate(items) if self._size(item)]
        sizes = [self._size(items[index]) for index in places]
        done = 0
        if sum(sizes) > _LONG_RUN:
            crossing = passing([self._ids(item) for item in items], self._successors)
            self._originals.clear()
            tokens = [self._token(items[index]) for index in places]
            for repeat in find_repeats(tokens, sizes, [crossing[index] for index in places]):
                cuts = [*places[repeat.start : repeat.stop : repeat.period], places[repeat.stop - 1] + 1]
                yield from items[done : cuts[0]]
                yield self._stack(group, [items[a:b] for a, b in pairwise(cuts)], is_single=repeat.period == 1)
                done = cuts[-1]
        yield from items[done:]

    def _stack(self, group: Item, blocks: list[Sequence[Item]], *, is_single: bool) -> Item:
        stems = {_stem(item.title) for item in blocks[0] if item.children}
        stem = (len(stems) == 1 and stems.pop()) or "block"
        stack = self._new_group(group, f"{stem} ×{len(blocks):,}")
        if not is_single:
            copies = [self._new_group(stack, f"{stem} {number:,}") for number in range(1, len(blocks) + 1)]
            for copy, block in zip(copies, blocks, strict=True):
                copy.children = self.fold(copy, block)
            blocks = [[copy] for copy in copies]
        self.copies.append([block[0] for block in blocks])
        return self._pile(stack, stem, blocks, 0)

    def _pile(self, stack: Item, stem: str, blocks: list[Sequence[Item]], before: int) -> Item:
        """Fill `stack`: with smaller ones of 10 or 100 blocks if it has many."""
        step = next(10**power for power in range(9) if len(blocks) <= _MOST_COPIES * 10**power)
        for start in range(0, len(blocks), step):
            some, first = blocks[start : start + step], before + start
            if len(some) == 1:
                stack.children += some[0]
            else:
                inner = self._new_group(stack, f"{stem} {first + 1:,}–{first + len(some):,}")
                stack.children.append(self._pile(inner, stem, some, first))
        stack.is_stack = True
        return stack

    def _parts(self, group: Item, items: Sequence[Item]) -> list[Item]:
        children: list[Item] = []
        parts = 0
        for run, is_part in self._runs(items):
            if is_part:
                parts += 1
                children.append(part := self._new_group(group, f"part {parts}"))
                part.children = self._parts(part, run)
            else:
                children += run
        return children

    def _runs(self, items: Sequence[Item]) -> Iterator[tuple[Sequence[Item], bool]]:
        """`items` in runs, and for each whether it becomes a group."""
        if sum(item.kind != "cast" for item in items) > _MOST_SIBLINGS:
            blocks = [self._ids(item) for item in items]
            yield from ((items[run.start : run.stop], True) for run in runs(blocks, self._successors))
            return
        has_modules = sum(self._size(item) > _LONG_RUN for item in items) > 1
        for is_loose, members in groupby(items, lambda item: not item.children):
            run = list(members)
            yield run, has_modules and is_loose and sum(map(self._size, run)) > _LONG_RUN


def _stem(title: str) -> str:
    """`layer` for `layer.3`, and for a module's second call, `layer.3 (2)`."""
    return re.sub(r"[\W_]*\d+[)\]]?", "", title).strip("/")
