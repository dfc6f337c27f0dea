"""The timing of a model on a device."""

import os
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from onnxlab.draw.markup import Html
from onnxlab.draw.numbers import duration
from onnxlab.draw.profiles import profile_page, profile_summary, times_by
from onnxlab.errors import InputError
from onnxlab.graph.elements import Catalog
from onnxlab.graph.network import to_network
from onnxlab.infer.lazy import LazyTypes
from onnxlab.runtime.generate import GENERATED_NOTE
from onnxlab.runtime.profiling.export import export
from onnxlab.runtime.profiling.mapping import COPIES
from onnxlab.runtime.profiling.measurements import Measurements
from onnxlab.runtime.profiling.versus import GROUPINGS, Versus, require_way
from onnxlab.runtime.signatures import signature

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Profile(Measurements):
    """The timing of a model on a device."""

    def plot(self, ax: "Axes | None" = None, *, by: str = "op") -> "Axes":
        """Bars by `op`, `scope` or `node`; a `timeline`; the `graph` coloured by time, or by `placement`."""
        from onnxlab.draw import charts, figure, overlays

        require_way(by, (*GROUPINGS, "timeline", "graph", "placement"))
        if by in GROUPINGS:
            return charts.bars(times_by(by, self.nodes)[0], f"{self._what_is_timed} per run (ms)", ax)
        if by == "timeline":
            return charts.timeline(self._timeline, f"{self._what_is_timed} in one traced run (ms)", ax)
        network = to_network(Catalog(self._model, LazyTypes(self._model, signature)))
        if by == "graph":
            overlay, slowest = (
                overlays.time_overlay(self._times, self._fused),
                max(self._times, key=self._times.__getitem__, default=None),
            )
            title, notable = f"Share of {self._what_is_timed}", [] if slowest is None else [slowest]
            return figure.plot_graph(network, replace(overlay, title=title, notable=notable), ax)
        return figure.plot_graph(network, overlays.placement_overlay(self._placement, self._copies), ax)

    def versus(self, other: "Profile") -> Versus:
        """This profile beside `other`. The `speedup` is over 1 if `other` is the faster."""
        if not isinstance(other, Profile):
            raise InputError(f"`versus` takes another profile, and got a {type(other).__name__}. Use model.profile().")
        return Versus(self, other)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the table to a `.csv` file, or to a `.json` file a trace of one run that Perfetto opens."""
        return export(self, path)

    @property
    def _what_is_timed(self) -> str:
        return "launch time" if any(row.launch_only for row in self._rows) else "time"

    @cached_property
    def _times(self) -> dict[str, float]:
        """By node. A shared time counts for the chief one."""
        times: dict[str, float] = defaultdict(float)
        for row in filter(lambda row: row.node, self._rows):
            times[row.node] += row.time_ms
        return dict(times)

    @cached_property
    def _fused(self) -> dict[str, str]:
        """The chief node, for each other one that a kernel covers."""
        return {name: row.node for row in reversed(self._rows) for name in row.covers if name != row.node}

    @cached_property
    def _placement(self) -> dict[str, str]:
        """A node with any kernel on the CPU counts as on the CPU."""
        rows = sorted(self._rows, key=lambda row: row.device == "cpu")
        return {name: row.device for row in rows for name in row.covers}

    @cached_property
    def _copies(self) -> set[str]:
        return {row.node for row in self._rows if row.op in COPIES and row.node}

    @cached_property
    def _timeline(self) -> list[tuple[str, str, str, float, float]]:
        """`node, op, device, start_ms, duration_ms`. An If or a Loop shows as the kernels inside it."""
        spans = ((self._rows[span.row], span) for span in self._spans if span.is_innermost)
        return [(row.node, row.op, row.device, span.start_ms, span.duration_ms) for row, span in spans]

    @property
    def _summary(self) -> Html:
        return profile_summary(self.latency_ms, self.spread_ms, len(self.times_ms), self.device, self.peak_bytes)

    def __repr__(self) -> str:
        generated = "; generated inputs" if GENERATED_NOTE in self.notes else ""
        return f"<Profile {duration(self.latency_ms)} on {self.device}{generated}>"

    def _repr_html_(self) -> str:
        return profile_page(self._summary, self.device, self.nodes, self.notes)
