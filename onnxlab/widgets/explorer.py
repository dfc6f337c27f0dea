"""The explorer: a graph, a toolbar and a side panel around one history."""

import os
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets as w
import traitlets
from IPython.display import display

from onnxlab.accuracy.evaluation import Aggregate
from onnxlab.accuracy.samples import Inputs
from onnxlab.difference.result import Diff
from onnxlab.draw.markup import page
from onnxlab.draw.overlays import Overlay
from onnxlab.draw.scene import first_scene
from onnxlab.draw.values import Combine, value_overlay
from onnxlab.graph.atomic import user_path
from onnxlab.graph.elements import Node, Nodes
from onnxlab.graph.selection import Selection
from onnxlab.graph.summary import summary
from onnxlab.model import Model, Source, load
from onnxlab.runtime.devices import DeviceSpec
from onnxlab.runtime.progress import Progress
from onnxlab.widgets import still
from onnxlab.widgets.actions import Actions
from onnxlab.widgets.autocasting import Autocasts
from onnxlab.widgets.background import Background, in_kernel
from onnxlab.widgets.checking import Checks
from onnxlab.widgets.conditions import Conditions
from onnxlab.widgets.controls import text
from onnxlab.widgets.criteria import Criteria
from onnxlab.widgets.depiction import Depiction
from onnxlab.widgets.export import export
from onnxlab.widgets.history import History, Version
from onnxlab.widgets.jobs import Jobs
from onnxlab.widgets.navigation import Navigator
from onnxlab.widgets.node_forms import NodeButtons
from onnxlab.widgets.running import Runs
from onnxlab.widgets.status_bar import StatusBar
from onnxlab.widgets.steps import source_code
from onnxlab.widgets.toolbar import Toolbar
from onnxlab.widgets.view import View


