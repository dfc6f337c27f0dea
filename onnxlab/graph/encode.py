"""Encode a model as protobuf does, but a weight at a time: `SerializeToString` holds three copies of them all."""

from collections.abc import Iterator
from typing import Any

import onnx
import onnx_ir as ir

from onnxlab.graph.shelf import Shelf, drop_location, location_of
from onnxlab.graph.weights import raw_bytes

Piece = bytes | ir.TensorProtocol


def encode(proto: onnx.ModelProto, shelf: Shelf) -> Iterator[bytes | memoryview]:
    """The bytes of `proto` with the weights on `shelf` in it. `proto` is changed on the way."""
    for piece in _pieces(proto, shelf):
        yield piece if isinstance(piece, bytes) else raw_bytes(piece).data


def _pieces(message: Any, shelf: Shelf) -> list[Piece]:
    if isinstance(message, onnx.TensorProto) and (weight := shelf.get(location_of(message))) is not None:
        drop_location(message)
        return [message.SerializeToString(), *_framed(onnx.TensorProto.RAW_DATA_FIELD_NUMBER, [weight])]
    if b"location" not in (whole := message.SerializeToString()):
        return [whole]
    pieces: list[Piece] = []
    for field, value in message.ListFields():
        if field.message_type is None:
            pieces.append(type(message)(**{field.name: value}).SerializeToString())
        else:
            for item in [value] if hasattr(value, "ListFields") else value:
                pieces += _framed(field.number, _pieces(item, shelf))
    return pieces


def _framed(field: int, pieces: list[Piece]) -> list[Piece]:
    """A length-delimited field: its tag, its length, and its contents."""
    length = sum(len(piece) if isinstance(piece, bytes) else piece.nbytes for piece in pieces)
    return [varint(field << 3 | 2) + varint(length), *pieces]


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
