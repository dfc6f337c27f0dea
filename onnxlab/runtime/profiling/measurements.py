"""What a profile holds, apart from the ways to show, compare and save it."""

import statistics
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import onnx_ir as ir

from onnxlab.runtime.profiling.table import Row

if TYPE_CHECKING:
    import pandas as pd


class Span(NamedTuple):
    """One call of the kernel at position `row`."""

    row: int
    start_ms: float
    duration_ms: float
    is_innermost: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Measurements:
    times_ms: tuple[float, ...]
    """The time of each whole run, with tracing off."""
    nodes: "pd.DataFrame"
    """`node op device time_ms scope covers shared launch_only flops bytes` for each kernel, slowest first."""
    peak_bytes: int | None
    """An estimate of the most memory that activations take at once. `None` where kernels hide their tensors."""
    device: str
    notes: tuple[str, ...]
    _model: ir.Model
    _floats: str
    _rows: tuple[Row, ...]
    _spans: tuple[Span, ...]

    @property
    def latency_ms(self) -> float:
        """The median of `times_ms`."""
        return statistics.median(self.times_ms)

    @property
    def spread_ms(self) -> float:
        """The interquartile range of `times_ms`."""
        return float(np.ptp(np.percentile(self.times_ms, [25, 75])))
