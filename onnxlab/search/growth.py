"""The nodes that compute with what grows with an input's length: positions, counts, and sums over an open axis.

No sample shows how large those get. float16 has no odd number above 2,048 and none at all above 65,504, and an angle
that is a position times a rate needs every digit. So they stay float32, up to the node that makes them small again.
"""

from collections.abc import Callable, Container, Iterator, Mapping

import onnx_ir as ir

from onnxlab.accuracy.calibration import Peak
from onnxlab.graph.elements import plain_shape
from onnxlab.graph.walk import all_nodes, bodies, constant_of, fed_inputs, is_op, name_of
from onnxlab.infer.dtypes import ValueTypes
from onnxlab.infer.facts import Fact
from onnxlab.infer.ties import Use, control_ties
from onnxlab.infer.type_text import FLOATS, element
from onnxlab.reports.findings import Finding
from onnxlab.runtime.generate import open_dimensions
from onnxlab.runtime.session import Values
from onnxlab.search.derived import POSITION

_MOVES = (
    *("Cast", "CastLike", "Identity", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Slice", "Split"),
    *("Expand", "Tile", "Gather", "GatherElements", "GatherND", "Resize", "Upsample", "Pad", "Trilu", "Compress"),
)
_SUMS = ("ReduceSum", "ReduceSumSquare", "ReduceL1", "ReduceL2")
_MEANS = ("ReduceMean", "ReduceLogSum", "ReduceLogSumExp")
_OF_FIRST = (*_MOVES, *_SUMS, "ReduceMean", "ReduceMax", "ReduceMin", "CumSum", "Div", "Pow", "Clip")
_OF_ANY = ("Add", "Sub", "Mul", "Sum", "Neg", "Abs", "Min", "Max", "Relu", "Sqrt", "Floor", "Ceil", "Round", "Where")
_PRODUCTS = ("MatMul", "Einsum", "Gemm")
_INDICES = (ir.DataType.INT32, ir.DataType.INT64)


class Growth:
    def __init__(
        self,
        model: ir.Model,
        types: ValueTypes,
        facts: Callable[[], Mapping[str, Fact]],
        peaks: Mapping[str, Peak],
        sample: Values,
    ) -> None:
        """`facts` gives the inferred shapes, and is called only if they are needed."""
        self._model, self._facts, self._peaks, self._sample = model, facts, peaks, sample
        self._types = types
        self._ties: dict[ir.Value, list[ir.Value]] = {}
        for use, values in _crossings(model):
            self._ties.setdefault(use.value, []).extend(values)
        self._is_open = bool(open_dimensions(model))

    def nodes(self, format_: str, *, with_sums: bool) -> dict[str, Finding]:
        """Each with the reason. A sum needs only range, which bfloat16 has."""
        found: dict[str, Finding] = {}
        pending = [(v, Finding("grows_with_input", tensor=v.name, format=format_)) for v in self._counting_inputs()]
        for node in all_nodes(self._model):
            name, is_sum = name_of(node), with_sums and self._is_open and self._sums_open_axis(node)
            reason = Finding("grows_as_sum" if is_sum else "grows_as_count", name, op=node.op_type, format=format_)
            if is_sum:
                found[name] = reason
            grown = node.outputs if is_sum and not is_op(node, *_MEANS) else self._counts(node)
            pending += [(value, reason) for value in grown]
        # A sum over a count is a mean, which does not grow. Only a first pass tells which divisors do.
        growing = self._spread(pending, self._spread(pending, {}))
        for value, reason in growing.items():
            if element(self._types.get(value)) in FLOATS:
                readers = (node for node in value.consumers() if not is_op(node, "Shape", "Size"))
                for node in filter(None, (value.producer(), *readers)):
                    found.setdefault(name_of(node), reason)
        return found

    def _spread(
        self, sources: list[tuple[ir.Value, Finding]], divisors: Container[ir.Value]
    ) -> dict[ir.Value, Finding]:
        growing: dict[ir.Value, Finding] = {}
        pending = sources[::-1]
        while pending:
            value, reason = pending.pop()
            if value not in growing:
                growing[value] = reason
                pending += [(other, reason) for other in self._ties.get(value, ())]
                readers = (node for node, position in value.uses() if _passes_on(node, position, divisors))
                pending += [(result, reason) for node in readers for result in node.outputs]
        return growing

    def _counting_inputs(self) -> Iterator[ir.Value]:
        """Integers other than masks and flags. Tokens are among them, and only ever look something up."""
        for value in fed_inputs(self._model.graph):
            if not isinstance(value.type, ir.TensorType):
                continue
            array = self._sample[name_of(value)]
            is_index = value.dtype in _INDICES and (array.max(initial=0) > 1 or not array.ndim)
            if (is_index or POSITION.search(name_of(value))) and (value.dtype in _INDICES or array.squeeze().ndim <= 1):
                yield value

    def _counts(self, node: ir.Node) -> list[ir.Value]:
        if is_op(node, "Loop"):
            is_fixed = bool(node.inputs) and node.inputs[0] is not None and constant_of(node.inputs[0]) is not None
            return [*(body.inputs[0] for _, body in bodies(node)), *(() if is_fixed else _totals(node))]
        if not self._is_open:
            return []
        if is_op(node, "Scan"):
            return list(_totals(node))
        if is_op(node, "CumSum"):
            return list(node.outputs) if self._has_open_axis(node.inputs[0], self._numbers(node.inputs[1])) else []
        if is_op(node, "Range"):
            return list(node.outputs) if self._has_open_axis(node.outputs[0]) else []
        if is_op(node, "Shape"):
            return self._lengths(node)
        is_count = is_op(node, "Size", "NonZero", "ArgMax", "ArgMin") and self._has_open_axis(node.inputs[0])
        return list(node.outputs) if is_count else []

    def _lengths(self, shape: ir.Node) -> list[ir.Value]:
        """The lengths of open axes, which its readers pick from a shape."""
        if (dims := self._shape(shape.inputs[0])) is None:
            return list(shape.outputs)
        dims, found = dims[shape.attributes.get_int("start") : shape.attributes.get_int("end")], list[ir.Value]()
        for reader, position in shape.outputs[0].uses():
            numbers, picked = [self._numbers(value) for value in reader.inputs[1:3]], dims
            if is_op(reader, "Gather") and position == 0 and numbers[0] is not None:
                picked = tuple(dims[index] for index in numbers[0] if -len(dims) <= index < len(dims))
            elif is_op(reader, "Slice") and position == 0 and len(numbers) == 2 and numbers[0] and numbers[1]:
                picked = dims[numbers[0][0] : numbers[1][0]]
            if _passes_on(reader, position, ()) and not all(isinstance(dim, int) for dim in picked):
                found += reader.outputs
        return found

    def _sums_open_axis(self, node: ir.Node) -> bool:
        if is_op(node, *_SUMS, *_MEANS):
            axes = node.attributes.get("axes")
            given = self._numbers(node.inputs[1]) if len(node.inputs) > 1 else None
            return self._has_open_axis(node.inputs[0], given if axes is None or axes.is_ref() else list(axes.value))
        if not is_op(node, "MatMul") or any(value is None or constant_of(value) for value in node.inputs):
            return False
        # Attention is a weighted mean, and stays within its values. A Gram matrix exceeds every one of its terms.
        a, b, result = (self._peaks.get(name_of(v), Peak(0, 0, False)).size for v in (*node.inputs, *node.outputs) if v)
        return result > 1.01 * max(a, 1) * max(b, 1) and self._has_open_axis(node.inputs[0], [-1])

    def _shape(self, value: ir.Value | None) -> tuple[int | str | None, ...] | None:
        fact = None if value is None else self._facts().get(name_of(value))
        return None if fact is None else plain_shape(fact.shape)

    def _numbers(self, value: ir.Value | None) -> list[int] | None:
        fact = None if value is None else self._facts().get(name_of(value))
        return None if fact is None or fact.const_value is None else fact.const_value.numpy().ravel().tolist()

    def _has_open_axis(self, value: ir.Value | None, axes: list[int] | None = None) -> bool:
        """Among `axes`, or else among all. What is not known counts as open."""
        if (dims := self._shape(value)) is None or any(not -len(dims) <= axis < len(dims) for axis in axes or ()):
            return True
        return not all(isinstance(dims[axis], int) for axis in axes or range(len(dims)))


def _totals(loop: ir.Node) -> Iterator[ir.Value]:
    """What a Loop or a Scan carries and adds to in each turn."""
    for reads, writes in control_ties(loop) or ():
        steps = (use.value.producer() for use in reads if use.owner is not loop)
        if any(step is not None and is_op(step, "Add", "Sub") and writes[0] in step.inputs for step in steps if writes):
            yield writes[0]


def _passes_on(node: ir.Node, position: int, divisors: Container[ir.Value]) -> bool:
    """Whether the result of `node` grows with that input."""
    if is_op(node, "Div") and node.inputs[1] in divisors:
        return False
    if is_op(node, *_PRODUCTS):  # An outer product of positions and rates, and not a layer.
        weights = (constant_of(value) for value in node.inputs if value is not None)
        return all(weight is None or sum(n > 1 for n in weight.shape.numpy()) <= 1 for weight in weights)
    if is_op(node, "ScatterND", "ScatterElements"):
        return position != 1
    return is_op(node, "Concat", "Range", *_OF_ANY) or (position == 0 and is_op(node, *_OF_FIRST))


def _crossings(model: ir.Model) -> Iterator[tuple[Use, list[ir.Value]]]:
    """Where a value goes into a subgraph or a function, or comes out of one; and what it is called there."""
    for node in all_nodes(model):
        yield from ((use, tie.writes) for tie in control_ties(node) or () for use in tie.reads)
        if (function := model.functions.get(node.op_identifier())) is not None:
            pairs = zip(node.inputs, function.inputs, strict=False)
            yield from ((Use(node, i), [inner]) for i, (outer, inner) in enumerate(pairs) if outer is not None)
            yield from ((Use(function.graph, i), [value]) for i, value in enumerate(node.outputs))
