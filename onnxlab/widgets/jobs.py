"""One piece of long work at a time, with its progress or its failure in the panel."""

from collections.abc import Callable, Sequence

import ipywidgets as w

from onnxlab.runtime.progress import Progress
from onnxlab.runtime.stopping import StoppedError
from onnxlab.widgets.background import Background
from onnxlab.widgets.panel import Panel

Parts = Sequence[w.Widget | str]


class Jobs:
    def __init__(self, on_busy: Callable[[], None]) -> None:
        self.panel, self.busy, self._on_busy = Panel(), False, on_busy
        self.background = Background(self.panel.advance)

    def start(
        self,
        doing: str,
        work: Callable[[Progress], None],
        retry: Callable[[], Parts] = tuple,
        *,
        stays: bool = False,
        hurry: Callable[[], None] | None = None,
    ) -> None:
        """`retry` makes the controls to show below a failure. A diff on the graph ends, unless it `stays`.

        `hurry` asks the work for what it has so far.
        """

        def job(progress: Progress) -> None:
            try:
                work(progress)
            except KeyboardInterrupt:
                self.panel.fail(StoppedError())
            except Exception as error:  # Anything else would vanish with the thread.
                self.panel.fail(error, *retry())
            finally:
                self.busy = False
                self._on_busy()

        if not self.busy:  # A second click can be on its way before the buttons are disabled.
            self.busy = True
            self._on_busy()
            self.panel.begin(doing, self.background.stop, hurry, self.panel.take_leave() if stays else None)
            self.background.start(job)
