"""The versions of a model that the explorer has been through."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from onnxlab.accuracy.report import Report
from onnxlab.draw.markup import first
from onnxlab.graph.walk import all_nodes
from onnxlab.model import Model
from onnxlab.runtime.profiling import Profile
from onnxlab.transforms.dequantize import own_names
from onnxlab.transforms.dequantize.forms import is_quantized
from onnxlab.widgets.steps import HALF_NAMES, Step


@dataclass(eq=False)
class Version:
    """A model, how it came about, and what has been measured on it."""

    model: Model
    step: Step | None = None
    before: "Version | None" = None
    report: Report | None = None
    remarks: Sequence[str] = ()
    """On the report's inputs."""
    profiles: list[tuple[str, Profile]] = field(default_factory=list)
    """Each with a title, in the order of their making."""

    @property
    def profile(self) -> Profile | None:
        return self.profiles[-1][1] if self.profiles else None

    def then(self, *steps: Step) -> "Version":
        version = self
        for step in steps:
            fitted = step.fitted(version.model)
            version = Version(fitted.apply(version.model), fitted, version)
        return version

    @property
    def lineage(self) -> list["Version"]:
        """From the model that was opened to this one."""
        versions = [self]
        while (before := versions[-1].before) is not None:
            versions.append(before)
        return versions[::-1]

    @property
    def steps(self) -> list[Step]:
        return _steps(self.lineage)

    def split(self) -> tuple["Version", list[Step]]:
        """The version before the first cast, and the steps from there."""
        lineage = self.lineage
        first = next((i for i, v in enumerate(lineage) if v.step is not None and v.step.is_cast), len(lineage))
        return lineage[first - 1], _steps(lineage[first:])


def _steps(versions: Iterable[Version]) -> list[Step]:
    return [version.step for version in versions if version.step is not None]


def narrow_type(model: Model, nodes: Collection[str] | None = None) -> str | None:
    """The 16-bit float type that some of `nodes` give, if any."""
    selections = ((dtype, model.select(dtype=dtype)) for dtype in HALF_NAMES)
    return next(
        (dtype for dtype, found in selections if any(nodes is None or node.name in nodes for node in found)), None
    )


class History:
    def __init__(self, model: Model) -> None:
        self.opened = model
        self._versions, self._position = [Version(model)], 0
        self._chosen: Model | None = None

    @property
    def current(self) -> Version:
        return self._versions[self._position]

    @property
    def versions(self) -> Sequence[Version]:
        """Those that Undo and Redo move through."""
        return self._versions

    @property
    def reference(self) -> Model:
        if self._chosen is not None:
            return self._chosen
        uncast, later = self.current.split()
        return uncast.model if later else self.opened

    def choose_reference(self, model: Model | None) -> None:
        self._chosen = model
        self.forget_reports()

    def forget_reports(self) -> None:
        for version in self._versions:
            version.report = None

    def distance_to(self, number: int) -> int:
        return number - self._position

    def can_move(self, distance: int) -> bool:
        return 0 <= self._position + distance < len(self._versions)

    def move(self, distance: int) -> None:
        self._position += distance * self.can_move(distance)

    def push(self, version: Version) -> None:
        self._position += 1
        self._versions[self._position :] = [version]

    def keeping(self, nodes: Collection[str]) -> Version:
        """The current version with `nodes` left out of its casts: made anew, as rounding cannot be undone."""
        uncast, later = self.current.split()
        if any(step.narrows for step in later) and narrow_type(uncast.model, nodes) is None:
            return uncast.then(*(step.keeping(nodes) if step.narrows else step for step in later))
        if self.is_quantized_twin:  # A fresh cast would lose the quantization.
            own = tuple(name for name in nodes if name in self.current.model._catalog.nodes)
            return self.current.then(Step("cast", ("float32",), {"nodes": own}))
        # The model was narrow when it was opened, so only the reference has the weights.
        cast = Step("cast", (narrow_type(self.current.model) or HALF_NAMES[0],))
        return Version(self.reference).then(cast.keeping(nodes))

    @property
    def is_quantized_twin(self) -> bool:
        """Whether the current model is quantized, and the reference is not."""
        sides = [any(map(is_quantized, all_nodes(model._ir))) for model in (self.current.model, self.reference)]
        return sides == [True, False]

    def dequantizing(self, model: Model, nodes: Collection[str]) -> Step:
        """`nodes` go by the names of `model` or of the reference."""
        own = own_names(model._catalog, nodes, self.reference._catalog)
        return Step("dequantize", options={"nodes": tuple(own)}, reference=self.reference)

    def losses(self, version: Version) -> list[str]:
        """A warning, if `version` starts from another model than the current one does."""
        if version.lineage[0].model is self.current.lineage[0].model:
            return []
        edits = first([step.title for step in self.current.steps if not step.is_cast], 4)
        lost = "whatever else the model differed in is gone" + (f", and so is {edits}" if edits else "")
        return [f"This was cast afresh from the reference, so {lost}. Undo brings it back."]

    def uncast(self) -> Version:
        """Where autocast begins: a reference that the user chose, or the current version without its casts."""
        if self._chosen is not None and self._chosen is not self.opened:
            return Version(self._chosen)
        uncast, later = self.current.split()
        return uncast.then(*(step for step in later if not step.is_cast))
