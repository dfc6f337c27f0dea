"""Memory that both processes see, for work that passes gigabytes of tensors back and forth.

Most of a transfer's time goes to fresh pages, so the same ones serve again and again. The memory has no name, and goes
when its last array does. Only Linux has such memory. Elsewhere, and for what does not fit, the socket serves.
"""

import itertools
import math
import mmap
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

KEYS = itertools.count()
"""For all that the worker holds."""

_BYTES = 2**28
_LARGEST = 2**25
_ALIGNMENT = 64


class SharedMemory:
    """The worker's view."""

    def __init__(self, path: str) -> None:
        with Path(path).open("r+b") as file:
            self._map = mmap.mmap(file.fileno(), _BYTES)
        self._address = _address(memoryview(self._map))

    def at(self, offset: int, size: int) -> memoryview:
        return memoryview(self._map)[offset : offset + size]

    def offset_of(self, data: memoryview) -> int | None:
        """`None` if the data lie elsewhere."""
        return offset if 0 <= (offset := _address(data) - self._address) < _BYTES else None


class Pool(SharedMemory):
    """The parent's view. It alone decides which place is used for what."""

    def __init__(self) -> None:
        if sys.platform != "linux" or not hasattr(os, "memfd_create"):
            raise OSError
        descriptor = os.memfd_create("onnxlab")
        weakref.finalize(self, os.close, descriptor)
        os.ftruncate(descriptor, _BYTES)
        self.key, self.path = next(KEYS), f"/proc/{os.getpid()}/fd/{descriptor}"
        super().__init__(self.path)
        self._used: list[tuple[int, int, Callable[[], object]]] = []
        """The start and end of each array, in order, with a weak reference to it."""
        self._lock = threading.Lock()

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        """An array at the first free place, which is free again once no view of it is left. `None` if there is none."""
        if (size := math.prod(shape) * dtype.itemsize) > _LARGEST:
            return None
        with self._lock:
            self._used = [each for each in self._used if each[2]() is not None]
            start = 0
            for index, (first, end, _) in enumerate([*self._used, (_BYTES, _BYTES, None)]):
                if first - start >= size:
                    array: Any = np.ndarray(shape, dtype, self._map, start)
                    self._used.insert(index, (start, start + size + -size % _ALIGNMENT, weakref.ref(array)))
                    return array
                start = end
        return None


def _address(data: memoryview) -> int:
    return int(np.frombuffer(data, np.uint8).__array_interface__["data"][0])


POOL: ContextVar[Pool | None] = ContextVar("pool", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """The results of runs lie in shared memory, and go into later runs without a copy. Copy what outlives the block."""
    pool = None
    with suppress(OSError):
        pool = Pool()
    token = POOL.set(pool)
    try:
        yield
    finally:
        POOL.reset(token)
