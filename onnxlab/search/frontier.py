"""Which units can be in low precision within an error budget.

The errors of independent roundings add up as squares. So each group of units is tried alone, with all else in float32,
which gives its cost: its share of the budget. Those that cost least for their value go first, as into a knapsack.
The group that is split next is the one whose parts could change that choice most.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from onnxlab.search.units import Unit, Units, halves, value_of

Cost = Callable[[Units], float]
"""Runs the model with these units in low precision. 0 is no error, and 1 the whole budget."""

_SLIGHT = 0.05
_FARTHEST = 0.98  # The worst few groups would hide what the others do.
_STEPS = 6
_EXTRAS = 8


@dataclass(frozen=True, eq=False)
class Group:
    """Units that are tried together, and their measured cost."""

    units: tuple[Unit, ...]
    cost: float
    priority: float = 1.0
    """Falls with each split that left both halves too costly."""
    context: Units = frozenset()
    """Units that are low in this group's trials too, since some faults need two places. They cost `base`."""
    base: float = 0.0

    @property
    def value(self) -> float:
        return value_of(self.units)

    @property
    def price(self) -> float:
        return self.cost / self.value


def members(groups: Iterable[Group]) -> Units:
    return frozenset(unit for group in groups for unit in group.units)


class Frontier:
    """A division of the units into groups, which is refined where that can gain most."""

    def __init__(self, parts: Iterable[Sequence[Unit]], cost: Cost) -> None:
        self._cost = cost
        self.groups = [Group(tuple(part), cost(frozenset(part))) for part in parts if part]
        """The cheapest for its value first."""
        self._sort()

    def _sort(self) -> None:
        self.groups.sort(key=lambda group: (group.price, -group.value))

    def scale_costs(self, factor: float) -> None:
        """When the error budget changes."""
        self.groups = [replace(group, cost=group.cost * factor, base=group.base * factor) for group in self.groups]

    def affordable(self, budget: float = 1.0) -> list[Group]:
        """By the costs alone, without a trial."""
        chosen = []
        for group in self.groups:
            if group.cost <= budget:
                chosen.append(group)
                budget -= group.cost
        return chosen

    def refine(self, least_gain: float = 0) -> bool:
        """Split one group. Tells whether any was worth it."""
        fitting = [group for group in self.groups if group.cost <= 1]
        spent = accumulate(group.cost for group in fitting)
        # The price at which the budget runs out. A group loses its value if kept, and else what its cost displaces.
        price = next((group.price for group, total in zip(fitting, spent, strict=True) if total > 1), math.inf)

        def gain(group: Group) -> float:
            return group.priority * (group.value if group.cost > 1 else min(group.value, group.cost / price))

        candidates = [group for group in self.groups if len(group.units) > 1]
        if (group := max(candidates, key=gain, default=None)) is None or gain(group) <= least_gain:
            return False
        parts = self._split(group)
        self.groups.remove(group)
        self.groups += parts
        self._sort()
        return True

    def _split(self, group: Group) -> list[Group]:
        def cost(units: Sequence[Unit]) -> float:
            return max(0.0, self._cost(group.context.union(units)) - group.base)

        heavy, light = sorted(halves(group.units), key=value_of, reverse=True)
        first = cost(heavy)
        second = 0.0 if group.cost > 1 and group.base + first < _SLIGHT else cost(light)
        if group.cost > 1 and first + second < min(group.cost / 8, 1):
            # The fault lies in the light half, or needs both.
            rest = Group(light, group.cost - first, group.priority, group.context.union(heavy), group.base + first)
            return [Group(heavy, first, group.priority, group.context, group.base), rest]
        priority = group.priority / (2 if min(first, second) > 1 else 1)
        return [Group(units, c, priority, group.context, group.base) for units, c in ((heavy, first), (light, second))]

    def choose(
        self, passes: Callable[[Units], bool], least_gain: float = 0, budget: float = 1
    ) -> tuple[Units, list[Units]]:
        """The costs only predict. This finds by trial how far down the order one can go, and what else might fit."""
        order = [group for group in self.groups if group.cost <= budget]
        good, bad, step = 0, len(order) + 1, max(1, len(order) // 16)
        length = sum(total <= budget for total in accumulate(group.cost for group in order))
        for done in range(_STEPS + len(order).bit_length()):
            if value_of(members(order[good : bad - 1])) <= least_gain or (good and done >= _STEPS):
                break
            length = min(max(length, good + 1), bad - 1)
            good, bad = (length, bad) if passes(members(order[:length])) else (good, length)
            length = good + step if bad > len(order) else bad - step if not good else (good + bad) // 2
            step *= 2
        room = budget - sum(group.cost for group in order[:good])
        rest = [group for group in order[good:] if group.cost <= max(room, _SLIGHT) and group.value > least_gain]
        extras = sorted(rest, key=lambda group: -group.value)[:_EXTRAS]
        return members(order[:good]), [members([group]) for group in extras]

    def evenly_spaced(self, count: int) -> Iterator[Units]:
        """Choices along the whole order, about evenly spaced by value."""
        totals = list(accumulate(group.value for group in self.groups))
        lengths = (sum(total <= _FARTHEST * totals[-1] * (i + 1) / count for total in totals) for i in range(count))
        return (members(self.groups[:length]) for length in dict.fromkeys(lengths) if length)
