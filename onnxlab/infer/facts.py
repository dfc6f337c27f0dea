"""What is known of a tensor: an `ir.Value` of no graph, with a type, a shape and, if it is small, its contents."""

import re

import onnx
import onnx_ir as ir

from onnxlab.graph.elements import Shape, dtype_name, plain_shape, shape_text
from onnxlab.infer.tensor_type import TensorType, data_type
from onnxlab.infer.type_text import element, from_ir

Fact = ir.Value

_SMALL = 1024  # Values. Larger constants decide no shape, and may lie on disk.
_INVENTED = re.compile(r"\bunk__\d+|\b_d\d+")


def declared(value: ir.Value) -> Fact:
    shape = plain_shape(value.shape)
    dims = None if shape is None else [None if isinstance(dim, int) and dim < 0 else dim for dim in shape]
    type_ = value.type if from_ir(value.type) else None
    return Fact(name=value.name, type=type_, shape=None if dims is None else ir.Shape(dims))


def of_constant(name: str | None, tensor: ir.TensorProtocol) -> Fact:
    contents = tensor if tensor.size <= _SMALL else None
    return Fact(name=name, type=ir.TensorType(tensor.dtype), shape=ir.Shape(tensor.shape.numpy()), const_value=contents)


def of_type(name: str | None, type_: TensorType) -> Fact:
    dtype, shape = data_type(type_), None if type_.shape is None else ir.Shape(type_.shape)
    return Fact(name=name, type=None if dtype is None else ir.TensorType(dtype), shape=shape)


def of_proto(name: str | None, proto: onnx.TypeProto | None) -> Fact:
    if (
        proto is None
        or "map_type" in str(proto.WhichOneof("value"))
        or proto.sequence_type.elem_type.HasField("map_type")
    ):
        return Fact(name=name)
    return declared(ir.serde.deserialize_value_info_proto(onnx.ValueInfoProto(name=name, type=proto), None))


def to_proto(fact: Fact) -> onnx.TypeProto:
    return ir.serde.serialize_value(fact).type if fact.type is not None else onnx.TypeProto()


def shape_of(fact: Fact) -> Shape | None:
    """With `None` for each dimension whose name the inference made up."""
    shape = plain_shape(fact.shape)
    return None if shape is None else tuple(None if _is_open(dim) else dim for dim in shape)


def dtype_of(fact: Fact) -> ir.DataType | None:
    return element(from_ir(fact.type))


def type_of(fact: Fact) -> TensorType:
    dtype = dtype_of(fact)
    return TensorType(None if dtype is None else dtype.numpy(), shape_of(fact))


def kind_of(fact: Fact) -> str:
    """`a sequence of `, `an optional `, or nothing for a tensor."""
    return {ir.SequenceType: "a sequence of ", ir.OptionalType: "an optional "}.get(type(fact.type), "")  # type: ignore[arg-type]


def text_of(fact: Fact) -> str:
    return kind_of(fact) + dtype_name(dtype_of(fact)) + shape_text(shape_of(fact))


def contradicts(a: Fact, b: Fact) -> bool:
    if a.type is not None and b.type is not None and from_ir(a.type) != from_ir(b.type):
        return True
    if a.shape is None or b.shape is None:
        return False
    pairs = zip(a.shape, b.shape, strict=False)
    return len(a.shape) != len(b.shape) or any(isinstance(x, int) and isinstance(y, int) and x != y for x, y in pairs)


def freezes(declared: Fact, fact: Fact, open_sizes: set[str]) -> bool:
    """Whether a number is declared for a size that follows `open_sizes`, as after an input was made dynamic by hand."""
    if declared.shape is None or fact.shape is None or len(declared.shape) != len(fact.shape):
        return False
    sizes = (str(b) for a, b in zip(declared.shape, fact.shape, strict=True) if isinstance(a, int) and a != b)
    words = ({size, *re.findall(r"\w+", size)} for size in sizes if not size.isdigit())
    return any(each & open_sizes and not each & {"Min", "Max", "Mod"} for each in words)


def refine(fact: Fact, other: Fact, *, keep_names: bool = False) -> None:
    """Fill in from `other` what `fact` leaves open. A number beats a name, and a name beats a made-up one.

    With `keep_names` no number beats a name: a declared one may date from before the input was made dynamic.
    """
    fact.type = fact.type or other.type
    if fact.shape is None or other.shape is None or len(fact.shape) != len(other.shape):
        fact.shape = other.shape if fact.shape is None else fact.shape
        return
    pairs = zip(fact.shape, other.shape, strict=True)
    fact.shape = ir.Shape([max(pair, key=lambda dim: min(_worth(dim), 2 if keep_names else 3)) for pair in pairs])


def common(a: Fact, b: Fact) -> Fact:
    """What holds for both."""
    type_ = a.type if from_ir(a.type) == from_ir(b.type) else None
    if a.shape is None or b.shape is None or len(a.shape) != len(b.shape):
        return Fact(name=a.name, type=type_)
    return Fact(
        name=a.name, type=type_, shape=ir.Shape([x if x == y else None for x, y in zip(a.shape, b.shape, strict=True)])
    )


def _is_open(dim: int | str | None) -> bool:
    return dim is None or (isinstance(dim, str) and _INVENTED.search(dim) is not None)


def _worth(dim: int | ir.SymbolicDim) -> int:
    return 3 if isinstance(dim, int) else 0 if dim.value is None else 1 if _is_open(dim.value) else 2
