"""Name and remove the external data files that `save` writes, without harm to the models beside them."""

import filecmp
import os
import re
import uuid
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path

from onnxlab.errors import LoadError
from onnxlab.graph.formats import TEXT_FORMATS, read_file
from onnxlab.graph.shelf import locations

SIGNATURE = b"\nWritten by onnxlab.\n"
"""Ends each file that `save` writes, past the last weight. Any other file may be the only copy of an export."""


def name_for(graph: Path, draft: Path) -> Path:
    """Where the weights in `draft` go, for the model at `graph`. A file that exists there has the same bytes.

    Two files cannot be renamed at once. So the weights take a name that the old model does not use, and renaming the
    graph switches both. A number would come round again, and give an old copy of the graph other weights.
    """
    existing = _named_after(graph)
    if same := next((file for file in existing if _is_ours(file) and filecmp.cmp(file, draft, shallow=False)), None):
        return same
    usual = graph.with_name(f"{graph.name}.data")
    is_first = not existing and not graph.exists()
    if is_first and not os.path.lexists(usual) and reader_of(usual, other_than=graph) is None:
        return usual
    return graph.with_name(f"{graph.name}.{uuid.uuid4().hex[:8]}.data")


def remove_unused(graph: Path, current: Path | None) -> None:
    """Remove what earlier saves to `graph` wrote, unless a model reads it."""
    for file in _named_after(graph):
        # Windows refuses while a loaded model has the file open, so it goes at a later save.
        with suppress(OSError):
            if file != current and _is_ours(file) and reader_of(file, other_than=graph) is None:
                file.unlink()


def reader_of(file: Path, *, other_than: Path) -> Path | None:
    """A model that has weights in `file`: one of any name in its folder, or an `.onnx` file just above or below.

    One below cannot read it from there. If it lacks its weights, it is a backup that will need these.
    """
    folder, target = file.parent.resolve(), os.path.realpath(file)
    for model in (*folder.iterdir(), *folder.parent.glob("*.onnx"), *folder.glob("*/*.onnx")):
        if model != folder / other_than.name:
            with suppress(OSError, LoadError):
                stat = model.stat()
                used = _locations_in(model, (stat.st_ino, stat.st_size, stat.st_ctime_ns)) if model.is_file() else ()
                is_below = model.parent.parent == folder and not (model.parent / file.name).exists()
                if any(os.path.realpath((folder if is_below else model.parent) / name) == target for name in used):
                    return model
    return None


@lru_cache(maxsize=4096)
def _locations_in(path: Path, version: object) -> frozenset[str]:
    """Most files are no models, and most large models have no external data. Neither kind is parsed."""
    with path.open("rb") as file:
        last = file.read(1)
        if (last != b"\x08" and path.suffix.lower() not in TEXT_FORMATS) or path.stat().st_size >= 2**31:
            return frozenset()  # A binary model starts with the tag of its IR version.
        for chunk in iter(partial(file.read, 2**20), b""):
            if re.search(rb'location[\x12"]', last := last[-8:] + chunk):
                with suppress(LoadError):
                    return frozenset(locations(read_file(path)))
                break
    return frozenset()


def may_be_weights(path: Path) -> bool:
    """A quick test, which spares a save over a model the search for readers."""
    with suppress(OSError), path.open("rb") as file:
        return path.suffix.lower() != ".onnx" or file.read(1) != b"\x08"
    return False


def _named_after(graph: Path) -> list[Path]:
    pattern = re.compile(rf"{re.escape(graph.name)}(\.[0-9a-f]{{8}})?\.data")
    return [file for file in graph.parent.iterdir() if pattern.fullmatch(file.name)]


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(SIGNATURE), 0))
        return file.read() == SIGNATURE
