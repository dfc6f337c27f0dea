"""The questions that every number format answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import onnx_ir as ir

from onnxlab.formats.arrays import Array


@dataclass(frozen=True)
class Fit:
    """How the finite values of a tensor fit a format."""

    size: int = 0
    peak: float = 0.0
    """The largest magnitude."""
    norm: float = 0.0
    n_over: int = 0
    """Values outside the range. A float makes them inf, and a quantized format clips them."""
    extreme: float = 0.0
    """The one that lies farthest outside."""
    limits: tuple[float, float] = (0.0, 0.0)
    """The range that applies to that value."""
    clip_error: float = 0.0
    """The relative error that clipping to the range causes."""
    n_tiny: int = 0
    """Values that are not zero and lose their digits: below a float's normal range, or below one integer step."""
    n_zero: int = 0
    """Those of them that round to zero."""
    least: float = 0.0
    """The smallest magnitude among them."""
    tiny_error: float = 0.0
    """The relative error that rounding them causes."""


class NumberFormat(ABC):
    """A set of numbers that a tensor can hold."""

    dtype: ir.DataType
    """The type that stores them."""

    @property
    def name(self) -> str:
        return self.dtype.numpy().name

    @abstractmethod
    def limits(self, shape: tuple[int, ...] = ()) -> tuple[Any, Any]:
        """The lowest and the highest number. Where they vary, arrays that broadcast to a tensor of this shape."""

    @abstractmethod
    def step(self, values: Any) -> Array:
        """The distance between neighbouring numbers at each value."""

    @abstractmethod
    def round(self, values: Array) -> Array:
        """The values after a conversion to this format and back to their own type."""

    @abstractmethod
    def fit(self, values: Any) -> Fit:
        """An empty `Fit` for anything that is not a tensor of floats."""
