"""What the search may choose from, given the nodes that the caller and the rules keep."""

from collections.abc import Collection, Iterator
from itertools import chain

from onnxlab.reports.findings import Finding
from onnxlab.search.frontier import Frontier
from onnxlab.search.schemes.base import RANGE_REASONS, Choice, Scheme
from onnxlab.search.units import Unit, Units, names_of, value_of

_NEIGHBOURS = 8


class Space:
    def __init__(self, scheme: Scheme, pinned: frozenset[str]) -> None:
        self.scheme, self.pinned = scheme, pinned
        self.required: dict[str, Finding] = {}
        """The nodes that a rule keeps, each with the reason."""
        self.units: list[Unit] = []
        self.between_casts: dict[frozenset[str], frozenset[str]] = {}
        """For the nodes that a choice keeps, those that would have been alone between two Casts."""

    def free(self) -> list[Unit]:
        forced = self.scheme.within(self.pinned.union(self.required))
        return [unit for unit in self.units if forced.isdisjoint(unit.names)]

    def storable(self, kept: Collection[str]) -> list[Unit]:
        exact = self.pinned.union(name for name, reason in self.required.items() if reason.kind not in RANGE_REASONS)
        return self.scheme.storage_units(set(kept) - self.scheme.within(exact))

    def choice(self, low: Units) -> Choice:
        between_casts = self.scheme.between_casts(low)
        kept = self.pinned | names_of(self.units) - names_of(low.difference(between_casts))
        self.between_casts[kept] = names_of(between_casts)
        return Choice(kept)

    def value(self, choice: Choice) -> float:
        low = (unit for unit in self.units if unit.names[0] not in choice.kept)
        return value_of(chain(low, self.scheme.storage_units(choice.stored)))

    def neighbours(self, low: Units, frontier: Frontier) -> Iterator[Units]:
        """A heavy node that would be alone between two Casts can stay low if a node beside it joins it."""
        groups = {name: group for group in frontier.groups for name in names_of(group.units)}
        unit_of = {name: unit for unit in self.units for name in unit.names}
        between_casts = sorted(self.scheme.between_casts(low).items(), key=lambda item: (-item[0].value, item[0].names))
        for _, beside in between_casts[:_NEIGHBOURS]:
            if options := [name for name in beside if name in groups and groups[name].cost <= 1]:
                yield frozenset([unit_of[min(options, key=lambda name: groups[name].cost)]])
