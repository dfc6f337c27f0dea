"""The explorer: a graph, a toolbar and a side panel around one history."""

from functools import partial
from typing import Any

import ipywidgets as w
import traitlets

from onnxlab.draw.markup import page, tag
from onnxlab.draw.numbers import count
from onnxlab.draw.outline import Item
from onnxlab.draw.overlays import dtype_overlay, time_overlay
from onnxlab.graph.elements import Nodes
from onnxlab.graph.network import Network
from onnxlab.graph.selection import Selection
from onnxlab.graph.summary import summary
from onnxlab.model import Model, Source, load
from onnxlab.precision.samples import Inputs
from onnxlab.runtime.progress import Progress
from onnxlab.widgets.actions import Actions
from onnxlab.widgets.controls import button, row, text
from onnxlab.widgets.graph_view import GraphView
from onnxlab.widgets.history import History
from onnxlab.widgets.inspector import inspector_page
from onnxlab.widgets.steps import source_code
from onnxlab.widgets.toolbar import Toolbar
from onnxlab.widgets.worker import Worker


class Explorer(w.VBox):  # type: ignore[misc]  # ipywidgets has no types.
    """The widget that `onnxlab.explore` gives. `model` and `selection` are traits, so they can be observed."""

    model = traitlets.Instance(Model, read_only=True)
    """The model as it is now."""
    selection = traitlets.Any()
    """The selected nodes, as a `Selection`. Assign a selection, a node, a name, or an iterable of them."""

    def __init__(self, model: Model, inputs: Inputs | None, device: str, tolerance: float) -> None:
        self._history, self._device, self._is_busy = History(model), device, False
        self._is_picking = False
        self._actions = Actions(self._history, self, inputs, device, tolerance)
        self._toolbar, self._graph = Toolbar(self._actions), GraphView(self._pick)
        self._inspector, self._status = text(page()), text(page())
        inspector = w.VBox([self._inspector]).add_class("onnxlab-inspector")
        side = w.VBox([self._actions.panel.widget, inspector]).add_class("onnxlab-side")
        body = w.HBox([self._graph, side]).add_class("onnxlab-body")
        self._problems = button("", "List what makes the model invalid", self._actions.problems, "danger")
        super().__init__([self._toolbar.widget, body, row(self._status, self._problems).add_class("onnxlab-status")])
        self.add_class("onnxlab")
        self._redraw("dtype")

    @property
    def reference(self) -> Model:
        """What Compare measures against: the model before its first cast, unless another has been assigned."""
        return self._history.reference

    @reference.setter
    def reference(self, source: "Source | None") -> None:
        model = None if source is None else load(source)
        self._actions.worker.stop_and_wait()
        self._history.choose_reference(model)
        self._actions.refresh()

    def undo(self) -> None:
        """Go back one change, if there is one."""
        self._actions.move(-1)

    def redo(self) -> None:
        """Make the change that was undone last, if there is one."""
        self._actions.move(1)

    def code(self) -> str:
        """Python source that defines `rebuild(model)`, which turns the opened model into the current one."""
        version = self._history.current
        start = version.lineage[0].model
        return source_code(version.steps, None if start is self._history.opened else start)

    @traitlets.validate("selection")
    def _as_selection(self, proposal: Any) -> Selection:
        catalog = self.model._catalog
        return Selection(catalog, catalog.names(() if proposal.value is None else proposal.value))

    @traitlets.observe("selection")
    def _show_selection(self, change: object = None) -> None:
        nodes = list(self.selection)
        if change is not None and len(nodes) == 1 and not self._is_picking:
            self._graph.reveal(nodes[0].name)
        self._graph.mark([node.name for node in nodes])
        self._set_busy(self._is_busy)
        self._inspector.value = str(inspector_page(self._history.current, nodes))

    def _pick(self, items: list[Item], mode: str) -> None:
        picked = Selection(self.model._catalog, (name for item in items for name in item.nodes))
        if mode == "toggle" and not picked - self.selection:
            self._select(self.selection - picked)
        else:
            self._select(picked if mode == "replace" else self.selection | picked)

    def _select(self, nodes: Nodes) -> None:
        """Without moving the view, as an assignment from Python does for a single node."""
        self._is_picking = True
        try:
            self.selection = nodes
        finally:
            self._is_picking = False

    def _reveal(self, node: str) -> None:
        self._graph.reveal(node)

    def _set_busy(self, busy: bool) -> None:
        self._is_busy = busy
        self._toolbar.update(self._history, self.selection, busy=busy)

    def _redraw(self, colouring: str) -> None:
        version = self._history.current
        network = version.model.to_networkx()
        overlays = {"dtype": dtype_overlay(network)}
        if version.report is not None:
            overlays["error"] = version.report._overlay()
        if version.profile is not None:
            overlays["time"] = time_overlay(version.profile._times_by("node"))
        self._graph.show(network, overlays, colouring)
        self.set_trait("model", version.model)
        self._select([node.name for node in self.selection or () if node.name in network])
        self._show_selection()
        name = network.graph["name"] or "Model"
        self._status.value = str(page(tag("b", name), f" {summary(version.model._ir)}. Device: {self._device}."))
        self._problems.layout.display = "none"
        Worker(lambda fraction, doing: None).start(partial(self._check, version.model, network))

    def _check(self, model: Model, network: Network, progress: Progress) -> None:
        """After the picture, which must not wait for it. It also infers the shapes that the inspector will show."""
        problems = model.check()
        if problems and model is self.model:
            self._graph.flag_problems(network, [problem.node for problem in problems])
            self._problems.description, self._problems.layout.display = count(len(problems), "problem"), None

    def __repr__(self) -> str:
        return f"<Explorer of {self.model!r}>"


def explore(source: Source, inputs: Inputs | None = None, *, device: str = "cpu", tolerance: float = 1e-2) -> Explorer:
    """See, cast, compare and mend a model by mouse. Make the result a cell's last line to show it.

    Args:
        source: A model, or anything that `load` takes.
        inputs: As in `compare`. Run and Profile take the first sample. Seeded ones are generated without it.
        device: Where the model runs. The reference runs on the CPU.
        tolerance: The largest error that Compare and Autocast accept.
    """
    return Explorer(load(source), inputs, device, tolerance)
