"""Charts of tables."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from onnxlab.draw.numbers import amount

_MOST_BARS = 12


def bars(values: Mapping[str, float], label: str, ax: Axes | None) -> Axes:
    """The largest at the top, and the smallest summed into one."""
    ranked = sorted(values.items(), key=lambda item: -item[1])
    if len(ranked) > _MOST_BARS:
        rest = ranked[_MOST_BARS - 1 :]
        ranked[_MOST_BARS - 1 :] = [(f"{len(rest)} others", sum(value for _, value in rest))]
    if ax is None:
        ax = plt.subplots(figsize=(6, 0.8 + 0.28 * len(ranked)), layout="constrained")[1]
    drawn = ax.barh(range(len(ranked)), [value for _, value in ranked], color="#0072b2")
    ax.bar_label(drawn, [amount(value) for _, value in ranked], padding=3, fontsize="small")
    ax.set_yticks(range(len(ranked)), [name for name, _ in ranked], parse_math=False, usetex=False)
    ax.yaxis.set_inverted(True)
    ax.set_xlabel(label)
    ax.margins(x=0.12)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
