"""Faults planted in a sound model: scale up before a node and down after it, which changes nothing in float32."""

import numpy as np
import onnx
from onnx.helper import make_node

import onnxlab as ol

_SCALED_INPUTS = {"MatMul": 1, "Mul": 1, "Div": 1, "ReduceMean": 1, "Add": 2, "Sub": 2}


def places(model):
    """The nodes on the data's way whose result grows in proportion to their inputs."""
    vertices = model.to_networkx().nodes
    nodes = (n for n in model.nodes if n.op in _SCALED_INPUTS and vertices[n.name]["role"] == "data")
    return [node.name for node in nodes if vertices[node.name]["dtype"] == "float32" and node.name.count("/") > 1]


def plant(model, name, kind, inputs):
    """The model with an `overflow` or an `underflow` in float16, and the nodes of that place."""
    proto = model.to_proto()
    index, node = next((i, node) for i, node in enumerate(proto.graph.node) if node.name == name)
    size = np.abs(model.run(inputs, outputs=node.output[0])[node.output[0]])
    typical = np.median(size[size < 1e30]) + 1e-6  # A mask is no measure.
    # Two steps by a power of two: each factor fits float16, and float32 loses nothing.
    step = np.float32(2 ** np.round(np.log2((4e5 if kind == "overflow" else 1e-8) / typical) / 2))
    step = np.clip(step, 2**-15, 2**15)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(step), f"{kind}/step"))

    def twice(op, source, target):
        return [
            make_node(op, [a, f"{kind}/step"], [b], b)
            for a, b in ((source, f"{target}/half"), (f"{target}/half", target))
        ]

    before = []
    for slot in range(_SCALED_INPUTS[node.op_type]):
        before += twice("Mul", node.input[slot], f"{kind}/{slot}")
        node.input[slot] = f"{kind}/{slot}"
    after = twice("Div", f"{kind}/result", node.output[0])
    node.output[0] = f"{kind}/result"
    for position, added in [*((index + 1, n) for n in after[::-1]), *((index, n) for n in before[::-1])]:
        proto.graph.node.insert(position, added)
    return ol.load(proto), {name, *(added.name for added in before)}
