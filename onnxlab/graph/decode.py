"""Read a model's large initializers straight into arrays. Through protobuf, each would be copied three times."""

import uuid
from io import BufferedReader
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from onnxlab.formats.arrays import Array
from onnxlab.graph.encode import varint
from onnxlab.graph.weights import read_only

_LARGE = 2**14
_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_RAW_DATA = onnx.TensorProto.RAW_DATA_FIELD_NUMBER
_ROUTE = (onnx.ModelProto.GRAPH_FIELD_NUMBER, onnx.GraphProto.INITIALIZER_FIELD_NUMBER, _RAW_DATA)
_NUMERIC = set(onnx.TensorProto.DataType.values()) - {onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING}


def decode(path: Path, weights: dict[str, Array]) -> onnx.ModelProto | None:
    """The model, with made-up external locations for the bytes that are put in `weights`.

    `None` for any unusual or damaged file, which is then left to protobuf.
    """
    try:
        with path.open("rb") as file:
            proto = onnx.ModelProto.FromString(_message(file, path.stat().st_size, _ROUTE, weights))
        if proto.HasField("graph"):
            return proto
    except (DecodeError, LookupError):
        pass
    weights.clear()
    return None


def _message(file: BufferedReader, length: int, route: tuple[int, ...], weights: dict[str, Array]) -> bytes:
    """The next `length` bytes, without the large data at the end of `route`, which is a path of field numbers."""
    parts, data, end = [], None, file.tell() + length
    while file.tell() < end:
        tag = _read_varint(file)
        field, wire_type = divmod(tag, 8)
        if wire_type == _VARINT:
            parts.append(varint(tag) + varint(_read_varint(file)))
            continue
        size = _read_varint(file) if wire_type == _DELIMITED else _FIXED_SIZES[wire_type]
        if size > end - file.tell():
            raise DecodeError
        if field != route[0] or size < _LARGE:
            parts += [varint(tag), varint(size) if wire_type == _DELIMITED else b"", file.read(size)]
        elif route[1:]:
            inner = _message(file, size, route[1:], weights)
            parts += [varint(tag), varint(len(inner)), inner]
        elif file.readinto((data := np.empty(size, np.uint8)).data) != size:
            raise DecodeError
    if file.tell() != end:
        raise DecodeError
    return b"".join(parts) if data is None else _reference(b"".join(parts), data, weights)


def _reference(rest: bytes, data: Array, weights: dict[str, Array]) -> bytes:
    tensor = onnx.TensorProto.FromString(rest)
    if tensor.data_type not in _NUMERIC or tensor.HasField("raw_data") or tensor.external_data or tensor.data_location:
        raise DecodeError
    weights[location := f"#{uuid.uuid4().hex}"] = read_only(data)
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value=location)
    return tensor.SerializeToString()


def _read_varint(file: BufferedReader) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = file.read(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise DecodeError
