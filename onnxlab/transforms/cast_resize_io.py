"""Run every Resize in float32."""

from typing import TYPE_CHECKING, Any

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError, TransformError
from onnxlab.graph.names import Namer
from onnxlab.graph.proto import from_proto
from onnxlab.graph.surgeon import export_proto
from onnxlab.graph.walk import all_nodes, is_op, name_of
from onnxlab.infer.dtypes import infer_types
from onnxlab.infer.type_text import FLOATS, element
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.cast import cast
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.resizes import RESIZE_OPS

if TYPE_CHECKING:
    import onnx_graphsurgeon as gs

_FLOAT_INPUTS = 3  # X, roi and scales. The fourth input, sizes, is int64.


def cast_resize_io(model: ir.Model) -> Changes:
    """Cast the float inputs of each Resize to float32, and its output back."""
    names = [name_of(node) for node in all_nodes(model) if is_op(node, *RESIZE_OPS)]
    changes = cast(model, ir.DataType.FLOAT, names, (), keep_io=True) if names else Changes()
    recorded = {change.node for change in changes}
    rest = (Change(name, False, "Needs no cast to float32.", "unchanged") for name in names if name not in recorded)
    return Changes([*changes, *rest])


def cast_resize_io_in_place(graph: "gs.Graph") -> "gs.Graph":
    """Run every Resize of a GraphSurgeon graph in float32, editing the graph in place, and return it.

    X, roi and scales become float32, sizes stays int64, and the output is cast back. The graph needs neither
    inputs, outputs nor shapes. Raises `TransformError`, before any change, if the type of an X cannot be known.
    """
    import onnx_graphsurgeon as gs

    if not isinstance(graph, gs.Graph):
        raise InputError(
            f"Expected a GraphSurgeon graph, and got a {type(graph).__name__}. A Model has a method of this name."
        )
    graphs = [graph, *graph.subgraphs(recursive=True)]
    resizes = [
        (g, node) for g in graphs for node in g.nodes if node.op in RESIZE_OPS and node.domain in (None, "", "ai.onnx")
    ]
    dtypes = _float_dtypes(graph, [node for _, node in resizes])
    fresh = Namer(thing.name for g in graphs for node in g.nodes for thing in (node, *node.inputs, *node.outputs))

    def add_cast(owner: "gs.Graph", position: int, source: Any, result: Any, dtype: ir.DataType) -> None:
        name = fresh(f"{source.name}_Cast")
        owner.nodes.insert(position, gs.Node("Cast", name, {"to": int(dtype)}, [source], [result]))

    widened: dict[tuple[int, int], Any] = {}
    for owner, node in resizes:
        narrow = dtypes.get(id(node.inputs[0]))
        for index, tensor in enumerate(list(node.inputs)[:_FLOAT_INPUTS]):
            if id(tensor) not in dtypes:
                continue
            if (key := (id(owner), id(tensor))) not in widened:
                widened[key] = gs.Variable(fresh(f"{tensor.name}_float32"), np.float32, tensor.shape)
                add_cast(owner, _position(owner, node), tensor, widened[key], ir.DataType.FLOAT)
            node.inputs[index] = widened[key]
        if narrow is not None:
            result = node.outputs[0]
            node.outputs[0] = gs.Variable(fresh(f"{result.name}_float32"), np.float32, result.shape)
            add_cast(owner, _position(owner, node) + 1, node.outputs[0], result, narrow)
    return graph


def _position(graph: "gs.Graph", node: "gs.Node") -> int:
    return next(index for index, other in enumerate(graph.nodes) if other is node)  # Equality compares contents.


def _float_dtypes(graph: "gs.Graph", resizes: list["gs.Node"]) -> dict[int, ir.DataType]:
    """The inputs of `resizes` that are floats other than float32, by their `id`."""
    inputs = [(node, t) for node in resizes for t in list(node.inputs)[:_FLOAT_INPUTS] if not t.is_empty()]
    inferred = {}
    if any(tensor.dtype is None for _, tensor in inputs):
        types = infer_types(from_proto(export_proto(graph)), signature)
        inferred = {name_of(value): element(type_) for value, type_ in types.items()}
    dtypes = {}
    for node, tensor in inputs:
        dtype = inferred.get(tensor.name) if tensor.dtype is None else _data_type(tensor.dtype)
        if dtype is None:
            raise TransformError(f"Resize {node.name!r} reads {tensor.name!r}, whose type is unknown. Set its dtype.")
        if dtype in FLOATS - {ir.DataType.FLOAT}:
            dtypes[id(tensor)] = dtype
    return dtypes


def _data_type(dtype: Any) -> ir.DataType:
    """GraphSurgeon holds either a NumPy type or ONNX's number for one."""
    return ir.DataType(dtype) if isinstance(dtype, int) else ir.DataType.from_numpy(np.dtype(dtype))
