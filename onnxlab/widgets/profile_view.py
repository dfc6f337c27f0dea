"""A profile in the side panel: bars and a timeline, which select their nodes and show the selection."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import ipywidgets as w

from onnxlab.draw.markup import Html, aside, join, page, tag
from onnxlab.draw.numbers import count, duration
from onnxlab.draw.profiles import top_scopes
from onnxlab.runtime.profiling import Profile
from onnxlab.widgets.controls import row, tabs, text
from onnxlab.widgets.links import share_bar

_MOST_BARS, _MOST_LANES, _MOST_MARKS = 12, 8, 3000


class _Kernel(NamedTuple):
    label: str
    nodes: tuple[str, ...]
    time: float


class ProfileView:
    def __init__(self, profile: Profile, selected: Collection[str]) -> None:
        self._profile, self._selected = profile, selected
        self._way, self._chart = tabs(["op", "scope", "node", "timeline"]), text(page())
        self.parts: list[w.Widget] = [row(self._way), self._chart]
        self._way.observe(lambda _: self.follow(self._selected), "value")
        self.follow(selected)

    def follow(self, selected: Collection[str]) -> None:
        self._selected = selected
        if self._chart.comm is not None:  # The panel may have gone on to something else.
            way = self._way.value
            self._chart.value = str(
                page(self._timeline() if way == "timeline" else _bars(self._kernels(way), selected))
            )

    def _kernels(self, by: str) -> list[_Kernel]:
        table = self._profile.nodes
        cut = top_scopes(list(zip(table.scope, table.time_ms, strict=True))) if by == "scope" else {}
        labels = [cut.get(label, label) for label in table[by]]
        return [
            _Kernel(label, (node, *covers), time)
            for label, node, covers, time in zip(labels, table.node, table.covers, table.time_ms, strict=True)
        ]

    def _timeline(self) -> Html:
        """A lane for each of the operators that take longest."""
        events = self._profile._timeline
        end = max((start + length for *_, start, length in events), default=0) or 1
        totals: dict[str, float] = defaultdict(float)
        for _, op, _, _, length in events:
            totals[op] += length
        chief = sorted(totals, key=totals.__getitem__, reverse=True)[:_MOST_LANES]
        lanes: dict[str, list[Html]] = {op: [] for op in chief}
        for node, op, device, start, length in sorted(events, key=lambda event: -event[4])[:_MOST_MARKS]:
            mark = tag(
                "rect",
                tag("title", f"{node}: {op} on {device}, {duration(length)}"),
                x=f"{100 * start / end:.2f}%",
                width=f"{max(0.25, 100 * length / end):.2f}%",
                height="100%",
                class_="onnxlab-link" + (" onnxlab-chosen" if node in self._selected else ""),
                **{"data-node": node},
            )
            lanes.setdefault(op if op in chief else "others", []).append(mark)
        rows = (
            tag("div", tag("span", op, title=op), tag("svg", marks), class_="onnxlab-lane")
            for op, marks in lanes.items()
        )
        rest = f" Its {len(events) - _MOST_MARKS:,} shortest kernels are left out." if len(events) > _MOST_MARKS else ""
        return join(rows, aside(f"One traced run, from 0 to {duration(end)}.{rest}"))


def _bars(kernels: Sequence[_Kernel], selected: Collection[str]) -> Iterable[Html]:
    groups: dict[str, list[_Kernel]] = defaultdict(list)
    for kernel in kernels:
        groups[kernel.label].append(kernel)
    totals = {label: sum(kernel.time for kernel in group) for label, group in groups.items()}
    whole, longest = sum(totals.values()) or 1, max(totals.values(), default=0) or 1
    for label in sorted(totals, key=totals.__getitem__, reverse=True)[:_MOST_BARS]:
        chosen = sum(kernel.time for kernel in groups[label] if any(node in selected for node in kernel.nodes))
        figures = f"{duration(totals[label])} · {totals[label] / whole:.0%}"
        nodes = dict.fromkeys(node for kernel in groups[label] for node in kernel.nodes if node)
        yield share_bar(label or "(no node)", figures, totals[label] / longest, chosen / longest, nodes)
    if len(totals) > _MOST_BARS:
        yield aside(f"and {len(totals) - _MOST_BARS:,} more")
    if chosen_kernels := [kernel for kernel in kernels if any(node in selected for node in kernel.nodes)]:
        time = sum(kernel.time for kernel in chosen_kernels)
        yield aside(f"The selection: {count(len(chosen_kernels), 'kernel')}, {duration(time)}, {time / whole:.0%}.")
