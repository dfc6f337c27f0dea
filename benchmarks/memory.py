"""The most memory that this process and ONNX Runtime's worker take together."""

import contextlib
import re
import threading
from pathlib import Path

import psutil


class PeakMemory:
    """Samples the resident sizes every 10 ms. Their separate peaks fall at different times, so cannot be added."""

    def __enter__(self) -> "PeakMemory":
        self.bytes, self._done = 0, threading.Event()
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _watch(self) -> None:
        own = psutil.Process()
        family = [own]
        while not self._done.wait(0.01):
            family = family if len(family) > 1 and family[1].is_running() else [own, *own.children()]
            with contextlib.suppress(psutil.NoSuchProcess):
                self.bytes = max(self.bytes, sum(process.memory_info().rss for process in family) - _twice(family))


def _twice(family: list[psutil.Process]) -> int:
    """The shared memory that both processes count. It is all in the resident size of the one that has more of it."""
    try:
        texts = [Path(f"/proc/{process.pid}/status").read_text() for process in family]
    except OSError:
        return 0
    sizes = [1024 * int(size) for text in texts for size in re.findall(r"RssShmem:\s*(\d+)", text)]
    return min(sizes) if len(sizes) > 1 else 0
