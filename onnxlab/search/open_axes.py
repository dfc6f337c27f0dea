"""Which axes of a model's tensors have no fixed length, and which nodes sum along one."""

import re
from collections.abc import Callable, Iterator, Mapping

import onnx_ir as ir

from onnxlab.accuracy.calibration import Peak
from onnxlab.graph.elements import plain_shape
from onnxlab.graph.walk import constant_of, is_op, name_of
from onnxlab.infer.facts import Fact
from onnxlab.runtime.generate import open_dimensions

SUMS = ("ReduceSum", "ReduceSumSquare", "ReduceL1", "ReduceL2")
MEANS = ("ReduceMean", "ReduceLogSum", "ReduceLogSumExp")
PRODUCTS = ("MatMul", "Einsum", "Gemm")


class OpenAxes:
    def __init__(self, model: ir.Model, facts: Callable[[], Mapping[str, Fact]], peaks: Mapping[str, Peak]) -> None:
        """`facts` gives the inferred shapes, and is called only if they are needed."""
        self._facts, self._peaks = facts, peaks
        self.names = open_dimensions(model)
        """Those of the model's inputs."""

    def shape(self, value: ir.Value | None) -> tuple[int | str | None, ...] | None:
        fact = None if value is None else self._facts().get(name_of(value))
        return None if fact is None else plain_shape(fact.shape)

    def numbers(self, value: ir.Value | None) -> list[int] | None:
        fact = None if value is None else self._facts().get(name_of(value))
        return None if fact is None or fact.const_value is None else fact.const_value.numpy().ravel().tolist()

    def is_open(self, value: ir.Value | None, axes: list[int] | None = None) -> bool:
        """Among `axes`, or else among all. What is not known counts as open."""
        if (dims := self.shape(value)) is None or any(not -len(dims) <= axis < len(dims) for axis in axes or ()):
            return True
        return not all(isinstance(dims[axis], int) for axis in axes or range(len(dims)))

    def is_summed_by(self, node: ir.Node) -> bool:
        if is_op(node, *SUMS, *MEANS):
            axes = node.attributes.get("axes")
            given = self.numbers(node.inputs[1]) if len(node.inputs) > 1 else None
            return self.is_open(node.inputs[0], given if axes is None or axes.is_ref() else list(axes.value))
        factors = [value for value in node.inputs[: 2 if is_op(node, "Gemm") else None] if value is not None]
        if not is_op(node, *PRODUCTS) or len(factors) > 2 or any(constant_of(value) is not None for value in factors):
            return False
        *sizes, result = (self._peaks.get(name_of(v), Peak(0, 0, False)).size for v in (*factors, node.outputs[0]))
        # Attention has weights of at most 1, and stays within its values. A Gram matrix exceeds each of its terms.
        exceeds = result > 1.01 * max(sizes[0], 1) * max(sizes[-1], 1) if len(sizes) > 1 else True
        for value, axis in _contracted(node):
            dims = self.shape(value)
            words = re.findall(r"\w+", str(dims[axis])) if dims is not None and -len(dims) <= axis < len(dims) else []
            is_input_axis = not set(words).isdisjoint(self.names)
            if self.is_open(value, [axis]) and (exceeds or (is_input_axis and min(sizes) > 1.01)):
                return True
        return False


def _contracted(product: ir.Node) -> Iterator[tuple[ir.Value | None, int]]:
    """A factor with each of its axes that the product sums over."""
    if not is_op(product, "Einsum"):
        yield product.inputs[0], 0 if product.attributes.get_int("transA") else -1
        return
    terms, arrow, result = product.attributes.get_string("equation", "").replace(" ", "").partition("->")
    for value, term in zip(product.inputs, terms.split(","), strict=False):
        head, _, tail = term.partition("...")
        for axis, letter in (*enumerate(head), *enumerate(tail, -len(tail))):
            if letter not in result if arrow else terms.count(letter) > 1:
                yield value, axis
