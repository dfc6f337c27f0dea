"""The measurements as a user reads them."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

from onnxlab.accuracy.layerwise import Row
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.accuracy.tensor_error import Agreement
from onnxlab.formats import HALF_TYPES
from onnxlab.reports.findings import Finding, Risk

if TYPE_CHECKING:
    import pandas as pd

_NEAR = 4


def table(rows: Sequence[Row]) -> "pd.DataFrame":
    import pandas as pd

    depths: dict[str, int] = {}
    for row in rows:
        depths[row.pair.tensor] = 1 + max((depths[name] for name in row.pair.sources), default=0)
    records = [
        (r.pair.tensor, r.pair.node, r.made, r.inherited, *vars(r.agreement).values(), depths[r.pair.tensor])
        for r in rows
    ]
    measured = [field.name for field in fields(Agreement)]
    return pd.DataFrame(records, columns=["tensor", "node", "made", "inherited", *measured, "depth"])


def risks(models: ModelPair, rows: Sequence[Row], named: Collection[str]) -> list[Risk]:
    """The 16-bit tensors within a factor of four of overflow, or past it and not a culprit; the largest first."""
    name, end = models.format.name, models.format.max
    narrow = {row.pair.tensor: row for row in rows if row.pair.dtype in HALF_TYPES}
    over = {tensor for tensor, row in narrow.items() if row.fit.n_over}

    def risk(row: Row) -> Risk:
        pair, peak, kind = row.pair, row.fit.peak, "harmless_overflow" if row.fit.n_over else "near_overflow"
        cause, scope = Finding(kind, pair.node, peak=peak, format=name, limit=end), models.scope_of(pair)
        return Risk(node=pair.node, kind=kind, op=pair.op, scope=scope, cause=cause, tensor=pair.tensor, peak=peak)

    near = [row for row in narrow.values() if end / _NEAR < row.fit.peak <= end]
    first = (row for tensor, row in narrow.items() if tensor in over and over.isdisjoint(row.pair.sources))
    near += [row for row in first if not row.has_mask and row.pair.node not in named]
    return [risk(row) for row in sorted(near, key=lambda row: -row.fit.peak)]
