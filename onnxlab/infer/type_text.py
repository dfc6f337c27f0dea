"""Types in the notation of operator schemas, such as `tensor(float)` and `seq(tensor(float16))`."""

import re
from functools import cache

import onnx_ir as ir

from onnxlab.formats import HALF_TYPES

ABSENT = ""
"""The type of a function's input that the caller omits."""

FLOATS = HALF_TYPES | {ir.DataType.FLOAT, ir.DataType.DOUBLE}

_ELEMENT = re.compile(r"(?<=\btensor\()\w+")


@cache
def tensor_of(dtype: ir.DataType) -> str:
    return f"tensor({dtype.name.lower()})"


def is_tensor(type_: str | None) -> bool:
    return type_ is not None and type_.startswith("tensor(")


@cache
def element(type_: str | None) -> ir.DataType | None:
    """The dtype of the tensors in `type_`."""
    found = None if type_ is None or "map(" in type_ else _ELEMENT.search(type_)
    return None if found is None else ir.DataType.__members__.get(found[0].upper())


def containers(type_: str | None) -> list[str]:
    """The `seq` and `optional` around the tensors in `type_`, the outermost first."""
    return [] if type_ is None else [word for word in type_.split("(") if word in ("seq", "optional")]


@cache
def with_element(type_: str, dtype: ir.DataType) -> str:
    return _ELEMENT.sub(dtype.name.lower(), type_)


def from_ir(type_: ir.TypeProtocol | None) -> str | None:
    if isinstance(type_, ir.TensorType):
        return None if type_.dtype is ir.DataType.UNDEFINED else tensor_of(type_.dtype)
    if isinstance(type_, ir.SequenceType | ir.OptionalType) and (inner := from_ir(type_.elem_type)):
        return f"{'seq' if isinstance(type_, ir.SequenceType) else 'optional'}({inner})"
    return None


def to_ir(type_: str | None) -> ir.TypeProtocol | None:
    dtype = element(type_)
    if type_ is None or dtype is None:
        return None
    result: ir.TypeProtocol = ir.TensorType(dtype)
    for wrapper in reversed(containers(type_)):
        result = ir.SequenceType(result) if wrapper == "seq" else ir.OptionalType(result)
    return result
