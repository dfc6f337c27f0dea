"""The types that a function gives for one call."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnx_ir as ir

from onnxlab.errors import InferenceError, InputError, LoadError, suggestion
from onnxlab.graph.formats import parse_text
from onnxlab.graph.order import cycles, is_undefined
from onnxlab.graph.proto import from_proto
from onnxlab.graph.walk import nested_graphs
from onnxlab.infer import facts
from onnxlab.infer.analysis import Analysis
from onnxlab.infer.problems import problem_at
from onnxlab.infer.rules import REGISTERED
from onnxlab.infer.schemas import Signatures
from onnxlab.infer.tensor_type import TensorType, as_type


def infer_call(
    source: str | onnx.FunctionProto,
    input_types: Sequence[TensorType | str | None],
    attributes: Mapping[str, Any],
    signatures: Signatures,
) -> list[TensorType]:
    function = _function(source)
    if not isinstance(input_types, list | tuple):
        raise InputError("`input_types` must be a list, such as ['float32[N,3]'].")
    if len(input_types) > len(function.inputs):
        raise InferenceError(
            f"Function {function.name!r} takes {len(function.inputs)} inputs, and got {len(input_types)}."
        )
    pairs = zip(function.inputs, input_types, strict=False)
    inputs = [None if type_ is None else facts.of_type(value.name, as_type(type_)) for value, type_ in pairs]
    analysis = Analysis({function.identifier(): function}, REGISTERED, signatures)
    results = analysis.function(function, inputs, _attributes(function, attributes))
    for node, cause in analysis.problems.items():
        raise InferenceError(f"In function {function.name!r}, {problem_at(node, cause.text)}")
    for value, fact in zip(function.outputs, results, strict=True):
        if facts.kind_of(fact):
            raise InferenceError(f"Output {value.name!r} is {facts.text_of(fact)}, which a TensorType cannot express.")
    return [facts.type_of(fact) for fact in results]


def _function(source: str | onnx.FunctionProto) -> ir.Function:
    proto = parse_text(source, "The text", onnx.parser.parse_function) if isinstance(source, str) else source
    if not isinstance(proto, onnx.FunctionProto):
        raise LoadError(f"Cannot take a {type(source).__name__} for a function. Pass a FunctionProto, or ONNX text.")
    (function,) = from_proto(onnx.ModelProto(ir_version=onnx.IR_VERSION, functions=[proto])).functions.values()
    for graph in nested_graphs(function.graph):
        read = [*graph.outputs, *(value for node in graph for value in node.inputs if value is not None)]
        for value in filter(is_undefined, read):
            raise InferenceError(f"Function {function.name!r} uses {value.name!r}, which nothing produces.")
        for cycle in cycles(graph):
            raise InferenceError(f"In function {function.name!r}, {cycle[0].name!r} lies on a cycle.")
    return function


def _attributes(function: ir.Function, given: Mapping[str, Any]) -> dict[str, ir.Attr]:
    """Each takes the type of the places that refer to it, so that 1 serves for a float."""
    uses = (a for graph in nested_graphs(function.graph) for node in graph for a in node.attributes.values())
    types = {attribute.ref_attr_name: attribute.type for attribute in uses if attribute.is_ref()}
    known, converted = [*function.attributes, *map(str, types)], {}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"Function {function.name!r} has no attribute {name!r}.{suggestion(str(name), known)}")
        try:
            if types.get(name) is ir.AttributeType.INT:
                value = operator.index(value)
            converted[name] = ir.convenience.convert_attribute(name, _plain(value), types.get(name) or None)
            ir.serde.serialize_attribute(converted[name])
        except (TypeError, ValueError, ir.serde.SerdeError) as error:
            raise InputError(f"Attribute {name!r} of function {function.name!r} cannot be {value!r}.") from error
    return converted


def _plain(value: Any) -> Any:
    return ir.tensor(value) if hasattr(value, "__array__") and value.ndim else value