class Explorer(w.VBox):  # type: ignore[misc]  # ipywidgets has no types.
    """The widget that `onnxlab.explore` gives. `model` and `selection` are traits, so they can be observed."""

    model = traitlets.Instance(Model, read_only=True)
    """The model as it is now."""
    selection = traitlets.Any()
    """The selected nodes, as a `Selection`. Assign a selection, a node, a name, or an iterable of them."""

    def __init__(self, model: Model, inputs: Inputs | None, device: DeviceSpec, criteria: Criteria) -> None:
        self._history, self._conditions = History(model), Conditions(model, inputs, device, criteria)
        self._is_picking, self._is_drawn = False, not in_kernel()
        self._picked: frozenset[str] = frozenset()
        """The selection, with those nodes of a diff that the model does not have."""
        self._tensor: str | None = None
        self._values: dict[str, Overlay] = {}
        self._jobs = Jobs(self._update_controls)
        self._actions = Actions(self._history, self, self._jobs, self._conditions)
        self._checks = Checks(self._history, self, self._jobs, self._conditions)
        self._runs = Runs(self._history, self, self._jobs, self._conditions)
        autocasts = Autocasts(self._history, self, self._jobs, self._conditions)
        self._toolbar = Toolbar(self._actions, self._checks, autocasts, self._runs)
        self._status = StatusBar(self._actions, self._checks, self._runs)
        self._depiction = depiction = Depiction(self._history.current)
        self._view = View(depiction.network, depiction.overlays, depiction.first_colouring, depiction.type_of)
        self._navigator = Navigator(self._view, self)
        self._graph = self._navigator.graph
        self._edits = NodeButtons(self._jobs.panel, self._actions.change)
        self._inspector = text(page())
        inspector = w.VBox([self._edits.widget, self._inspector]).add_class("onnxlab-inspector")
        side = w.VBox([self._jobs.panel.widget, inspector]).add_class("onnxlab-side")
        body = w.HBox([self._graph, side]).add_class("onnxlab-body")
        super().__init__([self._toolbar.widget, body, self._status.widget])
        self.add_class("onnxlab")
        self._still = still.Still(self._graph.picture, self._describe())
        self._graph.still = self._still.mark
        self._settle()

    @property
    def reference(self) -> Model:
        """What Compare measures against: the model before its first cast, unless another has been assigned."""
        return self._history.reference

    @reference.setter
    def reference(self, source: "Source | None") -> None:
        model = None if source is None else load(source)
        self._jobs.background.stop_and_wait()
        self._history.choose_reference(model)
        self._refresh()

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

    def color_by(
        self, values: Mapping[str | Node, Any] | None, title: str = "Value", *, combine: Combine = "max"
    ) -> None:
        """Colour the graph by your own value for each node, or no longer with `None`.

        Args:
            values: From a node, or its name, to a number or a word. A pandas Series serves as well.
            title: The legend's.
            combine: What a closed group shows of its nodes' numbers: `max`, `min`, `sum` or `mean`.
        """
        self._values = {} if values is None else {"yours": value_overlay(self.model._catalog, values, title, combine)}
        self._depict(self._depiction, "yours")

    def export(self, path: str | os.PathLike[str]) -> Path:
        """Write the graph as it is shown to an `.svg` or a `.png` file, or all of it to an `.html` file.

        The page can be explored and searched without a kernel or a network, and holds no weights.
        """
        return self._export(user_path(path), lambda fraction, doing: None)

    def _export(self, path: Path, progress: Progress) -> Path:
        return export(path, self._view, self._depiction, self._caption, progress)

    @traitlets.validate("selection")
    def _as_selection(self, proposal: Any) -> Selection:
        catalog = self.model._catalog
        return Selection(catalog, catalog.names(() if proposal.value is None else proposal.value))

    @traitlets.observe("selection")
    def _follow_selection(self, change: object) -> None:
        if not self._is_picking:
            if len(self.selection) == 1:
                self._reveal(*self.selection._names)
            self._pick(self.selection._names)

    def _pick(self, nodes: Collection[str]) -> None:
        """Without moving the view, as an assignment from Python does for a single node."""
        self._picked, self._tensor = frozenset(filter(self._depiction.network.__contains__, nodes)), None
        self._select(self._picked & self.model._catalog.nodes.keys())
        self._graph.mark(self._picked)
        self._runs.follow(self._picked)
        self._checks.follow(self._picked)
        self._inspect()

    def _select(self, nodes: Nodes) -> None:
        self._is_picking = True
        try:
            self.selection = nodes
        finally:
            self._is_picking = False

    def _inspect_tensor(self, name: str, end: str | None) -> None:
        if end is not None:
            self._picked = frozenset()
            self._select(())
            self._graph.mark((), end)
        self._tensor = name
        self._inspect()

    def _inspect(self) -> None:
        depiction = self._depiction
        if self._tensor is not None and self._tensor in depiction.model._catalog.values:
            self._inspector.value = str(depiction.inspector().tensor(self._tensor))
        else:
            self._inspector.value = str(depiction.page([name for name in self._picked if name in depiction.network]))
        self._update_controls()

    def _reveal(self, node: str) -> None:
        self._navigator.reveal(node)

    def _update_controls(self) -> None:
        busy = self._jobs.busy
        self._status.update(self._conditions.device_name, self._conditions.criteria.summary, busy=busy)
        self._toolbar.update(self._history, self.selection, busy=busy)
        tensor = self._tensor if self._tensor and self._tensor in self.model._catalog.values else None
        node = next(iter(self.selection)) if len(self.selection) == 1 and tensor is None else None
        self._edits.offer(self.model, node, tensor, busy=busy)

    def _redraw(self, colouring: str | None = None) -> None:
        """Show the current version: in the same colouring, if none is named."""
        self._depict(Depiction(self._history.current), colouring or self._view.colouring)
        self._settle()

    def _refresh(self) -> None:
        self._checks.refresh()

    def _commit(self, version: Version, progress: Progress) -> None:
        progress(1.0, "Drawing")  # The last chance to stop.
        self._history.push(version)
        if version.step is not None and version.step.method == "rename":
            old, new = version.step.arguments
            self._picked = frozenset(new if name == old else name for name in self._picked)
        self._redraw("dtype" if any(step.is_cast for step in version.steps) else None)

    def _show_diff(self, diff: Diff) -> None:
        self._depict(Depiction(diff), "diff")
        self._pick(self._picked)

    def _end_diff(self) -> None:
        if self._depiction.diff is not None:
            self._redraw()

    def _notify(self, text: str) -> None:
        self._graph.notify(text)

    def _depict(self, depiction: Depiction, colouring: str) -> None:
        overlays = depiction.overlays | self._values
        with self._graph.changing() as camera:
            self._depiction = depiction
            colouring = colouring if colouring in overlays else depiction.first_colouring
            camera["focus"] = self._view.show(depiction.network, overlays, colouring, depiction.type_of)
        self._update_still()

    def _update_still(self) -> None:
        scene, view = self._graph.picture, self._view
        scene = scene if len(scene.boxes) <= still.MOST_BOXES else first_scene(view.network, view.overlay, view.types)
        self._still.update(scene, self._describe())

    def _describe(self) -> str:
        name, facts = self._depiction.network.graph["name"] or "Model", summary(self._depiction.model._ir)
        self._status.describe(name, facts)
        self._caption = f"{name}: {facts}"
        return self._caption

    def _settle(self) -> None:
        self.set_trait("model", self._history.current.model)
        self._pick(self._picked)
        self._status.count_problems(0)
        if self._is_drawn:
            Background(lambda fraction, doing: None).start(partial(self._check, self._depiction))

    def _on_drawn(self) -> None:
        """Inference holds Python's lock, and would hold up the first picture if it began before."""
        if not self._is_drawn:
            self._is_drawn = True
            Background(lambda fraction, doing: None).start(partial(self._check, self._depiction))

    def _check(self, depiction: Depiction, progress: Progress) -> None:
        """It also infers the shapes that the lines and the inspector show."""
        problems = depiction.model.check()
        if depiction is not self._depiction:
            return
        with self._graph.changing():
            self._view.flag_problems([problem.node for problem in problems if problem.node in self._view.network])
        self._inspect()
        self._update_still()
        if problems and depiction.diff is None:
            self._status.count_problems(len(problems))

    def _ipython_display_(self) -> None:
        display(self._repr_mimebundle_(), raw=True)  # type: ignore[no-untyped-call]
        if in_kernel():
            self._still.show()

    def __repr__(self) -> str:
        return f"<Explorer of {self.model!r}>"


