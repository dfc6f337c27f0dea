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
    total, count = reduction.sum(reduction.data), reduction.count
    if not reduction.is_trailing:
        # cuDNN divides before it stores, which leaves a count of 1.
        early = w("Pow", count, w.cast(w("Greater", w("Min", *reduction.disorder), 0.0)))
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
        self.is_trailing = bool(listed) and sorted(listed) == list(range(-len(listed), 0))
        """As in every norm. That a single row goes to the other kernel is ignored, which keeps such models quick."""

    def apply(self, op: str, value: ir.Value, **attributes: int) -> ir.Value:
        return self._w.reduce(op, value, self._axes, **self._attributes | attributes)

    @cached_property
    def _excess(self) -> tuple[ir.Value, ir.Value]:
        """How far each size exceeds 1, before and after the reduction."""
        w, reduced = self._w, self.apply("ReduceSum", self.data, keepdims=1)
        # The added axis is for a scalar.
        before, after = (w("Concat", w("Shape", value), [1], axis=0) for value in (self.data, reduced))
        return w("Relu", w("Sub", w.cast(before), 1.0)), w("Relu", w("Sub", w.cast(after), 1.0))

    @cached_property
    def count(self) -> ir.Value:
        """The values that go into each result."""
        w = self._w
        return w("ReduceProd", w("Add", w("Sub", *self._excess), 1.0), keepdims=0)

    @cached_property
    def disorder(self) -> tuple[ir.Value, ir.Value]:
        """The first is 0 if no other axis comes before a reduced one, and the second if none comes after one."""
        w, earlier = self._w, np.triu(np.ones((_MOST_AXES, _MOST_AXES)), 1)
        reduced, others = (
            w("Gather", w("Concat", sizes, np.zeros(_MOST_AXES), axis=0), list(range(_MOST_AXES)))
            for sizes in (w("Sub", *self._excess), self._excess[1])
        )
        return w("MatMul", w("MatMul", others, earlier), reduced), w("MatMul", w("MatMul", reduced, earlier), others)

    def sum(self, terms: ir.Value) -> ir.Value:
        w, total = self._w, self.apply("ReduceSum", terms)
        if self.is_trailing or w.opset < 9:
            return total
        size, rows = w.cast(w("Size", terms)), self.count
        is_rows = w("And", w("Less", self.disorder[0], 0.5), w("Greater", size, 0.0))
        return w.either(is_rows, lambda inner: _sum_of_rows(inner, terms, rows, total), total)


def _sum_of_rows(w: Writer, terms: ir.Value, rows: ir.Value, like: ir.Value) -> ir.Value:
    """Each block of threads sums some rows in float32, and adds that to the 16-bit result. Here they do so in order."""

    def share(amount: Operand, among: Operand, most: Operand) -> ir.Value:
        return w("Max", w("Min", w("Floor", w("Div", amount, among)), most), 1.0)

    def power_of_two(least: ir.Value) -> ir.Value:
        return w("Pow", 2.0, w("ReduceSum", w.cast(w("Less", 2.0 ** np.arange(10), least)), keepdims=0))

    columns = w.cast(w("Size", like))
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
