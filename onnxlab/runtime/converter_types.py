"""The wrong types that other float16 converters leave behind.

A faithful run carries every 16-bit tensor in float32, so it gets through clashes at which any device would stop.
That lets such a model be compared, and must not pass without a word.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import onnx_ir as ir

from onnxlab.formats import HALF_TYPES
from onnxlab.graph.elements import dtype_name
from onnxlab.graph.walk import nested_graphs
from onnxlab.infer.dtypes import ValueTypes, infer_types
from onnxlab.infer.output_type import choose_output_type, chosen_variable
from onnxlab.infer.schemas import node_signature, parameter_at
from onnxlab.infer.type_text import element, from_ir, to_ir
from onnxlab.runtime.signatures import signature as find_signature


def settle_types(model: ir.Model, types: ValueTypes) -> tuple[ValueTypes, tuple[str, ...]]:
    """Make `model`, whose functions are inlined, agree with itself in place. Gives its types, and any note."""
    nodes = [node for graph in nested_graphs(model.graph) for node in graph]
    flaw = next((flaw for node in nodes for flaw in _flaws(node, model, types)), None)
    if flaw is None:
        return types, ()
    for node in nodes:
        # Converters relabel the result of a Cast or a ConstantOfShape, and forget the attribute that decides it.
        signature = node_signature(node, model.opset_imports, find_signature)
        meant = _misdeclared(node.outputs[0], types) if node.outputs else None
        if signature and meant in HALF_TYPES and chosen_variable(node, signature):
            choose_output_type(node, signature, meant, partial(_narrowed, dtype=meant))
    types = infer_types(model, find_signature)
    for value in (value for node in nodes for value in node.outputs if _misdeclared(value, types)):
        value.type = to_ir(types[value])
    return types, (f"The model's types are invalid, so no device would load it: {flaw}. It ran here all the same.",)


def _narrowed(tensor: ir.TensorProtocol, dtype: ir.DataType) -> ir.TensorProtocol:
    with np.errstate(over="ignore"):
        return ir.Tensor(tensor.numpy().astype(dtype.numpy()))


def _misdeclared(value: ir.Value, types: ValueTypes) -> ir.DataType | None:
    """The declared dtype, if it is not the real one, and either has 16 bits."""
    declared, real = element(from_ir(value.type)), element(types.get(value))
    return declared if real and declared is not real and (declared in HALF_TYPES or real in HALF_TYPES) else None


def _flaws(node: ir.Node, model: ir.Model, types: ValueTypes) -> Iterator[str]:
    signature, title = node_signature(node, model.opset_imports, find_signature), f"{node.op_type} {node.name!r}"
    bound: dict[str, str] = {}
    for index, value in enumerate(node.inputs):
        if signature is None or value is None or not (type_ := types.get(value)):
            continue
        parameter = parameter_at(signature.inputs, index)
        other = bound.setdefault(parameter.variable, type_) if parameter.homogeneous else type_
        if element(other) is not element(type_) and HALF_TYPES & {element(other), element(type_)}:
            yield f"{title} mixes {dtype_name(element(other))} and {dtype_name(element(type_))}"
        elif element(type_) in HALF_TYPES and type_ not in signature.allowed(parameter.variable):
            yield f"{title} takes no {dtype_name(element(type_))} as {parameter.name!r} at this opset"
    for value in node.outputs:
        if declared := _misdeclared(value, types):
            yield f"{title} gives {dtype_name(element(types[value]))}, which is declared as {dtype_name(declared)}"