def explore(
    source: "Source | Diff",
    inputs: Inputs | None = None,
    *,
    device: DeviceSpec = "cpu",
    tolerance: float = 1e-2,
    outputs: str | Iterable[str] | None = None,
    aggregate: Aggregate = "max",
    steps: int | None = None,
    state: Mapping[str, str] | None = None,
) -> Explorer:
    """See, cast, compare and fix a model by mouse. Make the result a cell's last line to show it.

    Args:
        source: A model, or anything that `load` takes. For a `diff`, its second model is opened with the differences
            on it, and its first is the reference.
        inputs: As in `compare`. Run and Profile take the first sample. Seeded ones are generated without it.
        device: Where the model runs. The reference runs on the CPU.
        tolerance: The largest error that Compare and Autocast accept.
        outputs: For both, names or globs of the outputs that count. All by default.
        aggregate: How the errors of the samples combine: `max`, `mean`, or a quantile such as 0.95.
        steps: Run so many steps, in which each model reads back its own cache or state.
        state: For `steps`, the output that has each state input's next value, where names and shapes do not tell.
    """
    names = (
        None
        if outputs is None
        else tuple(outputs)
        if isinstance(outputs, Iterable) and not isinstance(outputs, str)
        else (outputs,)
    )
    criteria = Criteria(tolerance, names, aggregate, steps, state)
    if not isinstance(source, Diff):
        return Explorer(load(source), inputs, device, criteria)
    explorer = Explorer(source._after, inputs, device, criteria)
    explorer._history.choose_reference(source._before)
    explorer._actions.show_diff(source)
    return explorer
