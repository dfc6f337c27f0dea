"""A node as two inferences saw it: with the input shapes that it was exported for, and with the new ones."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir

from onnxlab.errors import TransformError
from onnxlab.formats.arrays import Array
from onnxlab.graph.elements import Shape
from onnxlab.infer import facts
from onnxlab.infer.analysis import Inputs
from onnxlab.infer.facts import Fact
from onnxlab.infer.folding import fold
from onnxlab.transforms.site import Site


@dataclass(frozen=True)
class SizeFix:
    outcome: str
    apply: Callable[[], None] | None = field(default=None, compare=False)
    """`None` for a node that is only reported."""


@dataclass(frozen=True)
class Visit:
    site: Site
    """It knows the old shapes."""
    read: Inputs
    """The new ones. A rule puts here what the node reads once it is fixed, and the inference goes on from that."""
    old_sizes: Collection[int]
    """Those of the model's inputs that change."""
    is_open: bool
    """Whether a new size only stands for any size."""

    def old(self, index: int) -> Shape:
        return self.site.shape(self.site.input(index)) or ()

    def new(self, index: int) -> Shape:
        fact = self.read[index] if index < len(self.read) else None
        return () if fact is None else facts.shape_of(fact) or ()

    def changed(self, index: int) -> list[int]:
        """The axes of an input that had a fixed size, and have another."""
        old, new = self.old(index), self.new(index)
        return [i for i, was in enumerate(old) if len(old) == len(new) and isinstance(was, int) and was != new[i]]

    def frozen(self, index: int) -> Array | None:
        """The values of an input that is computed from constants alone."""
        return None if (value := self.site.input(index)) is None else fold(value, self.site.opset)

    def assume(self, index: int, shape: Shape) -> None:
        was = self.read[index]
        assert was is not None
        self.read[index] = Fact(name=f"{was.name} (fixed)", type=was.type, shape=ir.Shape(shape))

    def positions(self, index: int, axis: int, place: int, rank: int) -> ir.Value:
        """0, 1, 2 and so on for each position along `axis` of an input, on axis `place` of a tensor of `rank`."""
        build, length = self.site.build, self.new(index)[axis]
        if isinstance(length, int) and not self.is_open:
            line = build.constant(np.arange(length), np.int64)
        elif self.site.opset < 11:
            node = self.site.node
            raise TransformError(
                f"{node.op_type} {node.name!r} needs a Range for its indices. Call to_opset(11) first."
            )
        else:
            end = build.op("Gather", build.op("Shape", self.site.input(index)), build.constant(axis, np.int64))
            line = build.op("Range", build.constant(0, np.int64), end, build.constant(1, np.int64))
        return build.op("Reshape", line, build.constant([-1 if i == place else 1 for i in range(rank)], np.int64))


Rule = Callable[[Visit], SizeFix | None]
