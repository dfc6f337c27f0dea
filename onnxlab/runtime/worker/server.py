"""The worker's side. A thread serves each channel, and the main one reads orders from stdin until the parent ends."""

import contextlib
import os
import socket
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from onnxlab.runtime.backend import Backend, error_text
from onnxlab.runtime.worker.channel import receive, send
from onnxlab.runtime.worker.shared import SharedMemory

NO_MEMORY = 12
"""The exit status when a request does not fit."""

_HELD: dict[int, Backend | SharedMemory] = {}
_RUNNING: dict[int, Any] = {}
"""The `RunOptions` of the requests under way, by their numbers."""


def main() -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It would leave a file.
    import onnxruntime  # noqa: F401 Now, while the parent is still preparing its first model.

    _make_expendable()
    for line in sys.stdin.buffer:
        order, argument = line.split()
        if order == b"serve":
            threading.Thread(target=_serve, args=[_adopt(argument)], daemon=True).start()
        elif order == b"free":
            _HELD.pop(int(argument), None)
        elif (options := _RUNNING.get(int(argument))) is not None:
            options.terminate = True
    os._exit(0)


def _make_expendable() -> None:
    """Leave no core file, and be the one that Linux ends when memory runs out."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _adopt(handle: bytes) -> socket.socket:
    if sys.platform == "win32":
        return socket.fromshare(bytes.fromhex(handle.decode()))
    return socket.socket(fileno=int(handle))


def _serve(connection: socket.socket) -> None:
    try:
        connection.setblocking(True)
        while True:
            send(connection, _answer(connection, *receive(connection, _carry_on, _HELD)), _carry_on)
    except BaseException as error:  # The stream is out of step, so only a new worker can go on.
        traceback.print_exc()
        os._exit(NO_MEMORY if isinstance(error, MemoryError) else 1)


def _answer(
    connection: socket.socket, number: int, freed: list[int], key: int, method: str, arguments: tuple[Any, ...]
) -> tuple[bool, Any]:
    """Whether it succeeded; and the result, or the error's text."""
    import onnxruntime as ort

    for old in freed:
        _HELD.pop(old, None)
    arrays = list(_stream(connection)) if method == "load" else []
    _RUNNING[number] = options = ort.RunOptions()
    try:
        if method == "share":
            _HELD[key] = SharedMemory(*arguments)
            return True, None
        if method != "load":
            return True, getattr(_HELD[key], method)(options, *arguments)
        model, target, config = arguments
        _HELD[key] = backend = Backend(model, target, config, arrays)
        return True, backend.loaded
    except Exception as error:
        return False, error_text(error)
    finally:
        del _RUNNING[number]


def _stream(connection: socket.socket) -> Iterator[Any]:
    while (item := receive(connection, _carry_on)) is not None:
        yield item


def _carry_on() -> None:
    """The worker's sockets have no timeout."""
