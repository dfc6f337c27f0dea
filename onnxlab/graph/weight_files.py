"""Read external data files, without ever mistaking later contents for those that were loaded."""

import os
import sys
import threading
import time
import weakref
from io import FileIO
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
import numpy.typing as npt

from onnxlab.errors import LoadError

_MOST_OPEN = 16
"""Files of one model that stay open. Some exports have a file for each weight, and a process may open only so many."""
_CLOCK_TICK_S = 0.02


class WeightFile:
    """A file as it was when its model was loaded.

    It is read and not mapped: a map shows later writes, and ends the process if the file shrinks. While it is open,
    its bytes outlive a rename, a replacement and a deletion.
    """

    def __init__(self, path: Path, *, keep_open: bool) -> None:
        self.path, self._lock = path, threading.Lock()
        file = FileIO(path)
        self._stat = os.fstat(file.fileno())
        self._file = file if keep_open else None
        self._is_at_path = True
        close = weakref.finalize(self, file.close)
        if not keep_open:
            close()
        # A write in the same tick of the file system's clock as the last one would leave the times as they are.
        time.sleep(min(max(self._stat.st_ctime + _CLOCK_TICK_S - time.time(), 0), _CLOCK_TICK_S))
        _IN_USE.add(self)

    @property
    def size(self) -> int:
        return self._stat.st_size

    def read(self, offset: int, length: int) -> npt.NDArray[np.uint8]:
        data = np.empty(length, np.uint8)
        try:
            if self._file is not None:
                self._fill(data.data, self._file, offset)
            else:
                with FileIO(self.path) as file:
                    self._fill(data.data, file, offset)
        except OSError as error:
            raise LoadError(
                f"Cannot read the weights in {self.path}: {error.strerror}. Restore the file, and load the model again."
            ) from error
        data.flags.writeable = False
        return data

    def is_at(self, path: Path) -> bool:
        return path.exists() and os.path.samestat(self._stat, path.stat())

    def _fill(self, rest: memoryview, file: FileIO, offset: int) -> None:
        with self._lock:
            while rest and (count := _read_at(file, rest[: 2**30], offset)):
                rest, offset = rest[count:], offset + count
            now, is_at_path = os.fstat(file.fileno()), self.is_at(self.path)
            if rest or self._was_written(now, is_at_path):
                raise LoadError(f"{self.path} has changed since its model was loaded. Load the model again.")
            self._stat, self._is_at_path = now, is_at_path

    def _was_written(self, now: os.stat_result, is_at_path: bool) -> bool:
        was = self._stat
        if not os.path.samestat(now, was) or (now.st_size, now.st_mtime_ns) != (was.st_size, was.st_mtime_ns):
            return True
        # `cp -p` can put the old mtime on new bytes. The ctime shows that, unless a rename or the like explains it.
        explained = (now.st_nlink, now.st_mode, is_at_path) != (was.st_nlink, was.st_mode, self._is_at_path)
        return now.st_ctime_ns != was.st_ctime_ns and not explained


_IN_USE: weakref.WeakSet[WeightFile] = weakref.WeakSet()


def is_in_use(path: Path) -> bool:
    """Whether a model in this process has its weights in this file."""
    return any(file.is_at(path) for file in list(_IN_USE))


def _read_at(file: FileIO, buffer: memoryview, offset: int) -> int:
    if sys.platform == "win32":
        file.seek(offset)
        return file.readinto(buffer) or 0
    return os.preadv(file.fileno(), [buffer], offset)  # A forked process shares the file's position.


class WeightFiles:
    """Opens the external data files of the model in the file `graph`, each once."""

    def __init__(self, graph: Path | None) -> None:
        self._graph = graph
        self._files: dict[str, WeightFile] = {}

    def open(self, location: str, weight: str) -> WeightFile:
        if location not in self._files:
            try:
                path = self._find(location, weight)
                self._files[location] = WeightFile(path, keep_open=len(self._files) < _MOST_OPEN)
            except OSError as error:
                raise LoadError(f"Cannot read weight {weight!r} from {error.filename}: {error.strerror}.") from error
        return self._files[location]

    def _find(self, location: str, weight: str) -> Path:
        if not is_local(location):
            raise LoadError(
                f"Weight {weight!r} is stored at {location!r}, outside the model's folder, which is not allowed. "
                "Export the model again with its weights beside it."
            )
        if self._graph is None:
            raise LoadError(f"Weight {weight!r} is in the external file {location!r}. Load the model by its path.")
        path = self._graph.parent / location
        if not path.is_file():
            raise LoadError(f"Weight {weight!r} is in the external file {path}, which is missing. Put it there.")
        target = path.resolve()
        if not any(target.is_relative_to(folder) for folder in _allowed_folders(self._graph)):
            raise LoadError(
                f"Weight {weight!r} is in {path}, which a link leads to {target}, outside the model's folder. "
                "If that file does hold the weights, copy it in place of the link."
            )
        return target


def is_local(location: str) -> bool:
    """Whether the location of a weight is in its model's folder or below, on every system."""
    windows = PureWindowsPath(location)
    return not (PurePosixPath(location).is_absolute() or windows.anchor or ".." in windows.parts)


def _allowed_folders(graph: Path) -> list[Path]:
    """ONNX Runtime allows the graph's folder, and that of the file which the graph is a link to.

    A snapshot in the Hugging Face cache also has links to its repository's blobs, and to those that repositories share.
    """
    folder = graph.parent.resolve()
    repos = [up.parent for up in folder.parents if up.name == "snapshots" and "--" in up.parent.name]
    return [folder, graph.resolve().parent, *(root / "blobs" for repo in repos for root in (repo, repo.parent))]
