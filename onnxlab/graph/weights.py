"""Weights as read-only arrays, which models share."""

import math
from collections.abc import Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx_ir as ir

from onnxlab.errors import LoadError
from onnxlab.graph.walk import all_graphs

Array = npt.NDArray[Any]

MAPPED = "onnxlab.mapped"
"""The key in `tensor.meta` that marks a weight that stays on disk, and so may be larger than memory."""


def read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def raw_bytes(tensor: ir.TensorProtocol) -> Array:
    """The tensor as ONNX stores it, without a copy where NumPy stores it the same way."""
    if tensor.dtype.bitwidth < 8:
        return np.frombuffer(tensor.tobytes(), np.uint8)
    return np.ascontiguousarray(tensor.numpy()).reshape(-1).view(np.uint8)


def adopt_weights(model: ir.Model, folder: Path | None, shelf: Mapping[str, ir.TensorProtocol]) -> None:
    """Put every tensor in an array of its own, so that the protobuf can go. External ones are mapped, not read."""
    files = _WeightFiles(folder)
    for graph in all_graphs(model):
        for name, weight in graph.initializers.items():
            assert weight.const_value is not None
            shelved = shelf.get(getattr(weight.const_value, "location", ""))
            weight.const_value = _adopt(weight.const_value, name, files) if shelved is None else shelved
        for node in graph:
            for attribute in list(node.attributes.values()):
                if attribute.type is ir.AttributeType.TENSOR and not attribute.is_ref():
                    tensor = _adopt(attribute.value, str(node.name), files)
                    node.attributes[attribute.name] = ir.AttrTensor(attribute.name, tensor, attribute.doc_string)


class _WeightFiles:
    """Maps each file once. onnx-ir's own tensors refuse links, and go stale when a file is replaced; a map does not."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._maps: dict[str, Array] = {}

    def bytes_of(self, tensor: ir.ExternalTensor, name: str) -> Array:
        location = str(tensor.location)
        if location not in self._maps:
            self._maps[location] = self._map(location, name)
        start = tensor.offset or 0
        data = self._maps[location][start : start + tensor.nbytes]
        if data.size != tensor.nbytes:
            raise LoadError(f"{location!r} ends before weight {name!r} does. The file is truncated: fetch it again.")
        return data

    def _map(self, location: str, name: str) -> Array:
        windows = PureWindowsPath(location)
        if PurePosixPath(location).is_absolute() or windows.anchor or ".." in windows.parts:
            raise LoadError(
                f"Weight {name!r} is stored at {location!r}, outside the model's folder, which is not allowed. "
                "Export the model again with its weights beside it."
            )
        if self._folder is None:
            raise LoadError(f"Weight {name!r} is in the external file {location!r}. Load the model by its path.")
        path = self._folder / location
        if not path.is_file():
            raise LoadError(f"Weight {name!r} is in the external file {path}, which is missing. Put it there.")
        return np.asarray(np.memmap(path, np.uint8, "r")) if path.stat().st_size else np.empty(0, np.uint8)


def _adopt(tensor: ir.TensorProtocol, name: str, files: _WeightFiles) -> ir.TensorProtocol:
    shape = ir.Shape(tensor.shape.numpy())
    labels: dict[str, Any] = {
        "name": tensor.name,
        "doc_string": tensor.doc_string,
        "metadata_props": tensor.metadata_props,
    }
    if isinstance(tensor, ir.StringTensor):
        return ir.StringTensor(list(tensor.string_data()), shape=shape, **labels)
    external = isinstance(tensor, ir.ExternalTensor)
    adopted: ir.TensorProtocol
    try:
        if isinstance(tensor, ir.ExternalTensor):
            data = files.bytes_of(tensor, name)
        else:
            data = np.frombuffer(tensor.tobytes(), np.uint8)
        if tensor.dtype.bitwidth < 8:
            adopted = ir.PackedTensor(data, tensor.dtype, shape=shape, **labels)
        else:
            adopted = ir.Tensor(data.view(tensor.dtype.numpy()).reshape(shape.numpy()), tensor.dtype, **labels)
    except (ValueError, TypeError) as error:
        raise LoadError(
            f"Weight {name!r} does not hold the {math.prod(shape.numpy()):,} values that it declares ({error}). "
            "Export the model again."
        ) from error
    if external:
        adopted.meta[MAPPED] = True
    return adopted
