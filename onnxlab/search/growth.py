"""The nodes that compute with what grows with an input's length: positions, counts, and sums over an open axis.

No sample shows how large those get. float16 has no odd number above 2,048 and none at all above 65,504, and an angle
that is a position times a rate needs every digit. So they stay float32, up to the node that makes them small again.
"""

from collections.abc import Container, Iterator
from typing import TypeVar

import onnx_ir as ir

from onnxlab.graph.walk import all_nodes, bodies, constant_of, fed_inputs, is_op, name_of
from onnxlab.infer.dtypes import ValueTypes
from onnxlab.infer.ties import control_ties
from onnxlab.infer.type_text import FLOATS, element
from onnxlab.reports.findings import Finding
from onnxlab.runtime.session import Values
from onnxlab.search.derived import POSITION
from onnxlab.search.flow import Flow
from onnxlab.search.open_axes import MEANS, PRODUCTS, SUMS, OpenAxes
from onnxlab.search.schemes.base import RANGE_REASONS

_Reason = TypeVar("_Reason")

_MOVES = (
    *("Cast", "CastLike", "Identity", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Slice", "Split"),
    *("Expand", "Tile", "Gather", "GatherElements", "GatherND", "Resize", "Upsample", "Pad", "Trilu", "Compress"),
)
_OF_FIRST = (*_MOVES, *SUMS, "ReduceMean", "ReduceMax", "ReduceMin", "CumSum", "Div", "Pow", "Clip")
_OF_ANY = ("Add", "Sub", "Mul", "Sum", "Neg", "Abs", "Min", "Max", "Relu", "Sqrt", "Floor", "Ceil", "Round", "Where")
_WAVES = ("Sin", "Cos", "Tan")
_INDICES = (ir.DataType.INT32, ir.DataType.INT64)


class Growth:
    def __init__(self, model: ir.Model, types: ValueTypes, flow: Flow, axes: OpenAxes, sample: Values) -> None:
        self._model, self._types, self._flow, self._axes, self._sample = model, types, flow, axes, sample

    def nodes(self, format_: str, *, with_sums: bool) -> dict[str, Finding]:
        """Each with the reason. A sum needs only range, which bfloat16 has."""
        found: dict[str, Finding] = {}
        pending = [(v, Finding("grows_with_input", tensor=v.name, format=format_)) for v in self._counting_inputs()]
        sums: list[tuple[ir.Value, Finding]] = []
        for node in all_nodes(self._model):
            name, figures = name_of(node), {"op": node.op_type, "format": format_}
            pending += [(value, Finding("grows_as_count", name, **figures)) for value in self._counts(node)]
            if with_sums and self._axes.names and self._axes.is_summed_by(node):
                found[name] = Finding("open_sum", format=format_)
                sums += [] if is_op(node, *MEANS) else [(node.outputs[0], Finding("grows_as_sum", name, **figures))]
            if self._axes.names and is_op(node, "GridSample", "RoiAlign") and self._axes.is_open(node.inputs[0], [-1]):
                places = self._flow.before(node.inputs[1:2], lambda n: _passes_on(n, 0, ()) or is_op(n, "AffineGrid"))
                found |= dict.fromkeys(map(name_of, (node, *places)), Finding("coordinates", name, **figures))
        # A sum over a count is a mean, which does not grow. Only a first pass tells which divisors do.
        divisors = self._spread(pending + sums, {})
        counts = self._spread(pending, divisors)
        for value, reason in (self._spread(sums, divisors) | counts).items():
            if element(self._types.get(value)) in FLOATS:
                readers = (node for node in value.consumers() if not is_op(node, "Shape", "Size"))
                names = map(name_of, filter(None, (value.producer(), *readers)))
                found |= {name: reason for name in names if name not in found or value in counts}
        # An error in what an angle is multiplied by, or added up from, grows with it.
        for wave in (node for node in all_nodes(self._model) if is_op(node, *_WAVES) and node.inputs[0] in counts):
            reason = Finding("growing_angle", name_of(wave), op=wave.op_type)
            before = map(name_of, self._flow.before(wave.inputs))
            found |= {name: reason for name in before if name not in found or found[name].kind in RANGE_REASONS}
        return found

    def _spread(
        self, sources: list[tuple[ir.Value, _Reason]], divisors: Container[ir.Value]
    ) -> dict[ir.Value, _Reason]:
        growing: dict[ir.Value, _Reason] = {}
        pending = sources[::-1]
        while pending:
            value, reason = pending.pop()
            if value not in growing:
                growing[value] = reason
                pending += [(other, reason) for other in self._flow.later.get(value, ())]
                readers = (node for node, position in value.uses() if _passes_on(node, position, divisors))
                pending += [(result, reason) for node in readers for result in node.outputs]
        return growing

    def _counting_inputs(self) -> Iterator[ir.Value]:
        """Integers other than masks, and floats that are called a position or become an angle, as a timestep does."""
        for value in fed_inputs(self._model.graph):
            if not isinstance(value.type, ir.TensorType) or "mask" in name_of(value).lower():
                continue
            array, is_named = self._sample[name_of(value)], POSITION.search(name_of(value))
            if value.dtype in _INDICES:
                yield from [value] if is_named or array.ndim <= 1 or array.max(initial=0) > 1 else ()
            elif array.squeeze().ndim <= 1 and (is_named or (array.size <= 4 and self._becomes_angle(value))):
                yield value

    def _becomes_angle(self, value: ir.Value) -> bool:
        reached = self._spread([(value, None)], ())
        return any(is_op(node, *_WAVES) for each in reached if each is not value for node in each.consumers())

    def _counts(self, node: ir.Node) -> list[ir.Value]:
        if is_op(node, "Loop"):
            is_fixed = bool(node.inputs) and node.inputs[0] is not None and constant_of(node.inputs[0]) is not None
            return [*(body.inputs[0] for _, body in bodies(node)), *(() if is_fixed else _totals(node))]
        if not self._axes.names:
            return []
        if is_op(node, "Scan"):
            return list(_totals(node))
        if is_op(node, "CumSum"):
            return list(node.outputs) if self._axes.is_open(node.inputs[0], self._axes.numbers(node.inputs[1])) else []
        if is_op(node, "Range"):
            return list(node.outputs) if self._axes.is_open(node.outputs[0]) else []
        if is_op(node, "Shape"):
            return self._lengths(node)
        is_count = is_op(node, "Size", "NonZero", "ArgMax", "ArgMin") and self._axes.is_open(node.inputs[0])
        return list(node.outputs) if is_count else []

    def _lengths(self, shape: ir.Node) -> list[ir.Value]:
        """The lengths of open axes, which its readers pick from a shape."""
        if (dims := self._axes.shape(shape.inputs[0])) is None:
            return list(shape.outputs)
        dims, found = dims[shape.attributes.get_int("start") : shape.attributes.get_int("end")], list[ir.Value]()
        for reader, position in shape.outputs[0].uses():
            numbers, picked = [self._axes.numbers(value) for value in reader.inputs[1:3]], dims
            if is_op(reader, "Gather") and position == 0 and numbers[0] is not None:
                picked = tuple(dims[index] for index in numbers[0] if -len(dims) <= index < len(dims))
            elif is_op(reader, "Slice") and position == 0 and len(numbers) == 2 and numbers[0] and numbers[1]:
                picked = dims[numbers[0][0] : numbers[1][0]]
            if _passes_on(reader, position, ()) and not all(isinstance(dim, int) for dim in picked):
                found += reader.outputs
        return found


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
    if is_op(node, *PRODUCTS):  # An outer product of positions and rates, and not a layer.
        weights = (constant_of(value) for value in node.inputs if value is not None)
        return all(weight is None or sum(n > 1 for n in weight.shape.numpy()) <= 1 for weight in weights)
    if is_op(node, "ScatterND", "ScatterElements"):
        return position != 1
    return is_op(node, "Concat", "Range", *_OF_ANY) or (position == 0 and is_op(node, *_OF_FIRST))
