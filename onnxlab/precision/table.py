"""The measurements as a user reads them."""

from collections.abc import Collection, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

from onnxlab.draw.numbers import amount
from onnxlab.formats import HALF_TYPES
from onnxlab.precision.bench import Bench
from onnxlab.precision.findings import Risk
from onnxlab.precision.measure import Agreement
from onnxlab.precision.sweep import Row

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


def risks(bench: Bench, rows: Sequence[Row], blamed: Collection[str]) -> list[Risk]:
    """The 16-bit tensors within a factor of four of their type's end, or past it and not `blamed`; largest first."""
    name, end = bench.format.name, bench.format.max
    narrow = {row.pair.tensor: row for row in rows if row.pair.dtype in HALF_TYPES}
    over = {tensor for tensor, row in narrow.items() if row.fit.n_over}

    def risk(row: Row) -> Risk:
        state = "overflows, which on these inputs does little harm" if row.fit.n_over else "is close to overflowing"
        reach = f"its result reaches {amount(row.fit.peak)} and {name} ends at {amount(end)}"
        return Risk(row.pair.tensor, row.pair.node, row.fit.peak, f"{bench.title(row.pair)} {state}: {reach}.")

    near = [row for row in narrow.values() if end / _NEAR < row.fit.peak <= end]
    first = (row for tensor, row in narrow.items() if tensor in over and over.isdisjoint(row.pair.sources))
    near += [row for row in first if not row.has_mask and row.pair.node not in blamed]
    return [risk(row) for row in sorted(near, key=lambda row: -row.fit.peak)]
