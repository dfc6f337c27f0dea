"""What the search chooses among: nodes that change their precision together."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import onnx_ir as ir

from onnxlab.graph.scopes import Scope, common_scope

_ARITHMETIC = 0.5  # Beside the weights, which count as 1.
_NODES = 0.05


@dataclass(frozen=True, eq=False)
class Unit:
    """One node, or nodes that the runtime fuses."""

    names: tuple[str, ...]
    scope: Scope
    value: float
    """What low precision gains here: mostly the share of the weights, then of the arithmetic, then of the nodes."""
    kernel: str = ""
    """The operator into which the runtime fuses the nodes, if there are several."""


Units = frozenset[Unit]


def names_of(units: Iterable[Unit]) -> frozenset[str]:
    return frozenset(name for unit in units for name in unit.names)


def value_of(units: Iterable[Unit]) -> float:
    return sum(sorted(unit.value for unit in units))  # Sorted, so that the order of a set leaves no trace.


class Workload:
    """The weights that each node reads, and its arithmetic."""

    def __init__(self, reads: Mapping[str, Mapping[ir.Value, int]], flops: Mapping[str, float] | None) -> None:
        """`reads` has the size of each weight by its reader. `flops` is `None` if much of the work is not known."""
        self._reads, self._flops = reads, flops
        self._sizes = {weight: size for each in reads.values() for weight, size in each.items()}
        self._readers = Counter(weight for each in reads.values() for weight in each)
        self.weights, self.work = sum(self._sizes.values()), sum((flops or {}).values())

    def value(self, names: Collection[str]) -> float:
        return (
            self.own_weights(names)
            + _ARITHMETIC * (self.arithmetic_share(names) or 0)
            + _NODES * len(names) / len(self._reads)
        )

    def own_weights(self, names: Collection[str]) -> float:
        """As a share of all. A weight with several readers is divided among them."""
        weights = sum(size / self._readers[weight] for name in names for weight, size in self._read_by(name).items())
        return weights / (self.weights or 1)

    def weight_share(self, low: Collection[str]) -> float:
        """A weight is in low precision if all its readers are."""
        readers = Counter(weight for name in low for weight in self._read_by(name))
        return sum(self._sizes[w] for w, n in readers.items() if n == self._readers[w]) / (self.weights or 1)

    def arithmetic_share(self, low: Collection[str]) -> float | None:
        return None if self._flops is None else sum(self._flops.get(name, 0) for name in low) / (self.work or 1)

    def _read_by(self, name: str) -> Mapping[ir.Value, int]:
        return self._reads.get(name, {})


def make_units(
    names: Sequence[str], fused: Mapping[tuple[str, ...], str], scope: Callable[[str], Scope], workload: Workload
) -> list[Unit]:
    """In the order of `names`. Those that `fused` joins make one unit, with the operator that it gives."""
    known, groups = set(names), dict[str, tuple[tuple[str, ...], str]]()
    for members, kernel in fused.items():
        free = tuple(name for name in members if name in known and name not in groups)
        groups |= dict.fromkeys(free if len(free) > 1 else (), (free, kernel))
    found = dict.fromkeys(groups.get(name, ((name,), "")) for name in names)
    return [Unit(group, common_scope(map(scope, group)), workload.value(group), kernel) for group, kernel in found]


def halves(units: Sequence[Unit]) -> tuple[tuple[Unit, ...], tuple[Unit, ...]]:
    """Two parts of about equal value, divided between scopes where the units have several."""
    depth = len(common_scope(unit.scope for unit in units))
    blocks: dict[object, list[Unit]] = {}
    for unit in units:
        blocks.setdefault(unit.scope[depth : depth + 1] or unit, []).append(unit)
    parts = list(blocks.values())
    totals = list(accumulate(map(value_of, parts)))
    cut = min(range(1, len(parts)), key=lambda i: abs(2 * totals[i - 1] - totals[-1]))
    first, second = (tuple(unit for part in side for unit in part) for side in (parts[:cut], parts[cut:]))
    return first, second
