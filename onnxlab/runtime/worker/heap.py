"""Keep freed memory for the next session, and give it back once the work pauses.

A comparison loads a hundred sessions, and glibc would ask the system for fresh pages for each of their tensors.
"""

import ctypes
import sys
import threading
from collections.abc import Callable

_SETTINGS = {"M_TRIM_THRESHOLD": (-1, 2**27), "M_MMAP_THRESHOLD": (-3, 2**25), "M_ARENA_MAX": (-8, 1)}
_PAUSE_S = 1.0


def reuse_freed_memory() -> Callable[[], None]:
    """Call the result whenever a session is freed. With another C library, this does nothing."""
    library, freed = ctypes.CDLL(None) if sys.platform == "linux" else None, threading.Event()
    if library is None or not hasattr(library, "malloc_trim"):
        return freed.set
    for setting in _SETTINGS.values():
        library.mallopt(*setting)

    def trim() -> None:
        while freed.wait():
            while freed.wait(_PAUSE_S):
                freed.clear()
            library.malloc_trim(0)

    threading.Thread(target=trim, daemon=True).start()
    return freed.set
