"""What float32 runs show of a model: how large each tensor gets, and how much arithmetic each node does."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxlab.errors import RunError
from onnxlab.graph.walk import all_nodes, constant_of, name_of
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.profiling.flops import PRODUCTS, flops
from onnxlab.runtime.session import Values
from onnxlab.search.pieces import Pieces


class Peak(NamedTuple):
    """The extreme of a tensor over all samples."""

    size: float
    """The largest finite magnitude."""
    sample: int
    is_negative: bool


@dataclass(frozen=True)
class Calibration:
    peaks: dict[str, Peak]
    flops: dict[str, float] | None
    """By node, on the first sample. `None` if there are products in subgraphs or functions, where nothing is seen."""


def calibrate(pieces: Pieces, samples: int) -> Calibration | None:
    """`None` if the model runs only as a whole, as when the runtime expands an operator by its inputs' shapes."""
    peaks: dict[str, Peak] = {}
    shapes: dict[str, tuple[int, ...]] = {}

    def see(sample: int, values: Values) -> None:
        for name, array in values.items():
            if not isinstance(array, np.ndarray):
                continue
            shapes.setdefault(name, array.shape)
            if array.dtype.kind == "f" and array.size:
                low, high = float(array.min()), float(array.max())
                if not math.isfinite(high - low):
                    finite = array[np.isfinite(array)]
                    low, high = float(finite.min(initial=0)), float(finite.max(initial=0))
                if name not in peaks or max(high, -low) > peaks[name].size:
                    peaks[name] = Peak(max(high, -low), sample, -low > high)

    def shape_of(value: ir.Value | None) -> tuple[int, ...] | None:
        tensor = None if value is None else constant_of(value)
        return tuple(tensor.shape.numpy()) if tensor is not None else shapes.get(name_of(value)) if value else None

    try:
        pieces.observe(range(samples), see)
    except OutOfMemoryError:
        raise
    except RunError:
        return None
    graph = pieces.model.graph
    work = {name_of(node): amount for node in graph if not math.isnan(amount := flops(node, shape_of))}
    pieces.weigh(work)
    is_hidden = any(node.op_type in PRODUCTS and node.graph is not graph for node in all_nodes(pieces.model))
    return Calibration(peaks, None if is_hidden else work)
