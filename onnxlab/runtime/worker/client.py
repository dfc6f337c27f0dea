"""The notebook's side: start the worker, call it from any thread, and end it when it does not stop."""

import atexit
import contextlib
import itertools
import os
import queue
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections import deque
from collections.abc import Iterable
from typing import Any

from onnxlab.errors import RunError
from onnxlab.runtime.worker.channel import Check, receive, send
from onnxlab.runtime.worker.server import NO_MEMORY
from onnxlab.runtime.worker.shared import Pool

# `multiprocessing` would import the user's script again, which breaks one that has no `__main__` guard.
_START = "import sys; sys.path[:] = sys.argv[1:]; from onnxlab.runtime.worker.server import main; main()"
_CHANNELS = 32
_POLL_S = 0.05
_GRACE_S = 0.5
_BUFFER_BYTES = 2**22
_NUMBERS = itertools.count()


class BackendError(Exception):
    """What ONNX Runtime raised in the worker."""


class WorkerEndedError(Exception):
    """The process ended during a call. The text says how."""

    def __init__(self, how: str = "", *, is_memory: bool = False) -> None:
        super().__init__(how)
        self.is_memory = is_memory


class WorkerKilledError(Exception):
    """It was ended to stop another thread's call. This one can be made again."""


class Worker:
    def __init__(self) -> None:
        pairs = [socket.socketpair() for _ in range(min(_CHANNELS, 2 + (os.cpu_count() or 1)))]
        self._connections = [ours for ours, _ in pairs]
        self._idle: queue.LifoQueue[socket.socket] = queue.LifoQueue()
        self._freed: deque[int] = deque()
        self._is_killed = False
        self._pools: weakref.WeakKeyDictionary[Pool, bool] = weakref.WeakKeyDictionary()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 It lives as long as the process.
        # Ctrl-C goes to the whole process group, and it is for this process to decide what that stops.
        apart: dict[str, Any] = {"start_new_session": True, "pass_fds": [theirs.fileno() for _, theirs in pairs]}
        if sys.platform == "win32":
            apart = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
        command = [sys.executable, "-c", _START, *(os.path.abspath(path) for path in sys.path)]  # noqa: PTH100
        try:
            self.process = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=self._log, stderr=self._log, **apart
            )
        except OSError as error:
            raise RunError(f"Cannot start {sys.executable} as the process that runs models: {error}.") from error
        for ours, theirs in pairs:
            for end in (ours, theirs):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
            with theirs:
                self._order("serve", self._handle(theirs))
            ours.settimeout(_POLL_S)
            self._idle.put(ours)

    def _handle(self, connection: socket.socket) -> str:
        if sys.platform == "win32":
            return connection.share(self.process.pid).hex()
        return str(connection.fileno())

    @property
    def is_alive(self) -> bool:
        return not self._is_killed and self.process.poll() is None

    def call(
        self,
        key: int,
        method: str,
        arguments: tuple[Any, ...],
        check: Check,
        stream: Iterable[Any] | None = None,
        pool: Pool | None = None,
    ) -> Any:
        """Call a method of session `key`. Whatever interrupts the wait, `check` or Ctrl-C, also ends the work."""
        connection, number, is_waiting = self._take_channel(check), next(_NUMBERS), False
        try:
            send(connection, (number, self._take_freed(), key, method, arguments), check, pool)
            for item in () if stream is None else itertools.chain(stream, [None]):
                check()
                send(connection, item, check)
            is_waiting = True
            while not _is_readable(connection):
                check()
            is_waiting = False
            succeeded, result = receive(connection, check)
        except OSError as error:
            raise self._ending() from error
        except BaseException:
            if not (is_waiting and self._stop(connection, number)):
                self.kill()
            raise
        finally:
            self._idle.put(connection)
        if not succeeded:
            raise BackendError(result)
        return result

    def shares(self, pool: Pool, check: Check) -> bool:
        """Whether the worker sees that memory. A system may hide one process's files from another."""
        if pool not in self._pools:
            weakref.finalize(pool, self.free, pool.key).atexit = False
            try:
                self.call(pool.key, "share", (pool.path,), check)
                self._pools[pool] = True
            except BackendError:
                self._pools[pool] = False
        return self._pools[pool]

    def free(self, key: int) -> None:
        """The order frees it soon, and the next request does so before it takes memory of its own."""
        self._freed.append(key)
        self._order("free", key)

    def kill(self) -> None:
        self._is_killed = True
        self.process.kill()

    def close(self) -> None:
        """Let go of this process's ends of the streams."""
        self._is_killed = True
        for stream in (*self._connections, self._log, self.process.stdin):
            if stream is not None:
                stream.close()

    def __del__(self) -> None:
        if hasattr(self, "process"):
            self.close()

    def _take_channel(self, check: Check) -> socket.socket:
        while True:
            check()
            with contextlib.suppress(queue.Empty):
                return self._idle.get(timeout=_POLL_S)

    def _take_freed(self) -> list[int]:
        keys = []
        with contextlib.suppress(IndexError):
            while True:
                keys.append(self._freed.pop())
        return keys

    def _order(self, order: str, argument: object) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(OSError, ValueError):  # It has ended, which the next call finds out.
            self.process.stdin.write(f"{order} {argument}\n".encode())

    def _stop(self, connection: socket.socket, number: int) -> bool:
        """Ask the run to end before its next kernel, which spares the other sessions. Tells whether it did."""
        deadline = time.monotonic() + _GRACE_S

        def ask() -> None:
            if time.monotonic() > deadline:
                raise ConnectionError
            self._order("stop", number)

        try:
            ask()
            receive(connection, ask)
        except (OSError, KeyboardInterrupt):
            return False
        return True

    def _ending(self) -> Exception:
        if self._is_killed:
            return WorkerKilledError()
        try:
            status = self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.kill()
            return WorkerEndedError("its connection broke")
        if status == NO_MEMORY or (sys.platform != "win32" and status == -signal.SIGKILL):
            return WorkerEndedError("the system ended the process that ran it", is_memory=True)
        if status < 0:
            return WorkerEndedError(signal.strsignal(-status) or f"signal {-status}")
        self._log.seek(0)
        last = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return WorkerEndedError(": ".join([f"exit status {status if status < 256 else hex(status)}", *last]))


def _is_readable(connection: socket.socket) -> bool:
    try:
        connection.recv(1, socket.MSG_PEEK)
    except TimeoutError:
        return False
    return True


_LOCK = threading.Lock()
_current: Worker | None = None


def current_worker() -> Worker:
    """A new one, if there is none or it has ended."""
    global _current
    with _LOCK:
        if _current is None or not _current.is_alive:
            _end_worker()
            _current = Worker()
        return _current


@atexit.register
def _end_worker() -> None:
    if _current is not None:
        _current.process.kill()
        _current.process.wait()


def _disown() -> None:
    """A forked child starts a worker of its own, and must not keep its parent's alive."""
    global _current, _LOCK
    if _current is not None:
        _current.close()
        _current.process.returncode = 0  # Or `Popen` would warn that it is still running.
    _current, _LOCK = None, threading.Lock()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown)
