"""How profiles look in a notebook."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from onnxlab.draw.markup import Html, aside, first, join, line, page, table, tag
from onnxlab.draw.numbers import amount, compact, count, duration

if TYPE_CHECKING:
    import pandas as pd

Side = tuple[str, float, float, int | None, "pd.DataFrame"]
"""The device, latency, spread, peak memory and kernels of one profile."""

_MOST_ROWS = 12
_NO_NODE, _TOP = "(no node)", "(top level)"


def times_by(column: str, *tables: "pd.DataFrame") -> list[dict[str, float]]:
    """Each table's milliseconds by `op`, `node` or `scope`. Scopes are cut off at the same depths in all."""
    cut = top_scopes([(s, t) for k in tables for s, t in zip(k.scope, k.time_ms, strict=True)] * (column == "scope"))
    cut = {scope: _TOP if top == "/" else top for scope, top in cut.items()}
    return [_totals(zip((cut.get(key, key) or _NO_NODE for key in k[column]), k.time_ms, strict=True)) for k in tables]


def top_scopes(times: Sequence[tuple[str, float]]) -> dict[str, str]:
    """Each scope, cut off as near the top as leaves none with more than a third of the time."""
    depths, limit = {scope: 2 for scope, _ in times}, sum(time for _, time in times) / 3
    while True:
        cut = {scope: "/".join(scope.split("/")[:depth]) for scope, depth in depths.items()}
        totals = _totals((cut[scope], time) for scope, time in times)
        deeper = {scope: depths[scope] + 1 for scope, top in cut.items() if totals[top] > limit and top != scope}
        if not deeper:
            return cut
        depths |= deeper


def _totals(times: Iterable[tuple[str, float]]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for key, time in times:
        totals[key] += time
    return dict(totals)


def profile_summary(latency_ms: float, spread_ms: float, runs: int, device: str, peak_bytes: int | None) -> Html:
    spread = f": the median of {runs}, whose middle half spans {duration(spread_ms)}." if runs > 1 else ", timed once."
    memory = "" if peak_bytes is None else line(f"Activations take about {byte_size(peak_bytes)} at their peak.")
    return page(line(tag("b", duration(latency_ms)), f" a run on {device}{spread}"), memory)


def profile_page(summary: Html, device: str, nodes: "pd.DataFrame", notes: Sequence[str]) -> Html:
    total = float(nodes.time_ms.sum()) or 1
    rows = [
        (
            _kernel(row["op"], row["node"], row["covers"], row["device"] == "cpu" and device != "cpu"),
            duration(row["time_ms"]),
            f"{row['time_ms'] / total:.0%}",
            "?" if math.isnan(row["flops"]) else compact(row["flops"]),
            byte_size(row["bytes"]),
        )
        for row in nodes.head(_MOST_ROWS).to_dict("records")
    ]
    header = ["Kernel", " Launch" if nodes.launch_only.any() else " Time", " Share", " FLOPs", " Moves"]
    return page(summary, map(aside, notes), table(header, rows), _more(len(nodes), "kernel"))


def versus_page(verdict: str, sides: Sequence[Side], notes: Sequence[str]) -> Html:
    devices, latencies, spreads, peaks, kernels = zip(*sides, strict=True)
    overall = [
        ("Device", *devices),
        ("Latency", *map(duration, latencies)),
        ("Spread", *map(duration, spreads)),
        ("Peak activations", *map(byte_size, peaks)),
    ]
    times = times_by("op", *kernels)
    ops = sorted({**times[0], **times[1]}, key=lambda op: -max(side.get(op, 0) for side in times))
    rows = [(op, *(duration(side[op]) if op in side else "–" for side in times)) for op in ops[:_MOST_ROWS]]
    words = (" First", " Second")
    header = [word + (", launch" if k.launch_only.any() else "") for word, k in zip(words, kernels, strict=True)]
    return page(
        line(tag("b", f"{verdict}.")),
        table(["", *words], overall),
        map(aside, notes),
        table(["Operator", *header], rows),
        _more(len(ops), "operator"),
    )


def _kernel(op: str, node: str, covers: Sequence[str], has_fallen_back: bool) -> Html:
    others = [name for name in covers if name != node]
    shared = aside(f"shared with {first(others, 2)}") if others else ""
    name = _NO_NODE if not node else node if covers else f"for {node}"
    return join(tag("b", op), f" {name}", tag("b", " on the CPU") if has_fallen_back else "", shared)


def byte_size(nbytes: float | None) -> str:
    if nbytes is None or math.isnan(nbytes):
        return "?"
    unit, scale = next(pair for pair in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 0)) if nbytes >= 0.9995 * pair[1])
    return f"{amount(nbytes / (scale or 1))} {unit}"


def _more(total: int, noun: str) -> str:
    return aside(f"and {count(total - _MOST_ROWS, f'more {noun}')}") if total > _MOST_ROWS else ""
