"""What the search needs to know of a way to lower precision."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from onnxlab.accuracy.calibration import Calibration
from onnxlab.model import Model
from onnxlab.reports.findings import Finding
from onnxlab.runtime.session import Values
from onnxlab.search.units import Unit, Units, Workload

RANGE_REASONS = ("result_too_large", "input_too_large", "sum_too_large", "open_sum", "grows_as_sum")
"""The rules that ask only for float32's range. The others protect every digit."""


class Choice(NamedTuple):
    kept: frozenset[str]
    """The nodes that compute in float32."""
    stored: frozenset[str] = frozenset()
    """Those of them whose weights are in low precision all the same."""


class Scheme(ABC):
    """A way to lower the precision of chosen nodes. Before `prepare` has ended, only `build` works."""

    model: Model
    precision: str
    """What the nodes that are not kept compute in."""
    loudest: float
    """The largest gain of a derived input."""
    calibration: Calibration
    """Of the reference."""
    workload: Workload
    names: list[str]
    """The nodes whose precision can be chosen, in the model's order."""

    @abstractmethod
    def prepare(self, samples: Iterable[tuple[int, Values]], allowed: float) -> dict[str, Finding]:
        """Calibrates on `samples`. Gives the nodes that must be kept whatever the trials say, each with the reason."""

    @abstractmethod
    def units(self, *, fused: bool) -> list[Unit]:
        """Of `names`. To know what is `fused` costs a load of the model."""

    @abstractmethod
    def build(self, choice: Choice) -> Model: ...

    @abstractmethod
    def weight_share(self, result: Model) -> float:
        """Counted in the model that `build` gave."""

    def own_names(self, names: Collection[str]) -> Collection[str]:
        """The names in `model` for names of the reference's nodes."""
        return names

    def estimate(self, choice: Choice, sample: int) -> float | None:
        """The error of a choice, if there is a quicker way than to build and run it."""
        return None

    def storage_units(self, kept: Collection[str]) -> list[Unit]:
        """Those of `kept` whose weights are worth storing in low precision."""
        return []

    def between_casts(self, low: Units) -> Mapping[Unit, Collection[str]]:
        """The units that would be alone between two Casts, each with its neighbours."""
        return {}

    def within(self, names: Collection[str]) -> set[str]:
        """These nodes, and those in their bodies."""
        return set(names)

    def before(self, name: str) -> list[str]:
        """The nodes that must be kept for this one to get the reference's very inputs, if that can be had."""
        return []

    def holders(self, kept: Collection[str]) -> set[str]:
        """Further nodes that `build` keeps with these."""
        return set()

    def release(self) -> None:
        """Free the sessions."""
        return
