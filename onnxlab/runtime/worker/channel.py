"""Python objects over a socket. An array's bytes go straight from its memory, and into that of the new one.

`multiprocessing`'s connections would copy each array twice more, and cannot be interrupted from another thread.
"""

import pickle
import socket
import struct
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from onnxlab.runtime.worker.shared import Pool

Check = Callable[[], None]
"""Is called whenever the socket's timeout passes. What it raises ends the transfer."""

INLINE = 2**14
"""Bytes. A system call costs more than copying so few."""

_HEAD = struct.Struct("QQ")
_PLACE = struct.Struct("qQQ")  # The key of the shared memory, or -1 for the socket; the offset in it; the size.
_NOTHING: Mapping[int, Any] = MappingProxyType({})


def send(connection: socket.socket, message: object, check: Check, pool: Pool | None = None) -> None:
    """Of an array that lies in `pool`, only the place is sent."""
    buffers: list[memoryview] = []
    places: list[bytes] = []

    def is_inline(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes <= INLINE:
            return True
        if pool is not None and (offset := pool.offset_of(raw)) is not None:
            places.append(_PLACE.pack(pool.key, offset, raw.nbytes))
        else:
            places.append(_PLACE.pack(-1, 0, raw.nbytes))
            buffers.append(raw)
        return False

    body = pickle.dumps(message, 5, buffer_callback=is_inline)
    for part in (memoryview(b"".join([_HEAD.pack(len(places), len(body)), *places, body])), *buffers):
        while part:
            try:
                part = part[connection.send(part) :]
            except TimeoutError:
                check()


def receive(connection: socket.socket, check: Check, shared: Mapping[int, Any] = _NOTHING) -> Any:
    """`shared` has each `SharedMemory` by its key."""
    count, length = _HEAD.unpack(_read(connection, _HEAD.size, check))
    data = _read(connection, (start := _PLACE.size * count) + length, check)
    buffers = [
        _read(connection, size, check) if key < 0 else shared[key].at(offset, size)
        for key, offset, size in _PLACE.iter_unpack(data[:start])
    ]
    return pickle.loads(data[start:], buffers=buffers)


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
