"""Clamp a constant that reaches a narrowing Cast inside another tensor, where it cannot be converted beforehand."""

from collections.abc import Iterable, Iterator, Mapping

import ml_dtypes
import onnx_ir as ir

from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder, remove_unread
from onnxlab.graph.walk import all_nodes, is_op, name_of
from onnxlab.infer.schemas import opset_of
from onnxlab.transforms.cast.constants import clamp_record
from onnxlab.transforms.cast.extremes import Extremes
from onnxlab.transforms.cast.groups import Group
from onnxlab.transforms.changes import Change

_MARK = "_clamp_guard_"


def remove_clamps(model: ir.Model) -> list[ir.Node]:
    """Returns the Casts that had one, since they may need it again."""
    casts = [node for node in all_nodes(model) if is_op(node, "Cast", "CastLike") and _clamp_before(node)]
    for cast in casts:
        first = cast
        while (node := _clamp_before(first)) is not None:
            first = node
        clamped = cast.inputs[0]
        cast.replace_input_with(0, first.inputs[0])
        remove_unread([clamped])
    return casts


def _clamp_before(node: ir.Node) -> ir.Node | None:
    source = node.inputs[0].producer() if node.inputs and node.inputs[0] is not None else None
    return source if source is not None and _MARK + source.op_type in name_of(source) else None


def add_clamps(
    model: ir.Model, casts: Iterable[ir.Node], groups: list[Group], dtypes: Mapping[ir.Value, ir.DataType], fresh: Namer
) -> Iterator[Change]:
    """`dtypes` has the type of each float tensor."""
    extremes: dict[ir.DataType, Extremes] = {}
    for cast in dict.fromkeys(casts):
        source, dtype = cast.inputs[0], dtypes.get(cast.outputs[0])
        if source is None or dtype is None or dtype in (dtypes.get(source), ir.DataType.DOUBLE):
            continue
        if dtype not in extremes:
            extremes[dtype] = Extremes(model, groups, dtype)
        if found := extremes[dtype].of(source):
            clamp = _Clamp(cast, dtypes.get(source), opset_of(model.opset_imports), fresh)
            cast.replace_input_with(0, clamp.around(source, [extreme.value for extreme in found], dtype))
            for constant, value in dict(found).items():
                yield clamp_record(cast, constant, value, dtype)


class _Clamp:
    """Makes the nodes before one Cast. The first input of each leads back to the tensor that is clamped."""

    def __init__(self, cast: ir.Node, dtype: ir.DataType | None, opset: int, fresh: Namer) -> None:
        self._op, self._opset = Builder(cast, fresh, _MARK).op, opset
        self._dtype = ir.DataType.DOUBLE if dtype is ir.DataType.DOUBLE else ir.DataType.FLOAT
        self._needs_cast = dtype is not self._dtype

    def around(self, value: ir.Value, numbers: list[float], dtype: ir.DataType) -> ir.Value:
        limits = ml_dtypes.finfo(dtype.numpy())
        if self._needs_cast:
            value = self._op("Cast", value, to=int(self._dtype))
        if min(numbers) < -1:
            value = self._bound("Max", value, -float(limits.max))
        if max(numbers) > 1:
            value = self._bound("Min", value, float(limits.max))
        if min(map(abs, numbers)) < 1:
            size = self._bound("Max", self._op("Abs", value), float(limits.smallest_subnormal))
            value = self._op("Mul", size, self._sign(value))
        return value

    def _bound(self, op: str, value: ir.Value, bound: float) -> ir.Value:
        if self._opset < 8:  # Min and Max did not broadcast.
            return self._op("Clip", value, **{"min" if op == "Max" else "max": bound})
        return self._op(op, value, self._constant(bound))

    def _sign(self, value: ir.Value) -> ir.Value:
        if self._opset >= 9:
            return self._op("Sign", value)
        zero = self._constant(0.0)
        sides = (self._op("Cast", self._op(op, value, zero), to=int(self._dtype)) for op in ("Greater", "Less"))
        return self._op("Sub", *sides)

    def _constant(self, number: float) -> ir.Value:
        return self._op("Constant", value=ir.tensor(number, self._dtype))
