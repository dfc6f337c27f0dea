"""What a part looks like, and what lies around it, told without any name."""

from collections.abc import Iterator
from functools import cached_property
from typing import TypeAlias

from onnxlab.difference.parts import Part, Parts, Slot, origin_of
from onnxlab.difference.values import Fingerprints

Link: TypeAlias = tuple[Part, Slot, int]
"""A neighbour, the slot at which the reader reads, and the position of the result that it reads."""
Keys: TypeAlias = dict[Part, int]

_RADII = (1, 2, 4)


class Flow:
    """The parts other than weights, which count as traits of their readers. Relays can be left out."""

    def __init__(self, parts: Parts, prints: Fingerprints, *, with_relays: bool) -> None:
        self._prints = prints
        self._labels: Keys = {}
        self.parts = [part for part in parts.all if part.kind != "weight" and (with_relays or not part.relays)]
        self.sources: dict[Part, list[Link]] = {part: [] for part in self.parts}
        self.readers: dict[Part, list[Link]] = {part: [] for part in self.parts}
        for part in self.parts:
            for slot, port in part.reads.items():
                source, index = port if with_relays else origin_of(port)
                if source in self.readers:
                    self.sources[part].append((source, slot, index))
                    self.readers[source].append((part, slot, index))

    def label(self, part: Part) -> int:
        """Of its operator, attributes and weights. A cast leaves it as it is."""
        if part not in self._labels:
            tensors = ((slot, origin_of(port)[0].tensor) for slot, port in part.reads.items())
            weights = tuple((slot, None if tensor is None else self._prints(tensor)) for slot, tensor in tensors)
            attributes = part.attributes.fingerprint(self._prints)
            self._labels[part] = hash((part.kind, part.op, attributes, weights, len(part.values)))
        return self._labels[part]

    def surroundings(self, *, backwards: bool) -> Iterator[Keys]:
        """Keys for ever less of what lies around a part: first all before it or, `backwards`, all after it."""
        if backwards:
            yield self.downstream
        yield self._upstream
        yield from reversed(self._nearby)
        yield self.downstream
        yield self._places

    @cached_property
    def _upstream(self) -> Keys:
        keys: Keys = {}
        for part in self.parts:
            keys[part] = self._with_sources(part, keys)
        return keys

    @cached_property
    def _nearby(self) -> list[Keys]:
        rounds = [{part: self.label(part) for part in self.parts}]
        for _ in range(max(_RADII)):
            rounds.append({part: self._with_sources(part, rounds[-1]) for part in self.parts})
        return [rounds[radius] for radius in _RADII]

    def _with_sources(self, part: Part, keys: Keys) -> int:
        return hash((self.label(part), *[(keys.get(source), index) for source, _, index in self.sources[part]]))

    @cached_property
    def downstream(self) -> Keys:
        keys: Keys = {}
        for part in reversed(self.parts):
            readers = [hash((keys.get(reader), slot, index)) for reader, slot, index in self.readers[part]]
            keys[part] = hash((self.label(part), *sorted(readers)))
        return keys

    @cached_property
    def _places(self) -> Keys:
        """Only the wiring around a part counts here, so a change of other operators or weights leaves it as it is."""
        before: Keys = {}
        after: Keys = {}
        for keys, links, order in ((before, self.sources, self.parts), (after, self.readers, self.parts[::-1])):
            for part in order:
                keys[part] = hash(tuple(sorted(hash((keys.get(p), slot, i)) for p, slot, i in links[part])))
        return {part: hash((self.label(part), before[part], after[part])) for part in self.parts}
