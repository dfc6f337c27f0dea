"""Pair the weights of two models, mostly by the nodes that read them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from onnxlab.difference.matching import Pair
from onnxlab.difference.parts import Part, Parts, origin_of
from onnxlab.difference.values import Fingerprints, Verdict, compare_values
from onnxlab.graph.walk import name_of


class Weights:
    def __init__(self, a: Parts, b: Parts, readers: Mapping[Part, Part], prints: Fingerprints, *, named: bool) -> None:
        """`readers` are the paired nodes. With `named`, weights of one name are paired wherever they are read."""
        self.pairs: dict[Part, Part] = {}
        self._taken: set[Part] = set()
        self._verdicts: dict[Pair, Verdict] = {}
        ports = ((port, y.reads[slot]) for x, y in readers.items() for slot, port in x.reads.items() if slot in y.reads)
        sources = dict.fromkeys((origin_of(p)[0], origin_of(q)[0]) for p, q in ports)
        in_place = [(x, y) for x, y in sources if x.kind == y.kind == "weight"]
        ours, theirs = a.of_kind("weight"), b.of_kind("weight")
        names = {_name(y): y for y in theirs if named}

        self._join([(x, y) for x, y in in_place if names.get(_name(x)) is y])
        alike = [(x, y) for x, y in in_place if self._is_alike(x, y, prints)]
        self._join(alike)
        self.copies = {y: x for x, y in alike if y not in self._taken}
        """Further weights of the second model that hold the values of one of the first, for some of its readers."""
        self._taken.update(part for pair in alike for part in pair)
        self._join([(x, names[_name(x)]) for x in ours if _name(x) in names])
        self._join(in_place)
        rest: dict[Hashable, list[Part]] = defaultdict(list)
        for y in reversed(theirs if any(x not in self._taken for x in ours) else []):
            if y not in self._taken and y.tensor is not None:
                rest[prints(y.tensor)].append(y)
        for x in ours if rest else ():
            if x not in self._taken and x.tensor is not None and (group := rest.get(prints(x.tensor))):
                self._join([(x, group.pop())] if self._is_alike(x, group[-1], prints) else [])
        self._alike = set(alike)

    def __contains__(self, part: Part) -> bool:
        return part in self._taken

    def stands_for(self, x: Part, y: Part) -> bool:
        return self.pairs.get(x) is y or (x, y) in self._alike

    def verdict(self, x: Part, y: Part) -> Verdict:
        if (x, y) not in self._verdicts:
            assert x.tensor is not None and y.tensor is not None
            self._verdicts[x, y] = compare_values(x.tensor, y.tensor)
        return self._verdicts[x, y]

    def _is_alike(self, x: Part, y: Part, prints: Fingerprints) -> bool:
        assert x.tensor is not None and y.tensor is not None
        return not prints.is_elsewhere(x.tensor, y.tensor) and not self.verdict(x, y).change

    def _join(self, pairs: list[Pair]) -> None:
        for x, y in pairs:
            if x not in self._taken and y not in self._taken:
                self.pairs[x] = y
                self._taken.update((x, y))


def _name(weight: Part) -> str:
    """That of the tensor, which stays when a Constant becomes an initializer."""
    return name_of(weight.values[0])
