"""What the graph depicts: a version of the model with its measurements, or the differences between two."""

from collections.abc import Collection
from dataclasses import replace

from onnxlab.difference.result import Diff
from onnxlab.draw.markup import Html
from onnxlab.draw.operators import operator_overlay
from onnxlab.draw.overlays import Overlay, dtype_overlay, is_quantized, placement_overlay, time_overlay
from onnxlab.graph.elements import Node, Shape
from onnxlab.widgets.history import Version
from onnxlab.widgets.inspector import Inspector


class Depiction:
    def __init__(self, subject: Version | Diff) -> None:
        self.diff = subject if isinstance(subject, Diff) else None
        version = Version(subject._after) if isinstance(subject, Diff) else subject
        self.model, self._inspector = version.model, Inspector(version)
        self.network = self.model.to_networkx() if self.diff is None else self.diff._network()
        self.overlays: dict[str, Overlay] = {"op": operator_overlay(self.network), "dtype": dtype_overlay(self.network)}
        if version.report is not None:
            self.overlays["error"] = version.report._overlay()
            self.overlays["inherited"] = version.report._overlay("inherited")
        if (profile := version.profile) is not None:
            self.overlays["time"] = replace(
                time_overlay(profile._times, profile._fused), title=f"Share of {profile._what_is_timed}"
            )
            if profile.device != "cpu":
                self.overlays["device"] = placement_overlay(profile._placement, profile._copies)
        if self.diff is not None:
            self.overlays["diff"] = self.diff._overlay()
            self._inspector = Inspector(version, self.diff._notes)

    @property
    def first_colouring(self) -> str:
        """By dtype, a model of one float type would have one colour."""
        dtypes = {node["dtype"] for node in self.network.nodes.values()}
        floats = {dtype for dtype in dtypes if "float" in dtype or is_quantized(dtype)}
        return "op" if floats <= {"float32"} else "dtype"

    def type_of(self, tensor: str) -> tuple[str, Shape | None] | None:
        return self.model._catalog.type_so_far(tensor)

    def inspector(self, *, reads_weights: bool = True) -> Inspector:
        return replace(self._inspector, reads_weights=reads_weights)

    def read_whole(self, weight: str) -> None:
        self._inspector = replace(self._inspector, whole=weight)

    def node(self, vertex: str, *, reads_weights: bool = True) -> tuple[Inspector, Node]:
        """A vertex's node, and who can describe it: one that was removed is in the other model."""
        if self.diff is None or vertex not in self.diff._sources:
            return self.inspector(reads_weights=reads_weights), self.model._catalog.nodes[vertex]
        before, name = self.diff._before, self.diff._sources[vertex]
        notes = {name: self.diff._notes.get(vertex, ())}
        return Inspector(Version(before), notes, reads_weights), before._catalog.nodes[name]

    def page(self, vertices: Collection[str]) -> Html:
        if len(vertices) == 1:
            inspector, node = self.node(*vertices)
            return Html(inspector.node(node) + inspector.doc(node))
        if not vertices:
            return self._inspector.model()
        chosen, nodes = set(vertices), self.model._catalog.nodes
        return self._inspector.several([nodes.get(n) or self.node(n)[1] for n in self.network if n in chosen])
