"""The tensors that an output is put together from. Measured as a whole, a detector's boxes hide its dead scores.

Each part gets a number, which goes through copies of the nodes that join and rearrange the parts. So a run of the
reference also gives a label for each value of the output.
"""

from collections.abc import Collection

import numpy as np
import onnx_ir as ir

from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.errors import RunError
from onnxlab.formats.arrays import Array
from onnxlab.graph.copy import working_copy
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder
from onnxlab.graph.walk import is_op, name_of

_JOINS = ("Concat", "ScatterND")
_MOVES = (
    *("Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Identity", "Cast", "Slice", "Split", "Expand"),
    *("Tile", "Gather", "GatherElements", "GatherND", "Compress", "DepthToSpace", "SpaceToDepth", "ReverseSequence"),
)


def with_labels(model: ir.Model, outputs: Collection[str]) -> tuple[ir.Model, dict[str, str]]:
    """The model with further outputs; and for each of `outputs` that has parts, the name of its labels."""
    if not any(is_op(node, *_JOINS) for node in _assembly(model, outputs)):
        return model, {}
    model = working_copy(model, RunError)
    fresh, labels, n_parts = Namer.of(model), dict[ir.Value, ir.Value](), 0
    for node in _assembly(model, outputs):
        build, data, inputs = Builder(node, fresh, "/labels/"), _data(node), list(node.inputs)
        if not is_op(node, *_JOINS) and data[0] not in labels:
            continue
        for position, value in data.items():
            if value not in labels:
                wide, n_parts = build.op("Cast", value, to=ir.DataType.FLOAT), n_parts + 1
                zeros = build.op("Cast", build.op("Greater", wide, wide), to=ir.DataType.FLOAT)  # Also for a NaN.
                inputs[position] = build.op("Add", zeros, build.constant(n_parts, np.float32))
            else:
                inputs[position] = labels[value]
        op, attributes = ("Identity", []) if is_op(node, "Cast") else (node.op_type, list(node.attributes.values()))
        made = [ir.Value(name=fresh(f"{name_of(value)}/labels")) for value in node.outputs]
        node.prepend(ir.Node("", op, inputs, attributes, outputs=made, name=fresh(f"{name_of(node)}/labels")))
        labels |= dict(zip(node.outputs, made, strict=True))
    names, dtype = {}, ir.DataType.UINT8 if n_parts < 256 else ir.DataType.INT32
    for value in [value for value in dict.fromkeys(model.graph.outputs) if value in labels and value.name in outputs]:
        last = value.producer()
        assert last is not None
        result = Builder(last, fresh, "/labels/").op("Cast", labels[value], to=dtype)
        result.type, names[name_of(value)] = ir.TensorType(dtype), name_of(result)
        model.graph.outputs.append(result)
    return model, names


def worst_part(expected: Array, found: Array, labels: Array) -> float:
    """The largest relative error among the values with one label."""
    order, counts = np.argsort(labels, None, kind="stable"), np.bincount(labels.ravel())
    parts = (np.split(array.ravel()[order], np.cumsum(counts[counts > 0])[:-1]) for array in (expected, found))
    return max(map(relative_error, *parts))


def _data(node: ir.Node) -> dict[int, ir.Value]:
    """By position, the inputs whose values the node passes on."""
    if is_op(node, "ScatterND") and node.attributes.get_string("reduction", "none") == "none":
        positions = [0, 2]
    else:
        positions = list(range(len(node.inputs) if is_op(node, "Concat") else int(is_op(node, *_MOVES))))
    return {
        position: value for position, value in enumerate(node.inputs) if position in positions and value is not None
    }


def _assembly(model: ir.Model, outputs: Collection[str]) -> list[ir.Node]:
    """The nodes that only join and rearrange values on their way to `outputs`, in the graph's order."""
    pending = [v for v in model.graph.outputs if v.name in outputs and isinstance(v.type, ir.TensorType)]
    pending, found = [value for value in pending if value.dtype is not ir.DataType.STRING], set()
    while pending:
        if (node := pending.pop().producer()) is not None and node not in found and (data := _data(node)):
            found.add(node)
            pending += data.values()
    return [node for node in model.graph if node in found]
