"""Operators that choose the type of their output through an attribute."""

from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from onnxlab.graph.walk import constant_of, is_op
from onnxlab.infer.schemas import Signature

Convert = Callable[[ir.TensorProtocol], ir.TensorProtocol]


def chosen_variable(node: ir.Node, signature: Signature) -> str | None:
    """The type variable that an attribute of `node` decides. BitCast's `to` is none: it says how to read the bits."""
    if not (signature.type_attribute or is_op(node, "Constant", "ConstantOfShape")) or is_op(node, "BitCast"):
        return None
    variable = signature.outputs[0].variable
    return None if any(parameter.variable == variable for parameter in signature.inputs) else variable


def choose_output_type(node: ir.Node, signature: Signature, dtype: ir.DataType, convert: Convert) -> None:
    """Make the attribute of `node` say `dtype`, also where a default stood in for it."""
    if signature.type_attribute:
        node.attributes[signature.type_attribute] = ir.AttrInt64(signature.type_attribute, int(dtype))
        return
    default = ir.Tensor(np.zeros(1, np.float32))
    value = constant_of(node.outputs[0]) if is_op(node, "Constant") else node.attributes.get_tensor("value", default)
    assert value is not None
    node.attributes.clear()  # A Constant may have held value_float or value_floats.
    node.attributes["value"] = ir.AttrTensor("value", convert(value))
