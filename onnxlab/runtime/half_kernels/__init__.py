"""The arithmetic of those 16-bit kernels of ONNX Runtime's CUDA provider that lose more than one rounding.

Each is spelled out in float32 nodes, with a rounding wherever the kernel stores a 16-bit value.
"""

import math
from collections.abc import Callable

import onnx_ir as ir

from onnxlab.graph.names import Namer
from onnxlab.runtime.half_kernels import reductions, sums
from onnxlab.runtime.half_kernels.writer import Writer

_KERNELS: dict[str, Callable[[Writer, ir.Node], ir.Value | None]] = {
    "ReduceSum": reductions.reduce_sum,
    "ReduceMean": reductions.reduce_mean,
    "ReduceSumSquare": reductions.reduce_sum_square,
    "ReduceLogSum": reductions.reduce_log_sum,
    "ReduceLogSumExp": reductions.reduce_log_sum_exp,
    "CumSum": sums.cumulative_sum,
    "Sum": sums.variadic_sum,
    "Einsum": sums.einsum,
}
OPS = tuple(_KERNELS)
"""The operators that hold 16-bit values which no tensor of the graph shows."""


def spell_out(node: ir.Node, dtype: ir.DataType, opset: int, fresh: Namer) -> None:
    """Put the arithmetic of the kernel for `dtype` before `node`, which then only passes the result on, unrounded."""
    if node.domain or node.op_type not in _KERNELS or not node.inputs or node.inputs[0] is None or opset < 7:
        return
    writer = Writer(node, dtype, opset, fresh)
    if (result := _KERNELS[node.op_type](writer, node)) is not None:
        node.prepend(writer.nodes)
        node.op_type = "Identity"
        node.attributes.clear()
        node.resize_inputs(1)
        node.replace_input_with(0, result)


def hidden_peaks(op: str, count: float, peak: float) -> dict[str, float]:
    """How large the `"sum"` and the `"count"` get that a reduction's kernel may store in 16 bits.

    `count` is the size of the node's input over that of its result, and `peak` the result's largest magnitude. For the
    logarithms, it is an upper bound. It is empty for an operator whose result shows all that can overflow.
    """
    if op == "ReduceMean":
        return {"count": count, "sum": count * peak}
    if op == "ReduceLogSum":
        return {"sum": math.exp(min(peak, 700))}
    return {"sum": count} if op == "ReduceLogSumExp" else {}
