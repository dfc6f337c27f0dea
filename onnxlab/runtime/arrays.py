"""One input as a NumPy array of the wanted dtype. What cannot be one raises `ValueError`, with the reason."""

from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array
from onnxlab.graph.elements import dtype_name


def to_array(given: Any) -> Array:
    """It may share the memory of `given`."""
    if hasattr(given, "detach"):  # A torch tensor, which may need a gradient, or lie on a GPU.
        given = given.detach().cpu()
        if any(name in str(getattr(given, "dtype", "")) for name in ("bfloat16", "float8")):
            given = given.float()  # NumPy lacks these types, and float32 holds each of their values.
    if callable(getattr(given, "numpy", None)):  # Also an OrtValue.
        return np.asarray(given.numpy())
    if isinstance(given, list | tuple) and given and hasattr(given[0], "detach"):
        given = [to_array(item) for item in given]
    try:
        return np.asarray(given)
    except ValueError as error:
        if "inhomogeneous" in str(error):
            raise ValueError("its rows differ in length, so pad them") from error
        raise


def as_dtype(array: Array, dtype: ir.DataType) -> Array:
    """Floats are rounded. Any other change of a value is refused."""
    if dtype is ir.DataType.STRING:
        return _as_text(array)
    if array.dtype == dtype.numpy():
        return array
    if array.dtype.kind in "OUSMm" or (array.dtype.kind == "c" and dtype.numpy().kind != "c"):
        raise ValueError(f"it holds {'complex numbers' if array.dtype.kind == 'c' else 'text or objects'}")
    if issubclass(array.dtype.type, np.void):
        raise ValueError("it holds raw bytes, which is how NumPy saves bfloat16. Save it as float32")
    if array.dtype.type.__module__ != "numpy":  # The types of ml-dtypes do not all convert to each other.
        array = array.astype(np.float32)
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        converted = array.astype(dtype.numpy())
    if dtype.is_floating_point() or dtype.numpy().kind == "c":
        lost = np.isfinite(array) & ~np.isfinite(converted)
        if not converted.any():  # In real data a few values are always too small, but never all.
            lost = array != 0
    else:
        lost = converted != array
    if lost.any():
        raise ValueError(f"{dtype_name(dtype)} cannot hold its value {array[lost].flat[0]}")
    return converted


def _as_text(array: Array) -> Array:
    """ONNX Runtime would take `str()` of anything, and so read bytes as `"b'text'"`."""
    items = [item.decode() if isinstance(item, bytes) else item for item in array.ravel().tolist()]
    if strays := [item for item in items if not isinstance(item, str)]:
        raise ValueError(f"it holds {strays[0]!r:.40}, which is not text")
    return np.array(items, object).reshape(array.shape)
