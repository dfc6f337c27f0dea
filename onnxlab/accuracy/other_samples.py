"""Choose the few samples that may fail for another cause than the worst one, since each diagnosis takes long."""

import math
from collections.abc import Collection, Iterator, Sequence

from onnxlab.accuracy.evaluation import Evaluation
from onnxlab.accuracy.risks import Extreme

MOST = 3


def next_sample(
    evaluation: Evaluation,
    tolerance: float,
    outputs: Collection[str],
    overflows: Sequence[Extreme],
    examined: Collection[int],
) -> int | None:
    """The worst failing sample on which one of `overflows` peaks, or else one that fails in a new way.

    That is at another of `outputs`, or by a finite error where the `examined` ones have inf. Only the first step of a
    sample counts, since the state of a later one is gone.
    """
    rows = {sample: row for (sample, step), row in evaluation.rows.items() if not step and max(row) > tolerance}

    def ways(sample: int) -> Iterator[str | bool]:
        yield math.isinf(max(rows[sample]))
        yield from (
            name for name, e in zip(evaluation.columns, rows[sample], strict=True) if e > tolerance and name in outputs
        )

    seen = {way for sample in examined if sample in rows for way in ways(sample)}
    others = [sample for sample in rows if sample not in examined]
    peaks = {each.sample for each in overflows}
    found = [s for s in others if s in peaks] or [s for s in others if seen and not seen.issuperset(ways(s))]
    return max(found, key=lambda sample: max(rows[sample]), default=None)
