"""Tensors that a statically quantized model holds as integers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.graph.walk import constant_of
from onnxlab.graph.weights import Array
from onnxlab.precision.measure import quick_error
from onnxlab.transforms.dequantize import forms


@dataclass(frozen=True)
class Clipping:
    """How a tensor of the reference exceeds a grid."""

    tensor: str
    low: float
    high: float
    extreme: float
    number: int
    size: int
    loss: float
    """The relative error that cutting it off causes."""


@dataclass(frozen=True)
class Grid:
    """One scale and one zero point for a whole tensor."""

    scale: float
    zero: int
    dtype: np.dtype[Any]

    def encode(self, values: Array) -> Array:
        ends = np.iinfo(self.dtype)
        with np.errstate(all="ignore"):
            return np.asarray((np.rint(values / self.scale) + self.zero).clip(ends.min, ends.max), self.dtype)

    def decode(self, integers: Array) -> Array:
        return np.asarray((integers.astype(np.float32) - self.zero) * self.scale)

    def clipping(self, name: str, values: Array) -> Clipping | None:
        ends = np.iinfo(self.dtype)
        low, high = ((end - self.zero) * self.scale for end in (ends.min, ends.max))
        with np.errstate(over="ignore"):  # A grid that holds a mask ends where float32 does.
            if not (number := np.count_nonzero((values < low - self.scale) | (values > high + self.scale))):
                return None
        least, most = float(np.nanmin(values)), float(np.nanmax(values))
        extreme = least if low - least > most - high else most
        return Clipping(name, low, high, extreme, int(number), values.size, quick_error(values, values.clip(low, high)))


def grid_of(value: ir.Value) -> Grid | None:
    """That of a computed tensor of integers, if it is known before the model runs."""
    if (node := value.producer()) is None:
        return None
    if forms.is_quantize(node):
        given: forms.Grid | None = forms.grid_at(node, 1)
    else:
        given = forms.result_grid(node) if forms.is_linear(node) else forms.moved_grid(node)
    scale, zero = (None if part is None else constant_of(part) for part in given or (None, None))
    if scale is None or zero is None or scale.size != 1 or zero.size != 1 or scale.dtype is not ir.DataType.FLOAT:
        return None
    dtype = zero.dtype.numpy()
    return Grid(float(scale.numpy().item()), int(zero.numpy().item()), dtype) if dtype.kind in "iu" else None


def as_integers(value: ir.Value) -> ir.Value | None:
    """The integers that later layers read in place of a float tensor."""
    node, readers = value.producer(), value.consumers()
    if node is not None and forms.is_dequantize(node):
        return node.inputs[0]
    if len(readers) == 1 and forms.is_quantize(readers[0]) and not value.is_graph_output():
        return readers[0].outputs[0]
    return None
