"""Sizes on which ONNX's inference and ONNX Runtime disagree, and which are therefore not known."""

from collections.abc import Mapping

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.graph.walk import is_op
from onnxlab.infer.facts import Fact
from onnxlab.infer.operators import by_onnx
from onnxlab.infer.schemas import opset_of


def open_disputed_axes(node: ir.Node, proto: onnx.NodeProto, opsets: Mapping[str, int], results: list[Fact]) -> None:
    """`node` reads facts."""
    other: Mapping[int, object] = {}
    if (
        is_op(node, "MaxPool", "AveragePool", "LpPool")
        and node.attributes.get_int("ceil_mode")
        and opset_of(opsets) < 22
    ):
        # The runtime drops a window that starts in the padding, as the standard does from opset 22 on.
        other = dict(enumerate(by_onnx(node, proto, {**opsets, "": 22})[0].shape or ()))
    elif is_op(node, "Resize", "Upsample"):
        other = _scaled_in_float32(node, opset_of(opsets))
    elif is_op(node, "Attention") and len(results) > 3 and (shape := results[3].shape) is not None:
        results[3].shape = ir.Shape([None if dim == 0 else dim for dim in shape])  # ONNX takes a dynamic length for 0.
    for fact in results if other else ():
        dims = [
            None if isinstance(d, int) and other.get(axis, d) != d else d for axis, d in enumerate(fact.shape or ())
        ]
        fact.shape = None if fact.shape is None else ir.Shape(dims)


def _scaled_in_float32(node: ir.Node, opset: int) -> dict[int, int]:
    """10 times 0.7 is 7 in the runtime's float32, and just below that in the inference's float64."""
    source, scales = ([*node.inputs, None, None][index] for index in (0, 2 if opset >= 11 else 1))
    if source is None or source.shape is None or scales is None or scales.const_value is None:
        return {}
    axes = [axis % len(source.shape) for axis in node.attributes.get_ints("axes") or range(len(source.shape))]
    pairs = ((axis, source.shape[axis], scale) for axis, scale in zip(axes, scales.const_value.numpy(), strict=False))
    return {axis: int(np.float32(n) * scale) for axis, n, scale in pairs if isinstance(n, int) and np.isfinite(scale)}
