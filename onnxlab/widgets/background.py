"""Do long work beside the kernel's main thread, so that the page stays alive."""

import sys
import threading
from collections.abc import Callable

from IPython.core.getipython import get_ipython

from onnxlab.runtime.progress import Progress
from onnxlab.runtime.stopping import StoppedError, Stopper


def in_kernel() -> bool:
    return hasattr(get_ipython(), "kernel")


class Background:
    """One job at a time. Outside a kernel, and in Colab, which drops updates from other threads, a job blocks."""

    def __init__(self, show: Progress) -> None:
        self._show, self._stop, self._stopper = show, threading.Event(), Stopper()
        self._thread: threading.Thread | None = None

    def start(self, job: Callable[[Progress], None]) -> None:
        def work() -> None:
            with self._stopper.watching():
                job(self._report)

        self._stop.clear()
        self._stopper = Stopper()
        if not in_kernel() or "google.colab" in sys.modules:
            work()
            return
        self._thread = threading.Thread(target=work, name="onnxlab", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._stopper.stop()

    def stop_and_wait(self) -> None:
        if self._thread is not None and self._thread is not threading.current_thread():
            self.stop()
            self._thread.join()

    def _report(self, fraction: float, text: str) -> None:
        if self._stop.is_set():
            raise StoppedError
        self._show(fraction, text)
