"""The value of a small tensor that is computed from constants alone."""

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.graph.walk import RANDOM_OPS, bodies, constant_of, is_op, name_of
from onnxlab.graph.weights import Array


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
