"""The value of a small tensor that is computed from constants alone."""

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.formats.arrays import Array
from onnxlab.graph.walk import RANDOM_OPS, bodies, constant_of, is_op, name_of

_SIZE_LOGIC = ("ConstantOfShape", "Equal", "Where")
_SIZE_TYPES = (ir.DataType.INT64, ir.DataType.BOOL)
_LONGEST_SHAPE = 16


def fold(value: ir.Value, opset: int, *, with_defaults: bool = True) -> Array | None:
    """The contents of `value`, or `None` if they depend on an input.

    `with_defaults` takes an initializer that is an input as well for a constant.
    """
    from onnx.reference import ReferenceEvaluator

    constants: dict[str, ir.TensorProtocol] = {}
    nodes: dict[ir.Node, None] = {}

    def collect(value: ir.Value) -> bool:
        if (tensor := constant_of(value)) is not None:
            constants[name_of(value)] = tensor
            return with_defaults or not value.is_graph_input()
        node = value.producer()
        if node is None or node.domain or is_op(node, *RANDOM_OPS) or any(bodies(node)):
            return False
        if node not in nodes:
            if any(a.is_ref() for a in node.attributes.values()) or not all(map(collect, filter(None, node.inputs))):
                return False
            nodes[node] = None
        return True

    try:
        if not collect(value):
            return None
        arrays = {name: tensor.numpy() for name, tensor in constants.items()}
        if not nodes:
            return arrays[name_of(value)]
        graph = onnx.GraphProto(node=map(ir.serde.serialize_node, nodes), output=[onnx.ValueInfoProto(name=value.name)])
        return np.asarray(ReferenceEvaluator(graph, opsets={"": opset}).run([name_of(value)], arrays)[0])  # type: ignore[index]
    except (RuntimeError, ValueError, TypeError):  # Too deep, invalid, or beyond the evaluator: in any case not known.
        return None


def fold_size_logic(node: ir.Node) -> Array | None:
    """The result of a node that reads facts, for the operators by which PyTorch's `expand` spells its -1."""
    tensors = [fact and fact.const_value for fact in node.inputs] if is_op(node, *_SIZE_LOGIC) else [None]
    arrays = [t.numpy() for t in tensors if t and t.dtype in _SIZE_TYPES and len(t.shape) <= 1]
    if not arrays or len(arrays) < len(tensors):
        return None
    if node.op_type != "ConstantOfShape":
        return np.asarray(np.equal(*arrays) if node.op_type == "Equal" else np.where(*arrays))
    fill = node.attributes.get_tensor("value")
    is_short = arrays[0].shape == (1,) and 0 <= arrays[0][0] <= _LONGEST_SHAPE
    return np.full(arrays[0], fill.numpy()) if fill and fill.dtype in _SIZE_TYPES and is_short else None
