"""The Autocast button, and the choice of another of the points that it tried."""

import threading
from collections.abc import Callable
from typing import Protocol

import ipywidgets as w

from onnxlab.draw.markup import aside, page
from onnxlab.draw.numbers import error_text, percent
from onnxlab.draw.pages import finding
from onnxlab.runtime.progress import Progress
from onnxlab.search.autocast import autocast
from onnxlab.search.result import Fix
from onnxlab.transforms.resizes import RESIZE_OPS
from onnxlab.widgets.conditions import Conditions
from onnxlab.widgets.controls import WIDE, button, picture, row
from onnxlab.widgets.evidence import evidence, noise_floor
from onnxlab.widgets.history import History, Version
from onnxlab.widgets.jobs import Jobs
from onnxlab.widgets.steps import Step


class Screen(Protocol):
    def _commit(self, version: Version, progress: Progress) -> None: ...


class Autocasts:
    """Runs the search as a job, and shows its result."""

    def __init__(self, history: History, screen: Screen, jobs: Jobs, conditions: Conditions) -> None:
        self._history, self._screen, self._jobs = history, screen, jobs
        self._conditions = conditions

    def start(self, dtype: str) -> None:
        history, hurried = self._history, threading.Event()

        def work(progress: Progress) -> None:
            def report(fraction: float, doing: str) -> None:
                progress(fraction, doing)
                if hurried.is_set() and fraction > 0:  # Before that, the search has not begun.
                    hurried.clear()
                    raise KeyboardInterrupt  # The search takes it as a request for its best so far.

            is_twin = history.is_quantized_twin
            start = history.current if is_twin else history.uncast()
            widened = any(step.method == "cast_resize_io" for step in history.current.steps)
            fix = autocast(
                start.model,
                self._conditions.inputs(start.model),
                dtype=dtype,
                device=self._conditions.device,
                keep=start.model.select(op=RESIZE_OPS) if widened and not is_twin else None,
                reference=history.reference if is_twin else None,
                progress=report,
                **self._conditions.criteria.keywords,
            )

            def step(fix: Fix) -> Step:
                if is_twin:
                    return history.dequantizing(start.model, fix.kept)
                return Step("cast", (dtype,), {"keep": tuple(fix.kept), "store": tuple(fix.stored)})

            self._take(fix, start, step, progress)

        self._jobs.start("Searching for a fix", work, hurry=hurried.set)

    def _take(self, fix: Fix, start: Version, step: Callable[[Fix], Step], progress: Progress) -> None:
        def choose(point: int) -> None:
            self._jobs.start("Measuring", lambda progress: self._take(fix.at(point), start, step, progress))

        version = Version(fix.model, step(fix).fitted(start.model), start)
        notes = page(
            evidence(fix),
            noise_floor(fix),
            map(finding, self._history.losses(version)),
            map(aside, self._conditions.notes),
        )
        others = _points(fix, choose)
        self._screen._commit(version, progress)
        self._jobs.panel.show("Autocast", fix._repr_html_(), notes, *others)


def _points(fix: Fix, choose: Callable[[int], None]) -> list[w.Widget]:
    from onnxlab.draw.images import png_of

    points = fix.points.to_dict("records")
    if len(points) < 2:
        return []
    titles = [f"{i}: {percent(p['weight_share'])} of weights, {error_text(p['error'])}" for i, p in enumerate(points)]
    choice = w.Dropdown(options=titles, index=int(fix.points.chosen.argmax()), layout=WIDE)
    take = button("Take it", "Use this point's model, and measure it", lambda: choose(choice.index))
    return [picture(png_of(fix.plot)), row(choice, take)]
