"""Write a model so that a failure, at any point, leaves the old files whole."""

import os
from collections.abc import Iterator
from pathlib import Path

import onnx
import onnx_ir as ir

from onnxlab.errors import InputError
from onnxlab.graph import data_files
from onnxlab.graph.atomic import Drafts, replacing, user_path
from onnxlab.graph.encode import encode
from onnxlab.graph.formats import OTHER_FORMATS, TEXT_FORMATS
from onnxlab.graph.proto import PROTOBUF_LIMIT, to_proto
from onnxlab.graph.shelf import Shelf, location_of, proto_tensors
from onnxlab.graph.weight_files import is_in_use
from onnxlab.graph.weights import raw_bytes

_PAGE = 4096  # ONNX asks for offsets on page boundaries, so that a runtime can map the weights.


def save(model: ir.Model, destination: str | os.PathLike[str], external_data: bool | None) -> Path:
    if not isinstance(destination, str | os.PathLike):
        raise InputError(f"`save` takes a path, and got a {type(destination).__name__}. For bytes, use to_proto().")
    path = user_path(destination)
    if external_data not in (None, True, False):
        raise InputError(f"`external_data` is {external_data!r}, and must be True or False. It names no file.")
    proto = to_proto(model, shelf := Shelf())
    too_large = proto.ByteSize() + sum(weight.nbytes for weight in shelf.values()) > PROTOBUF_LIMIT
    if too_large and external_data is False:
        raise InputError("The weights take over 2 GB, which one ONNX file cannot hold. Leave external_data unset.")
    with replacing(path) as drafts:
        _require_model_name(path)
        if shelf and (too_large or external_data):
            weights = _write_apart(proto, shelf, path, drafts)
        else:
            weights = None
            drafts.write(encode(proto, shelf)).replace(path)
        data_files.remove_unused(path, weights)
    return path


def _require_model_name(path: Path) -> None:
    suffix = path.suffix.lower()
    if promised := "text" if suffix in TEXT_FORMATS else OTHER_FORMATS.get(suffix):
        raise InputError(
            f"onnxlab saves binary ONNX, which {path.name} would pass off as {promised}. End the name in .onnx."
        )
    if path.exists() and (
        is_in_use(path) or (data_files.may_be_weights(path) and data_files.reader_of(path, other_than=path))
    ):
        raise InputError(f"{path} holds the weights of a model, which saving would destroy. Name another file.")


def _write_apart(proto: onnx.ModelProto, shelf: Shelf, path: Path, drafts: Drafts) -> Path:
    """Write the weights and then the graph. Returns the weights' file."""
    offsets: dict[str, int] = {}

    def chunks() -> Iterator[bytes | memoryview]:
        end = 0
        for location, weight in shelf.items():
            yield (padding := bytes(-end % _PAGE))
            offsets[location] = end + len(padding)
            yield raw_bytes(weight).data
            end = offsets[location] + weight.nbytes
        yield data_files.SIGNATURE

    draft = drafts.write(chunks())
    weights = data_files.name_for(path, draft)
    for tensor in proto_tensors(proto):
        if (offset := offsets.get(location_of(tensor))) is not None:
            for entry in tensor.external_data:
                entry.value = {"location": weights.name, "offset": str(offset)}.get(entry.key, entry.value)
    graph = drafts.write([proto.SerializeToString()])
    is_new = not weights.exists()
    try:
        if is_new:
            draft.replace(weights)
        graph.replace(path)
    finally:
        if is_new and graph.exists():
            weights.unlink(missing_ok=True)
    return weights
