"""Weights as read-only arrays, which models share."""

import math
import weakref
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.errors import LoadError
from onnxlab.formats.arrays import Array
from onnxlab.graph.walk import all_graphs
from onnxlab.graph.weight_files import WeightFile, WeightFiles

ON_DISK = "onnxlab.on_disk"
"""The key in `tensor.meta` that marks a weight that is read again for each use, since memory may not hold them all."""

SMALL = 1024
"""Bytes. Shape inference reads the values of small weights, so they are always in memory, and in the graph's file."""


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def raw_bytes(tensor: ir.TensorProtocol) -> Array:
    """The tensor as ONNX stores it, without a copy where NumPy stores it the same way."""
    if tensor.dtype.bitwidth < 8:
        return np.frombuffer(tensor.tobytes(), np.uint8)
    return np.ascontiguousarray(tensor.numpy()).reshape(-1).view(np.uint8)


def adopt_weights(model: ir.Model, files: WeightFiles, shelf: Mapping[str, ir.TensorProtocol | Array]) -> None:
    """Put every tensor in an array of its own, so that the protobuf can go. Large external ones are not read yet.

    `shelf` has tensors, or their bytes, by made-up external locations.
    """

    def adopt(tensor: ir.TensorProtocol, name: object) -> ir.TensorProtocol:
        shelved = shelf.get(getattr(tensor, "location", ""))
        if shelved is None or isinstance(shelved, np.ndarray):
            return _adopt(tensor, str(name), files, shelved)
        return shelved

    holders: list[ir.Node | ir.Function] = list(model.functions.values())
    for graph in all_graphs(model):
        holders += graph
        for name, weight in graph.initializers.items():
            assert weight.const_value is not None
            weight.const_value = adopt(weight.const_value, name)
    for holder in holders:
        for name, old in list(holder.attributes.items()):
            if old.type is ir.AttributeType.TENSOR and old.value is not None:
                holder.attributes[name] = ir.AttrTensor(name, adopt(old.value, holder.name), old.doc_string)
            elif old.type is ir.AttributeType.TENSORS and old.value is not None:
                tensors = [adopt(tensor, holder.name) for tensor in old.value]
                holder.attributes[name] = ir.AttrTensors(name, tensors, old.doc_string)


class _Region:
    """The bytes of one weight in a file. All who use them at one time share one array."""

    def __init__(self, file: WeightFile, offset: int, length: int) -> None:
        self._file, self._offset, self._length = file, offset, length
        self._latest: weakref.ref[Array] | None = None

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        if self._latest is None or (data := self._latest()) is None:
            data = self._file.read(self._offset, self._length)
            self._latest = weakref.ref(data)
        return data

    def __reduce__(self) -> tuple[Any, ...]:
        """An open file cannot be pickled, so the bytes take its place."""
        return read_only, (np.asarray(self),)


def _adopt(tensor: ir.TensorProtocol, name: str, files: WeightFiles, data: Array | None) -> ir.TensorProtocol:
    shape = ir.Shape(tensor.shape.numpy())
    labels: dict[str, Any] = {
        "name": tensor.name,
        "doc_string": tensor.doc_string,
        "metadata_props": tensor.metadata_props,
    }
    if isinstance(tensor, ir.StringTensor):
        return ir.StringTensor(list(tensor.string_data()), shape=shape, **labels)
    if isinstance(tensor, ir.ExternalTensor) and data is None:
        read = partial(_from_bytes, _region(tensor, name, files), tensor.dtype, shape, **labels)
        if tensor.nbytes <= SMALL:
            return read()
        stored = ir.LazyTensor(read, tensor.dtype, shape, **labels)
        stored.meta[ON_DISK] = True
        return stored
    try:
        data = np.frombuffer(tensor.tobytes(), np.uint8) if data is None else data
        return _from_bytes(data, tensor.dtype, shape, **labels)
    except (ValueError, TypeError) as error:
        raise LoadError(
            f"Weight {name!r} does not hold the {math.prod(shape.numpy()):,} values that it declares ({error}). "
            "Export the model again."
        ) from error


def _region(tensor: ir.ExternalTensor, name: str, files: WeightFiles) -> _Region:
    file, offset = files.open(str(tensor.location), name), tensor.offset or 0
    if tensor.length not in (None, tensor.nbytes):
        raise LoadError(
            f"Weight {name!r} has a `length` of {tensor.length:,} bytes in {tensor.location!r}, and its type and shape "
            f"take {tensor.nbytes:,}. Export the model again."
        )
    if offset + tensor.nbytes > file.size:
        raise LoadError(f"{file.path} ends before weight {name!r} does. The file is truncated: fetch it again.")
    return _Region(file, offset, tensor.nbytes)


def _from_bytes(source: Array | _Region, dtype: ir.DataType, shape: ir.Shape, /, **labels: Any) -> ir.TensorProtocol:
    data = np.asarray(source)
    if dtype.bitwidth < 8:
        return ir.PackedTensor(data, dtype, shape=shape, **labels)
    return ir.Tensor(data.view(dtype.numpy()).reshape(shape.numpy()), dtype, **labels)
