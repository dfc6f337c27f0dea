"""Replace files so that a failure, at any point, leaves the old ones whole."""

import os
import shutil
import sys
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from onnxlab.errors import InputError


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as drafts:
        drafts.write([data]).replace(path)


class Drafts:
    """Hidden files beside `path`, which get their real names once they are whole."""

    def __init__(self, path: Path) -> None:
        self._path, self._prefix = path, f".onnxlab-{zlib.crc32(os.fsencode(path.name)):08x}-"

    def write(self, chunks: Iterable[bytes | memoryview]) -> Path:
        draft = self._path.with_name(f"{self._prefix}{uuid.uuid4().hex}.tmp")
        with draft.open("xb") as file:
            if self._path.is_file() and not self._path.is_symlink():
                with suppress(OSError):  # Not every file system has modes.
                    shutil.copymode(self._path, draft)
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        return draft

    def clear(self) -> None:
        for draft in self._path.parent.glob(f"{self._prefix}*.tmp"):
            with suppress(OSError):
                draft.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[Drafts]:
    """For writing `path` again. A link is replaced, and its target left alone. An `OSError` becomes an `InputError`."""
    drafts = Drafts(path)
    try:
        _require_replaceable(path)
        with _locked(path.parent):
            drafts.clear()  # What a killed process left.
            try:
                yield drafts
            finally:
                drafts.clear()
    except OSError as error:
        raise InputError(f"Cannot save {path}: {error.strerror or error}. Fix that, or name another file.") from error


def _require_replaceable(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot save {path}: the folder {path.parent} does not exist. Create it first.")
    if path.exists() and not path.is_symlink():
        if not path.is_file():
            raise InputError(f"Cannot save {path}: it is a device or a pipe. Name a file.")
        if not os.access(path, os.W_OK):  # A rename would not ask.
            raise InputError(f"Cannot save {path}: it is read-only. Make it writable, or name another file.")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Saves to one folder take turns, so that none clears away the files that another is about to publish."""
    if sys.platform == "win32":  # There, a file that is being written cannot be deleted.
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # Some network file systems have no such locks.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        with suppress(OSError):  # Closing would leave the lock with a process that was forked meanwhile.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. `Path.expanduser` would raise for a name such as `~draft.onnx`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
