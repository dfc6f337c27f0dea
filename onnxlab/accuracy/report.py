"""The result of a comparison."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import networkx as nx
import numpy as np

from onnxlab.accuracy.coverage import Coverage
from onnxlab.accuracy.examination import Site
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.accuracy.shares import scope_shares
from onnxlab.accuracy.subgraph_faults import Path as BodyPath
from onnxlab.accuracy.subgraph_faults import reopened
from onnxlab.draw.numbers import error_text
from onnxlab.draw.overlays import Overlay, error_overlay
from onnxlab.errors import InputError, suggestion
from onnxlab.formats.arrays import Array
from onnxlab.graph.atomic import user_path, write_file
from onnxlab.graph.summary import summary
from onnxlab.infer.type_text import FLOATS
from onnxlab.model import Model
from onnxlab.reports.findings import Culprit, Finding, Risk
from onnxlab.reports.groups import FindingGroup, group_by_layer
from onnxlab.reports.html import ReportContent, report_file, report_page
from onnxlab.runtime.packages import runtime_version

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """How far a candidate is from its reference, and why."""

    error: float
    tolerance: float
    culprits: list[Culprit]
    """The worst first. Empty when `ok`, and when the error is spread over many nodes."""
    tensors: "pd.DataFrame"
    """A row for each tensor that both models have, on the worst sample. The manual explains the columns."""
    note_data: tuple[Finding, ...]
    """The kind and the figures of each of the `notes`."""
    risks: list[Risk]
    """The tensors that are close to overflowing, the closest first."""
    sample: int
    """The position of the worst sample, which the table describes."""
    worst_output: str
    """The output with the largest relative error on that sample."""
    errors: "pd.DataFrame"
    """A row for each sample, or each sample and step; and a column for each output, or one for the metric."""
    tokens: "pd.DataFrame"
    """For a language model with `steps`, the token that each model chooses at each step, and their KL divergence."""
    coverage: Coverage
    """What the samples tried, and what they did not."""
    noise_floor: float
    """How far the reference is from itself on the worst sample, with the optimizer off against on."""
    _candidate: Model
    _made: Mapping[str, float | None]
    """By node, with `None` for a large error that does no harm."""
    _routes: Mapping[str, Sequence[str]]
    """By a culprit's node, the paired tensors that carry its error to an output."""
    _shares: Mapping[str, float] | None
    """Those of `shares`, if the comparison measured them because the error is spread."""
    _sites: Mapping[str, Site]
    """By a culprit's node, where its result is."""
    _places: Mapping[str, BodyPath]
    """By a tensor of the table, the body that it lies in."""
    _whole: ModelPair
    _models: ModelPair
    """What `shares` divides: the whole models, or the one body that makes their error."""

    @property
    def ok(self) -> bool:
        return self.error <= self.tolerance

    @property
    def notes(self) -> tuple[str, ...]:
        """What is wrong with the outputs, what ran where, and what limits the findings."""
        return tuple(map(str, self.note_data))

    @property
    def findings(self) -> list[FindingGroup[Culprit]]:
        """The `culprits`, with those that repeat across layers as one."""
        return group_by_layer(self.culprits)

    @property
    def risk_groups(self) -> list[FindingGroup[Risk]]:
        """The `risks`, with those that repeat across layers as one."""
        return group_by_layer(self.risks)

    def __bool__(self) -> bool:
        return self.ok

    def shares(self) -> dict[str, float]:
        """Each scope's share of the error, the largest first. The first call runs the models once for each scope."""
        return dict(self._measured_shares)

    def plot(self, ax: "Axes | None" = None, *, by: Literal["made", "inherited", "depth", "scope"] = "made") -> "Axes":
        """The candidate's graph, opened at the culprits and coloured by the error that is `made` or `inherited`.

        `depth` draws the error along the depth of the model, and `scope` each scope's share.
        """
        from onnxlab.draw.charts import bars
        from onnxlab.draw.figure import plot_graph

        if by == "depth":
            return self._plot_depth(ax)
        if by == "scope":
            percent = {name: round(100 * share, 1) for name, share in self.shares().items()}
            return bars(percent, "Share of the error, %", ax)
        if by not in ("made", "inherited"):
            raise InputError(f"`by` is {by!r}, and must be 'made', 'inherited', 'depth' or 'scope'.")
        return plot_graph(self._candidate.to_networkx(), self._overlay(by), ax)

    def plot_tensor(self, name: str) -> "Figure":
        """A tensor's magnitudes against its type's range, and both versions beside their difference.

        `name` is a `tensor` or a `node` of the table, or a culprit's node. The values are computed again: on the worst
        sample or on the culprit's own, and in a loop for the iteration that the table or the culprit describes.
        """
        import matplotlib.pyplot as plt

        from onnxlab.draw.tensors import SIZE, plot_tensor

        found = self._values(name)
        return plot_tensor(plt.figure(figsize=SIZE, layout="constrained"), *found)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one HTML file for a bug report. It holds names, shapes, errors and the findings, and no arrays."""
        from matplotlib.figure import Figure

        file = user_path(path)
        if file.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report is a web page, and {file.name!r} does not end in .html.")
        facts = {"Reference": summary(self._whole.evaluator.model), "Candidate": summary(self._candidate._ir)}
        facts["Versions"] = f"onnxlab {version('onnxlab')}, onnx {version('onnx')}, ONNX Runtime {runtime_version()}"
        self._plot_depth((depth := Figure(figsize=(8.5, 4), layout="constrained")).subplots())
        network = self._candidate.to_networkx()
        content = self._content()._replace(coverage=replace(self.coverage, values={}).sentences)
        text = report_file(content, network, self._overlay(), depth, self.tensors, facts)
        write_file(file, text.encode("utf-8", "replace"))
        return file

    @cached_property
    def _measured_shares(self) -> Mapping[str, float]:
        return scope_shares(self._models) if self._shares is None else self._shares

    @cached_property
    def _inherited(self) -> dict[str, float]:
        """By node."""
        return {str(node): error for node, error in self.tensors.groupby("node").inherited.max().dropna().items()}

    @cached_property
    def _paths(self) -> dict[str, list[str]]:
        """By a culprit's node, the candidate's nodes from it to the one that writes an output, Casts among them."""
        network, paths = self._candidate.to_networkx(), {}
        for start, route in self._routes.items():
            end = (
                network.graph["outputs"][route[-1]]["nodes"] if route and route[-1] in network.graph["outputs"] else []
            )
            stops = [n for n in (start, *(self._whole.pairs[name].node for name in route), *end) if n in network]
            paths[start] = stops[:1]
            for a, b in pairwise(dict.fromkeys(stops)):
                # No edge leads out of a function's body.
                paths[start] += nx.shortest_path(network, a, b)[1:] if nx.has_path(network, a, b) else [b]
        return paths

    def _values(self, name: str) -> tuple[str, Array, Array, str | None]:
        """The name of a tensor, or of a node's worst one; its values in both models; and its float type."""
        name, rows = getattr(name, "name", name), self.tensors
        if name not in self._places and name in self._sites:
            models, path, name = self._sites[name]
        else:
            if name not in self._places and len(own := rows[rows.node == name]):
                name = own.sort_values("made", ascending=False).tensor.iloc[0]
            if name not in self._places:
                hint = suggestion(str(name), self._places)
                raise InputError(f"The report has no tensor {name!r}.{hint} See report.tensors.")
            models, path = self._whole, self._places[name]
        models = reopened(models, path)
        arrays: list[Any] = list(models.values(name))
        if arrays[0].dtype.kind in "OUSc":
            raise InputError(f"Tensor {name!r} holds no real numbers, so it cannot be drawn.")
        expected, found = (a if a.dtype.kind in "iu" or a.itemsize >= 4 else a.astype(np.float32) for a in arrays)
        dtype = models.pairs[name].dtype
        return name, expected, found, dtype.numpy().name if dtype in FLOATS else None

    def _overlay(self, by: str = "made") -> Overlay:
        overlay = error_overlay(self._made if by == "made" else self._inherited, self._kinds, f"Error {by}")
        return replace(overlay, paths=list(self._paths.values()))

    @property
    def _kinds(self) -> dict[str, str]:
        return {culprit.node: culprit.kind for culprit in self.culprits}

    def _plot_depth(self, ax: "Axes | None") -> "Axes":
        from onnxlab.draw.depth import Level, plot_depth

        levels = list(map(Level._make, self.tensors[list(Level._fields)].itertuples(index=False)))
        # A culprit in a branch that the worst sample does not enter has no row.
        kinds = {node: kind for node, kind in self._kinds.items() if node in set(self.tensors.node)}
        return plot_depth(levels, self.tolerance, kinds, ax)

    def _content(self) -> ReportContent:
        # The pages have places of their own for these two.
        notes = [str(note) for note in self.note_data if note not in (self._sensitivity, self.coverage.note)]
        parts = self.findings, notes, self.risk_groups, self._shares or {}, self.coverage.sentences
        return ReportContent(self.error, self.tolerance, *parts, str(self._sensitivity or ""))

    @property
    def _sensitivity(self) -> Finding | None:
        return next((note for note in self.note_data if note.kind == "noise_floor"), None)

    def __repr__(self) -> str:
        finding = f"; {self.findings[0]}" if self.culprits else ""
        generated = "; generated inputs" if Finding("generated_inputs") in self.note_data else ""
        verdict = f"{'ok' if self.ok else 'not ok'}: error {error_text(self.error)}{generated}{finding}"
        return f"<Report: {self._sensitivity} Here, {verdict}>" if self._sensitivity else f"<Report {verdict}>"

    def _repr_html_(self) -> str:
        return report_page(self._content(), self._candidate.to_networkx(), self._overlay())
