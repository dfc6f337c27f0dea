"""The reductions that add, after `reduction_ops.cc` and `reduction_functions.cu`.

Leaving out the axes of size 1, the reduced axes may come first (the rows of a matrix) or last (its columns). Then the
provider runs a kernel of its own. Anything else goes to cuDNN, which computes in float32.
"""

from functools import cached_property

import numpy as np
import onnx_ir as ir

from onnxlab.graph.walk import constant_of
from onnxlab.runtime.half_kernels.writer import Operand, Writer

_MOST_AXES = 16
_WARP = 32.0
_MOST_THREADS = _MOST_BLOCKS = 512.0
_ROWS_PER_THREAD = 4.0


def reduce_sum(w: Writer, node: ir.Node) -> ir.Value:
    reduction = _Reduction(w, node)
    return reduction.sum(reduction.data)


def reduce_sum_square(w: Writer, node: ir.Node) -> ir.Value:
    reduction = _Reduction(w, node)
    return reduction.sum(w.stored(w("Mul", reduction.data, reduction.data)))


def reduce_log_sum(w: Writer, node: ir.Node) -> ir.Value:
    return w("Log", w.stored(reduce_sum(w, node)))


def reduce_mean(w: Writer, node: ir.Node) -> ir.Value:
    reduction = _Reduction(w, node)
    total = reduction.sum(reduction.data)
    count = _count(w, reduction.data, total)
    if (in_cudnn := reduction.goes_to_cudnn(total)) is not None:
        early = w("Pow", count, w.cast(in_cudnn))  # cuDNN divides before it stores, which leaves a count of 1.
        total, count = w("Div", total, early), w("Div", count, early)
    return w("Div", w.stored(total), w.stored(count))


def reduce_log_sum_exp(w: Writer, node: ir.Node) -> ir.Value:
    reduction = _Reduction(w, node)
    shifted = w.stored(w("Sub", reduction.data, reduction.apply("ReduceMax", reduction.data, keepdims=1)))
    total = w.stored(reduction.apply("ReduceSum", w.stored(w("Exp", shifted))))
    return w("Add", w.stored(w("Log", total)), reduction.apply("ReduceMax", reduction.data))


class _Reduction:
    """One node's axes, and what follows from the shape that its input has when it runs."""

    def __init__(self, w: Writer, node: ir.Node) -> None:
        assert node.inputs[0] is not None
        self._w, self.data = w, node.inputs[0]
        self._attributes = {name: a.as_int() for name, a in node.attributes.items() if name != "axes"}
        listed, fed = list(node.attributes.get_ints("axes", ())), node.inputs[1] if len(node.inputs) > 1 else None
        self._axes = fed or listed or None
        if fed is not None and (tensor := constant_of(fed)) is not None:
            listed = tensor.numpy().reshape(-1).tolist()
        self._known = sorted(listed)
        """The axes, if they are constant. They spare a norm most of the nodes here, which take time to load."""

    def apply(self, op: str, value: ir.Value, **attributes: int) -> ir.Value:
        return self._w.reduce(op, value, self._axes, **self._attributes | attributes)

    def sum(self, terms: ir.Value) -> ir.Value:
        w, total = self._w, self.apply("ReduceSum", terms)
        # A norm's axes come first only in a tensor of a single row, which is taken as one column.
        if self._are_last() or min(self._known, default=0) > 1 or w.opset < 9:
            return total
        is_rows = w("And", w("Less", self._disorder[0], 0.5), w.cast(w("Size", terms), ir.DataType.BOOL))
        return w.either(is_rows, lambda inner: _sum_of_rows(inner, terms, total), total)

    def goes_to_cudnn(self, result: ir.Value) -> ir.Value | None:
        """`None` if it never does."""
        w, axes = self._w, self._known
        if self._are_last():
            return None
        if axes and axes[0] > 0 and axes == list(range(axes[0], axes[-1] + 1)):
            outer = w("ReduceProd", w("Gather", w("Shape", self.data), list(range(axes[0]))), keepdims=0)
            outer, size = w.cast(outer), w.cast(w("Size", result))
            return w("And", w("Greater", outer, 1.0), w("Greater", size, outer))
        return w("Greater", w("Min", *self._disorder), 0.0)

    def _are_last(self) -> bool:
        return bool(self._known) and self._known == list(range(-len(self._known), 0))

    @cached_property
    def _disorder(self) -> tuple[ir.Value, ir.Value]:
        """The first is 0 if no other axis comes before a reduced one, and the second if none comes after one."""
        w, earlier = self._w, np.triu(np.ones((_MOST_AXES, _MOST_AXES)), 1)

        def excess(value: ir.Value) -> ir.Value:
            """How far each size is above 1, for a fixed number of axes."""
            sizes = w("Gather", w("Concat", w("Shape", value), [1] * _MOST_AXES, axis=0), list(range(_MOST_AXES)))
            return w("Relu", w("Sub", w.cast(sizes), 1.0))

        others = excess(self.apply("ReduceSum", self.data, keepdims=1))
        reduced = w("Sub", excess(self.data), others)
        return w("MatMul", w("MatMul", others, earlier), reduced), w("MatMul", w("MatMul", reduced, earlier), others)


def _count(w: Writer, terms: ir.Value, result: ir.Value) -> ir.Value:
    """The terms of each result, and 1 for none."""
    sizes = (w.cast(w("Size", value), ir.DataType.DOUBLE) for value in (terms, result))
    return w("Max", w.cast(w("Div", *sizes)), 1.0)


def _sum_of_rows(w: Writer, terms: ir.Value, like: ir.Value) -> ir.Value:
    """Each block of threads sums some rows in float32, and adds that to the 16-bit result. Here they do so in order."""

    def share(amount: Operand, among: Operand, most: Operand) -> ir.Value:
        return w("Max", w("Min", w("Floor", w("Div", amount, among)), most), 1.0)

    def power_of_two(least: ir.Value) -> ir.Value:
        return w("Pow", 2.0, w("ReduceSum", w.cast(w("Less", 2.0 ** np.arange(10), least)), keepdims=0))

    rows, columns = _count(w, terms, like), w.cast(w("Size", like))
    width = power_of_two(w("Min", columns, _WARP))
    height = power_of_two(share(rows, _ROWS_PER_THREAD, w("Div", _MOST_THREADS, width)))
    most = w("Floor", w("Div", _MOST_BLOCKS, share(columns, width, _MOST_BLOCKS)))
    blocks = share(rows, w("Mul", height, _ROWS_PER_THREAD), most)
    # In integers, since float32 cannot count the values of a large tensor.
    turn = w("ReduceProd", w.shape(blocks, height, columns))
    excess = w("Sub", w("Size", terms), w("Mul", w("Div", w("Size", terms), turn), turn))
    padded = w("Concat", w("Reshape", terms, [-1]), w("ConstantOfShape", w("Sub", turn, excess)), axis=0)
    parts = w.reduce("ReduceSum", w("Reshape", padded, w.shape([-1], blocks, height, columns)), [0, 2], keepdims=0)
    return w("Reshape", w.running_sum(w.stored(parts))[0], w("Shape", like))
