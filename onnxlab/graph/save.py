"""Write a model so that a failure, at any point, leaves the old files whole."""

import glob
import itertools
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from onnxlab.errors import InputError
from onnxlab.graph.proto import PROTOBUF_LIMIT, to_proto, weight_bytes
from onnxlab.graph.weights import raw_bytes

_PAGE = 4096  # ONNX asks for offsets on page boundaries, so that a runtime can map the weights.


def save(model: ir.Model, destination: str | os.PathLike[str], external_data: bool | None) -> Path:
    path = Path(destination).expanduser()
    if external_data not in (None, True, False):
        raise InputError(f"`external_data` is {external_data!r}, and must be True or False. It names no file.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'model.onnx'}.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot save {path}: the folder {path.parent} does not exist. Create it first.")
    if path.suffix.lower() in (".onnxtxt", ".onnxtext", ".txt", ".json", ".textproto"):
        raise InputError(f"onnxlab saves binary ONNX, which {path.name} would pass off as text. End the name in .onnx.")
    too_large = weight_bytes(model) > PROTOBUF_LIMIT
    if too_large and external_data is False:
        raise InputError("The weights take over 2 GB, which one ONNX file cannot hold. Leave external_data unset.")
    replaced = _own_weight_files(path)
    with ExitStack() as undo:
        if too_large or external_data:
            # Two files cannot be renamed at once. The weights take a name that the old model does not use, so
            # that renaming the graph switches both.
            weights = next(name for name in _weight_file_names(path) if not os.path.lexists(name))
            with fresh_file(weights) as file:
                proto = to_proto(model, lambda tensor: (weights.name, _append(file, tensor)))
            undo.callback(weights.unlink)
        else:
            proto = to_proto(model)
        with fresh_file(path) as file:
            file.write(proto.SerializeToString())
        undo.pop_all()
    for old in replaced:
        old.unlink(missing_ok=True)
    return path


@contextmanager
def fresh_file(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once it is whole. A link is replaced, and its target left alone."""
    draft = path.with_name(f".onnxlab-{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if path.is_file() and not path.is_symlink():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _append(file: BinaryIO, tensor: ir.TensorProtocol) -> int:
    file.write(bytes(-file.tell() % _PAGE))
    offset = file.tell()
    file.write(raw_bytes(tensor).data)
    return offset


def _weight_file_names(path: Path) -> Iterator[Path]:
    yield path.with_name(f"{path.name}.data")
    yield from (path.with_name(f"{path.name}.{number}.data") for number in itertools.count(1))


def _own_weight_files(path: Path) -> list[Path]:
    """The files named after the model at `path` that hold its weights. Any other may serve another model too."""
    named = [file for file in path.parent.glob(f"{glob.escape(path.name)}*.data") if file.is_file()]
    if not named or not path.is_file():
        return []
    try:
        weights = onnx.ModelProto.FromString(path.read_bytes()).graph.initializer
    except DecodeError:
        return []
    used = {entry.value for weight in weights for entry in weight.external_data if entry.key == "location"}
    return [file for file in named if file.name in used]
