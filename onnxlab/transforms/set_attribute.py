"""Set or remove one attribute of a node."""

import operator
import reprlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError, suggestion
from onnxlab.graph.elements import attribute_text
from onnxlab.graph.walk import name_of, nested_graphs
from onnxlab.graph.weights import read_only
from onnxlab.infer.schemas import TYPE_ATTRIBUTES, node_signature
from onnxlab.infer.tensor_type import TensorType, data_type
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.declarations import correct_declarations
from onnxlab.transforms.site import Known

Kind = ir.AttributeType


def set_attribute(model: ir.Model, known: Known, node: ir.Node, name: str, value: object) -> Changes:
    who, kinds = f"{node.op_type} {node.name!r}", _declared_kinds(model, node)
    if not isinstance(name, str) or not name:
        raise InputError(f"{name!r} is not the name of an attribute of {who}.")
    old = node.attributes.get(name)
    if kinds is not None and name not in kinds and (value is not None or old is None):
        has = f"It takes {', '.join(sorted(kinds))}." if kinds else "It takes none."
        raise InputError(f"{who} has no attribute {name!r}.{suggestion(name, kinds)} {has}")
    kind = (kinds or {}).get(name, Kind.UNDEFINED)
    if {kind, old and old.type} & {Kind.GRAPH, Kind.GRAPHS}:
        raise InputError(f"{name} of {who} is a subgraph. Change its nodes, or use model.edit.")
    if value is None and old is None:
        return Changes([Change(name_of(node), False, f"Has no {name} to remove.", "unchanged")])
    if value is None:
        del node.attributes[name]
    else:
        new = _convert(who, name, value, kind, old)
        if old is not None and ir.to_proto(new) == ir.to_proto(old):
            return Changes([Change(name_of(node), False, f"{name} is {attribute_text(old)} already.", "unchanged")])
        node.attributes[name] = new
    was, now = attribute_text(old), attribute_text(node.attributes.get(name))
    figures = {"attribute": name, "old": was, "new": now}
    change = Change(name_of(node), True, f"{name} was {was}, and is {now}.", "attribute", figures)
    return Changes([change, *correct_declarations(model, [node], known)])


def _declared_kinds(model: ir.Model, node: ir.Node) -> Mapping[str, Kind] | None:
    """`None` for an operator without a schema, which takes any attribute."""
    if (function := model.functions.get(node.op_identifier())) is not None:
        uses = (a for graph in nested_graphs(function.graph) for inner in graph for a in inner.attributes.values())
        referred = {a.ref_attr_name: a.type for a in uses if a.is_ref()}
        return {name: referred.get(name) or a.type for name, a in function.attributes.items()}
    holders = (f for f in model.functions.values() if node.graph in list(nested_graphs(f.graph)))
    found = node_signature(node, next(holders, model).opset_imports, signature)
    return None if found is None else found.attributes


def _convert(who: str, name: str, value: Any, kind: Kind, old: ir.Attr | None) -> ir.Attr:
    """Without a declared kind, the old value's serves if it can, and else the first that does."""
    guesses = [Kind.TENSOR] if isinstance(value, np.ndarray) and value.ndim else list(_WORDS)
    for attempt in [kind] if kind else [*([old.type] if old else []), *guesses]:
        try:
            with np.errstate(over="raise"):
                plain = _plain(name, value, attempt, old, is_guess=not kind and (old is None or old.type != attempt))
            return ir.Attr(name, attempt, plain, doc_string=old.doc_string if old else None)
        except (TypeError, ValueError, ArithmeticError, LookupError):
            continue
    wanted = _WORDS.get(kind, f"a {kind.name}, which only model.edit sets" if kind else "a value of a clear type")
    raise InputError(f"{name} of {who} cannot be {reprlib.repr(value)}. It takes {wanted}.")


def _plain(name: str, value: Any, kind: Kind, old: ir.Attr | None, *, is_guess: bool) -> Any:
    if kind is Kind.TENSOR:
        return _tensor(value, None if old is None else getattr(old.value, "dtype", None), is_guess=is_guess)
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if kind is Kind.INT and name in _DTYPES and isinstance(value, str | type | np.dtype):
        value = data_type(TensorType(value))
    if kind in _SCALARS:
        return _SCALARS[kind](value)
    if not isinstance(value, list | tuple | range) or (is_guess and not value):
        raise TypeError
    return [_SCALARS[_ITEMS[kind]](item) for item in value]


def _integer(value: Any) -> int:
    return int(np.int64(operator.index(value)))


def _float(value: Any) -> float:
    """Rounded as in a file, so that the model equals its saved form."""
    return float(np.float32(value + 0.0))


def _string(value: Any) -> str:
    return (value if isinstance(value, bytes) else str.encode(value)).decode()


def _tensor(value: Any, old: ir.DataType | None, *, is_guess: bool) -> ir.TensorProtocol:
    """An array keeps its dtype. Plain numbers take that of the old tensor, unless they would lose their fractions."""
    array = np.array(value)
    if array.dtype.kind in "US" and not is_guess:
        return ir.StringTensor([_string(item).encode() for item in array.flat], shape=ir.Shape(array.shape))
    if array.dtype.kind in "OUS" or (is_guess and not isinstance(value, np.ndarray)):
        raise TypeError
    if not hasattr(value, "dtype"):
        if old is not None and (old.is_floating_point() or (old.is_integer() and array.dtype.kind == "i")):
            array = np.array(value, old.numpy())
        elif array.dtype == np.float64:
            array = array.astype(np.float32)
    return ir.Tensor(read_only(array))


_DTYPES = (*TYPE_ATTRIBUTES, "stash_type", "softmax_precision", "precision")
_SCALARS: dict[Kind, Callable[[Any], Any]] = {Kind.INT: _integer, Kind.FLOAT: _float, Kind.STRING: _string}
_ITEMS = {Kind.INTS: Kind.INT, Kind.FLOATS: Kind.FLOAT, Kind.STRINGS: Kind.STRING}
_WORDS = {
    Kind.INT: "a whole number",
    Kind.FLOAT: "a number that fits float32",
    Kind.STRING: "a text",
    Kind.INTS: "a list of whole numbers",
    Kind.FLOATS: "a list of numbers",
    Kind.STRINGS: "a list of texts",
    Kind.TENSOR: "an array",
}
