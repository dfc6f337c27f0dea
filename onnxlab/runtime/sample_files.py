"""Samples on disk: NumPy's files, and the `test_data_set_N` folders of ONNX's tests and model zoo."""

import os
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from onnxlab.errors import InputError
from onnxlab.formats.arrays import Array
from onnxlab.graph.atomic import user_path
from onnxlab.graph.walk import name_of

_DATA_SET = re.compile(r"test_data_set_\d+", re.IGNORECASE)
_INPUT = re.compile(r"input_(\d+)\.pb", re.IGNORECASE)


def files_of(source: str | os.PathLike[str]) -> list[Path]:
    """`source` if it is one sample, or else each sample in that folder."""
    path = user_path(source)
    if not path.is_dir():
        return [path]
    entries = _entries(path)
    files = [
        entry
        for entry in entries
        if (_DATA_SET.fullmatch(entry.name) if entry.is_dir() else entry.suffix.lower() in (".npz", ".npy"))
    ]
    files += [path] if any(_INPUT.fullmatch(entry.name) for entry in entries) else []
    if not files:
        raise InputError(f"The folder {path} holds no .npz or .npy file, and no test_data_set_N folder.")
    return files


def read_sample(path: Path, inputs: Sequence[ir.Value]) -> Mapping[str, Any] | Array:
    try:
        return _read_data_set(path, inputs) if path.is_dir() else _read_numpy(path)
    except OSError as error:
        raise InputError(f"Cannot read the inputs in {path}: {error.strerror or error}.") from error


def _entries(folder: Path) -> list[Path]:
    """Without the `._a.npz` that macOS puts beside `a.npz`."""
    try:
        return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("._"))
    except OSError as error:
        raise InputError(f"Cannot read the inputs in {folder}: {error.strerror or error}.") from error


def _read_numpy(path: Path) -> Mapping[str, Array] | Array:
    try:
        loaded: Any = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            arrays = dict(loaded)
        if not all(isinstance(array, np.ndarray) for array in arrays.values()):  # Another zip file, as torch's are.
            raise zipfile.BadZipFile
        only: Array | None = arrays.get("arr_0") if len(arrays) == 1 else None  # Saved without a name.
        return arrays if only is None else only
    except (ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not an .npz file of plain arrays. Write it with numpy.savez(path, name=array)."
        ) from error


def _read_data_set(folder: Path, inputs: Sequence[ir.Value]) -> dict[str, Any]:
    """File N is for input N, as in ONNX's own runner, unless the files have just the names of the inputs."""
    files = {int(found[1]): entry for entry in _entries(folder) if (found := _INPUT.fullmatch(entry.name))}
    if not files and inputs:
        raise InputError(f"{folder} is a folder without an input_0.pb. This takes one sample: name one of its files.")
    if files and max(files) >= len(inputs):
        raise InputError(f"{files[max(files)]} is for no input: the model has {len(inputs)}.")
    read = {index: _read_proto(file, inputs[index].type) for index, file in files.items()}
    if sorted(name for name, _ in read.values()) == sorted(map(name_of, inputs)):
        return dict(read.values())
    return {name_of(inputs[index]): value for index, (_, value) in read.items()}


def _read_proto(file: Path, type_: ir.TypeProtocol | None) -> tuple[str, Any]:
    try:
        if isinstance(type_, ir.SequenceType):
            sequence = onnx.SequenceProto.FromString(file.read_bytes())
            return sequence.name, [_array(tensor) for tensor in sequence.tensor_values]
        if isinstance(type_, ir.OptionalType):
            optional = onnx.OptionalProto.FromString(file.read_bytes())
            if optional.HasField("sequence_value"):
                return optional.name, [_array(tensor) for tensor in optional.sequence_value.tensor_values]
            return optional.name, _array(optional.tensor_value) if optional.HasField("tensor_value") else None
        tensor = onnx.TensorProto.FromString(file.read_bytes())
        return tensor.name, _array(tensor)
    except (DecodeError, ValueError, TypeError, KeyError) as error:
        raise InputError(f"{file} holds no whole ONNX tensor. Write it with onnx.save_tensor.") from error


def _array(tensor: onnx.TensorProto) -> Array:
    if onnx.external_data_helper.uses_external_data(tensor):
        raise ValueError("Its values are in another file.")
    return onnx.numpy_helper.to_array(tensor)
