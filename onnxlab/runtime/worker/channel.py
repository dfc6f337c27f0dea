"""Python objects over a socket. An array's bytes go straight from its memory, and into that of the new one.

`multiprocessing`'s connections would copy each array twice more, and cannot be interrupted from another thread.
"""

import pickle
import socket
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

Check = Callable[[], None]
"""Is called whenever the socket's timeout passes. What it raises ends the transfer."""

_HEAD = struct.Struct("QQ")
_INLINE = 2**14  # Bytes. A system call costs more than copying so few.


def send(connection: socket.socket, message: object, check: Check) -> None:
    buffers: list[memoryview] = []

    def is_inline(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes > _INLINE:
            buffers.append(raw)
        return raw.nbytes <= _INLINE

    body = pickle.dumps(message, 5, buffer_callback=is_inline)
    sizes = struct.pack(f"{len(buffers)}Q", *(buffer.nbytes for buffer in buffers))
    for part in (memoryview(_HEAD.pack(len(buffers), len(body)) + sizes + body), *buffers):
        while part:
            try:
                part = part[connection.send(part) :]
            except TimeoutError:
                check()


def receive(connection: socket.socket, check: Check) -> Any:
    count, length = _HEAD.unpack(_read(connection, _HEAD.size, check))
    data = _read(connection, 8 * count + length, check)
    buffers = [_read(connection, size, check) for size in struct.unpack_from(f"{count}Q", data)]
    return pickle.loads(data[8 * count :], buffers=buffers)


def _read(connection: socket.socket, size: int, check: Check) -> memoryview:
    rest = whole = np.empty(size, np.uint8).data
    while rest:
        try:
            if not (count := connection.recv_into(rest)):
                raise ConnectionError("The other process has ended.")
            rest = rest[count:]
        except TimeoutError:
            check()
    return whole
