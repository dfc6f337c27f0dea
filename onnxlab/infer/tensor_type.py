"""The type of a tensor, as users write and read it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx_ir as ir

from onnxlab.errors import InputError
from onnxlab.graph.elements import Shape, dtype_name, shape_text

_TYPES = [dtype for dtype in ir.DataType if dtype is not ir.DataType.UNDEFINED]
# ONNX's spellings count too, so "float" is float32 as in its text format, and not NumPy's float64.
_BY_NAME = {name: dtype.numpy() for dtype in _TYPES for name in (dtype_name(dtype), dtype.name.lower())}


@dataclass(frozen=True, init=False, repr=False)
class TensorType:
    """A dtype and a shape. Either is `None` if it is unknown, and so is an unknown dimension.

    Examples:
        >>> TensorType("float32", ["N", 3, None])
        TensorType(float32[N,3,?])
    """

    dtype: np.dtype[Any] | None
    shape: Shape | None

    def __init__(self, dtype: npt.DTypeLike | None, shape: Iterable[int | str | None] | None = None) -> None:
        object.__setattr__(self, "dtype", None if dtype is None else _numpy_dtype(dtype))
        object.__setattr__(self, "shape", None if shape is None else as_shape(shape))

    def __str__(self) -> str:
        return dtype_name(data_type(self)) + shape_text(self.shape)

    def __repr__(self) -> str:
        return f"TensorType({self})"


def data_type(type_: TensorType) -> ir.DataType | None:
    return None if type_.dtype is None else ir.DataType.from_numpy(type_.dtype)


def as_type(given: TensorType | str) -> TensorType:
    """From text such as `float32[N,3]`, `int64[]` for a scalar, or `bool` for an unknown rank."""
    if isinstance(given, TensorType):
        return given
    parts = re.fullmatch(r"\s*(\w+|\?)\s*(\[.*\])?\s*", given) if isinstance(given, str) else None
    if parts is None:
        raise InputError(f"{given!r} is not a type. Write a TensorType, or text such as 'float32[N,3]'.")
    return TensorType(None if parts[1] == "?" else parts[1], None if parts[2] is None else parse_shape(parts[2]))


def parse_shape(text: str) -> Shape:
    """From `N, 3, ?`, with brackets or without."""
    parts = [part.strip().strip("'\"") for part in text.strip().strip("[]()").split(",")]
    dims = parts[:-1] if not parts[-1] else parts
    return as_shape(None if dim in ("?", "None") else int(dim) if re.fullmatch(r"-?\d+", dim) else dim for dim in dims)


def as_shape(dims: Iterable[Any]) -> Shape:
    if isinstance(dims, str) or not isinstance(dims, Iterable):
        raise InputError(f"{dims!r} is not a shape. Write a list, such as ['N', 3, 224, 224].")
    return tuple(map(_dimension, dims))


def _dimension(dim: Any) -> int | str | None:
    if dim is None or (isinstance(dim, str) and re.match(r"[^\d\s.-]|\d+\s*[-+*/]", dim)):
        return dim
    if isinstance(dim, Integral) and not isinstance(dim, bool) and -1 <= int(dim) < 2**63:
        return None if dim == -1 else int(dim)  # As TensorRT and Paddle write a dynamic dimension.
    raise InputError(f"{dim!r} is not a dimension. Use a whole number, a name such as 'N', or None.")


def _numpy_dtype(dtype: npt.DTypeLike) -> np.dtype[Any]:
    try:
        found: np.dtype[Any] = (
            _BY_NAME[dtype] if isinstance(dtype, str) else ir.DataType.from_numpy(np.dtype(dtype)).numpy()
        )
    except (KeyError, TypeError):
        raise InputError(f"{dtype!r} is not a dtype that ONNX has. Use a NumPy name, such as 'float32'.") from None
    return found
