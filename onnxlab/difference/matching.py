"""Pair the parts of two models by structure, starting from some known pairs.

Parts whose surroundings are the same, and occur once in each model, are paired first. From every pair the matching
spreads to its neighbours, by the strictest rule that still finds any. Until only identical parts are left, each step
takes a candidate that is the only one, so two models of one structure are paired whole, whatever the order of nodes.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice

from onnxlab.difference.flow import Flow, Link
from onnxlab.difference.parts import Part

Pair = tuple[Part, Part]
Flows = Sequence[Flow]
_Key = Callable[[Flow, Part], Hashable]
_Rule = Callable[[Part, Part], Iterable[Pair]]

_MOST_SOURCES = 8  # These limits keep the work linear around a node with thousands of neighbours.
_MOST_NEAR = 32
_LONGEST_GAP = 4


class Matching:
    def __init__(self, seeds: Iterable[Pair], barred: Iterable[Part] = ()) -> None:
        self.pairs = dict(seeds)
        """From a part of the first model to that of the second."""
        self._tokens = {part: y for x, y in self.pairs.items() for part in (x, y)} | {part: part for part in barred}

    def complete(self, bare: Flows, whole: Flows, *, backwards: bool) -> None:
        """`bare` has no relays, so that a cast hides nothing. Identical parts wait, as their relays may differ."""
        rules = [
            self._neighbours(lambda flow, part: (flow.label(part), self._inputs(flow, part))),
            self._neighbours(lambda flow, part: (part.kind, part.op, self._inputs(flow, part))),
            self._neighbours(lambda flow, part: flow.label(part)),
            self._neighbours(lambda flow, part: (part.kind, part.op)),
        ]
        lenient = [*rules, self._across_gap, self._replaced]
        self._a, self._b = bare
        rounds = zip(*(flow.surroundings(backwards=backwards) for flow in bare), strict=True)
        while self._is_open() and (keys := next(rounds, None)):
            self._join(_singles(*(((key, part) for part, key in side.items()) for side in keys)))
        self._spread(lenient)
        for (self._a, self._b), chosen in ((whole, rules), (bare, lenient), (whole, rules)):
            if self._is_open():
                self._spread([*chosen, self._identical_readers])
                roots = ([part for part in flow.parts if not flow.sources[part]] for flow in (self._a, self._b))
                for pair in self._identical(*roots):
                    self._spread([*chosen, self._identical_readers], self._join([pair]))

    def _is_open(self) -> bool:
        return all(any(part not in self._tokens for part in flow.parts) for flow in (self._a, self._b))

    def _join(self, pairs: Iterable[Pair]) -> list[Pair]:
        joined = []
        for x, y in pairs:
            if x not in self._tokens and y not in self._tokens:
                self.pairs[x] = self._tokens[x] = self._tokens[y] = y
                joined.append((x, y))
        return joined

    def _spread(self, rules: list[_Rule], start: Iterable[Pair] | None = None) -> None:
        """A rule gives one pair at a time, and waits until the stricter ones have drawn all that follows from it."""
        start = self.pairs.items() if start is None else start
        queues: list[deque[Pair]] = [deque() for _ in rules]
        queues[0].extend((x, y) for x, y in start if x in self._a.sources and y in self._b.sources)

        def drain(levels: int) -> None:
            while (level := next((i for i in range(levels) if queues[i]), None)) is not None:
                x, y = queues[level].popleft()
                if any(ours and theirs for ours, theirs in self._open_links(x, y)):
                    for pair in rules[level](x, y):
                        queues[0].extend(self._join([pair]))
                        drain(level)
                    for later in queues[level + 1 : level + 2]:
                        later.append((x, y))

        drain(len(rules))

    def _open_links(self, x: Part, y: Part) -> Iterator[tuple[list[Link], list[Link]]]:
        for ours, theirs in ((self._a.readers[x], self._b.readers[y]), (self._a.sources[x], self._b.sources[y])):
            yield [k for k in ours if k[0] not in self._tokens], [k for k in theirs if k[0] not in self._tokens]

    def _inputs(self, flow: Flow, part: Part) -> Hashable:
        """Equal for two parts whose sources are paired with each other, or not yet at all."""
        return tuple((self._tokens.get(source), slot, i) for source, slot, i in flow.sources[part][:_MOST_SOURCES])

    def _neighbours(self, key: _Key) -> _Rule:
        def rule(x: Part, y: Part) -> Iterator[Pair]:
            for ours, theirs in self._open_links(x, y):
                yield from _singles(self._keyed(self._a, ours, key), self._keyed(self._b, theirs, key))

        return rule

    def _keyed(self, flow: Flow, links: list[Link], key: _Key) -> list[tuple[Hashable, Part]]:
        return [((slot, index, key(flow, part)), part) for part, slot, index in links]

    def _across_gap(self, x: Part, y: Part) -> Iterator[Pair]:
        """The nearest like parts beyond nodes that came, went or became another operator."""
        for ours, theirs in ((self._a.readers, self._b.readers), (self._a.sources, self._b.sources)):
            near_a, near_b = self._near(self._a, ours, x), self._near(self._b, theirs, y)
            found = [(*near_a[label], *near_b[label]) for label in near_a if label in near_b]
            found.sort(key=lambda entry: (entry[0] + entry[2], max(entry[0], entry[2])))
            yield from ((p[0], q[0]) for _, p, _, q in found if len(p) == len(q) == 1)

    def _near(self, flow: Flow, links: dict[Part, list[Link]], start: Part) -> dict[int, tuple[int, list[Part]]]:
        """By label, the least distance of an open part, and the parts at that distance."""
        found: dict[int, tuple[int, list[Part]]] = {}
        ring = [start]
        for distance in range(_LONGEST_GAP):
            beyond = (link[0] for part in ring for link in islice(links[part], _MOST_NEAR + 1))
            ring = list(dict.fromkeys(beyond))
            if len(ring) > _MOST_NEAR:
                break
            ring = [part for part in ring if part not in self._tokens]
            for part in ring:
                if (entry := found.setdefault(flow.label(part), (distance, [])))[0] == distance:
                    entry[1].append(part)
        return found

    def _replaced(self, x: Part, y: Part) -> Iterator[Pair]:
        """Another operator with the same inputs, that has a reader in common, or none at all."""

        def key(flow: Flow, part: Part) -> Hashable:
            return part.kind, self._inputs(flow, part)

        (readers_a, readers_b), (sources_a, sources_b) = self._open_links(x, y)
        ours = [*sources_a, *(link for link in readers_a if not self._a.readers[link[0]])]
        theirs = [*sources_b, *(link for link in readers_b if not self._b.readers[link[0]])]
        return _singles(self._keyed(self._a, ours, key), self._keyed(self._b, theirs, key))

    def _identical_readers(self, x: Part, y: Part) -> Iterator[Pair]:
        return self._identical(*([link[0] for link in links] for links in (self._a.readers[x], self._b.readers[y])))

    def _identical(self, ours: list[Part], theirs: list[Part]) -> Iterator[Pair]:
        """Of parts that nothing tells apart, any may go with any. Each choice can settle others."""
        groups: dict[Hashable, tuple[list[Part], list[Part]]] = defaultdict(lambda: ([], []))
        for side, (flow, parts) in enumerate(((self._a, ours), (self._b, theirs))):
            for part in dict.fromkeys(part for part in parts if part not in self._tokens):
                if all(source in self._tokens for source, _, _ in flow.sources[part][:_MOST_SOURCES]):
                    groups[flow.downstream[part], self._inputs(flow, part)][side].append(part)
        for group in groups.values():
            xs, ys = ((part for part in side if part not in self._tokens) for side in group)
            yield from zip(xs, ys, strict=False)


def _singles(ours: Iterable[tuple[Hashable, Part]], theirs: Iterable[tuple[Hashable, Part]]) -> Iterator[Pair]:
    """The parts whose key occurs once on each side."""
    a: dict[Hashable, Part | None] = {}
    b: dict[Hashable, Part | None] = {}
    for found, entries in ((a, ours), (b, theirs)):
        for key, part in entries:
            found[key] = None if key in found else part
    return ((x, y) for key, x in a.items() if x is not None and (y := b.get(key)) is not None)
