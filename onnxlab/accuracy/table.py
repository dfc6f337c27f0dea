"""The measurements as a user reads them."""

from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

from onnxlab.accuracy.subgraph_faults import Line
from onnxlab.accuracy.tensor_error import Agreement

if TYPE_CHECKING:
    import pandas as pd


def table(lines: Sequence[Line]) -> "pd.DataFrame":
    import pandas as pd

    records = [(r.pair.tensor, r.pair.node, r.made, r.inherited, *vars(r.agreement).values(), d) for r, d, _ in lines]
    measured = [field.name for field in fields(Agreement)]
    return pd.DataFrame(records, columns=["tensor", "node", "made", "inherited", *measured, "depth"])
