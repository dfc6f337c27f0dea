"""The value of a small tensor that is computed from constants alone."""

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.graph.walk import RANDOM_OPS, bodies, constant_of, is_op, name_of
from onnxlab.graph.weights import Array


def fold(value: ir.Value, opset: int) -> Array | None:
    """The contents of `value`, or `None` if they depend on an input."""
    from onnx.reference import ReferenceEvaluator

    if (tensor := constant_of(value)) is not None:
        return tensor.numpy()
    constants: dict[str, Array] = {}
    nodes: dict[ir.Node, None] = {}

    def collect(value: ir.Value) -> bool:
        if (tensor := constant_of(value)) is not None:
            constants[name_of(value)] = tensor.numpy()
            return True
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
        graph = onnx.GraphProto(node=map(ir.serde.serialize_node, nodes), output=[onnx.ValueInfoProto(name=value.name)])
        return np.asarray(ReferenceEvaluator(graph, opsets={"": opset}).run([name_of(value)], constants)[0])  # type: ignore[index]
    except (RuntimeError, ValueError, TypeError):  # Too deep, invalid, or beyond the evaluator: in any case not known.
        return None
