"""Follow the constants that do not fit a type, such as a mask's value or an epsilon, to the tensors that hold them."""

from collections.abc import Container, Iterable, Iterator, Mapping
from typing import NamedTuple

import onnx_ir as ir

from onnxlab.graph.walk import all_graphs, all_nodes, constant_of, defined_values, is_op, name_of
from onnxlab.transforms.cast.constants import VALUE_ATTRIBUTES, can_be_out_of_range, out_of_range
from onnxlab.transforms.cast.groups import Group

_ALL = range(2**31)
_MOVES = (
    "Cast CastLike Identity Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile Slice Split Gather GatherElements "
    "GatherND Compress Trilu Dropout ReduceMin ReduceMax MaxPool GlobalMaxPool TopK DepthToSpace SpaceToDepth "
    "ReverseSequence SplitToSequence SequenceAt SequenceErase ConcatFromSequence Optional OptionalGetElement"
)
_PASSED_ON: Mapping[str, Container[int]] = {
    **dict.fromkeys(_MOVES.split(), (0,)),
    **dict.fromkeys(("Concat", "Min", "Max", "Clip", "SequenceConstruct", "Neg", "Abs"), _ALL),
    **dict.fromkeys(("Pad", "Scatter", "ScatterElements", "ScatterND"), (0, 2)),
    **dict.fromkeys(("SequenceInsert", "TensorScatter"), (0, 1)),
    "Where": (1, 2),
    "OneHot": (2,),
}
"""For each operator, the inputs whose values can appear in its output."""
_MASKING = ("Mul", "Add", "Sum", "Sub")
"""These pass on a mask's value, which is multiplied by 1 or dwarfs what it is added to."""
_SMALLEST_POSITIVE_MASK = 1e9
_NUMBERS = (ir.AttributeType.TENSOR, ir.AttributeType.FLOAT, ir.AttributeType.FLOATS)


class Extreme(NamedTuple):
    constant: str
    value: float


class Extremes:
    """For each tensor, the constants in it that would become inf or 0 in `dtype`."""

    def __init__(self, model: ir.Model, groups: Iterable[Group], dtype: ir.DataType) -> None:
        self._model, self._dtype = model, dtype
        self._tied: dict[ir.Value, list[ir.Value]] = {}
        for group in (group for group in groups if group.is_tie):
            for use in group.reads:
                self._tied.setdefault(use.value, []).extend(group.writes)
        self._held: dict[ir.Value, set[Extreme]] = {}
        self._sources: dict[ir.Value, set[ir.Value]] = {}
        pending = list(self._constants())
        while pending:
            value, extreme = pending.pop()
            if extreme not in (held := self._held.setdefault(value, set())):
                held.add(extreme)
                for result, passed in self._results(value, extreme):
                    self._sources.setdefault(result, set()).add(value)
                    pending.append((result, passed))

    def of(self, value: ir.Value) -> list[Extreme]:
        return sorted(self._held.get(value, ()))

    def carriers(self, values: Iterable[ir.Value]) -> set[ir.Value]:
        """`values`, and the tensors through which such constants came to them."""
        found, pending = set(), list(values)
        while pending:
            if (value := pending.pop()) not in found:
                found.add(value)
                pending += self._sources.get(value, ())
        return found

    def _constants(self) -> Iterator[tuple[ir.Value, Extreme]]:
        for value in (value for graph in all_graphs(self._model) for value in defined_values(graph)):
            if (tensor := constant_of(value)) is not None:
                tensors = [tensor] if can_be_out_of_range(tensor.dtype, self._dtype) and self._can_travel(value) else []
            elif (node := value.producer()) is not None and node.domain == "" and node.op_type in VALUE_ATTRIBUTES:
                given = (a for name, a in node.attributes.items() if name in VALUE_ATTRIBUTES[node.op_type])
                tensors = [tensor for attribute in given for tensor in self._tensors(attribute)]
            else:
                continue
            for number in (number for tensor in tensors for number in out_of_range(tensor, self._dtype)):
                if not _is_idle_bound(value.producer(), None, number):
                    yield value, Extreme(name_of(value), number)

    def _can_travel(self, constant: ir.Value) -> bool:
        """The weights of layers cannot, so they need not be read."""
        return constant.is_graph_output() or any(
            not is_op(node, "MatMul", "Gemm", "Conv", "ConvTranspose") for node in constant.consumers()
        )

    def _tensors(self, attribute: ir.Attr, seen: tuple[str | None, ...] = ()) -> Iterator[ir.TensorProtocol]:
        """For a reference, whatever a call or a default gives under that name."""
        if not attribute.is_ref():
            if attribute.value is not None and attribute.type in _NUMBERS:
                yield attribute.value if attribute.type is ir.AttributeType.TENSOR else ir.tensor(attribute.value)
        elif (name := attribute.ref_attr_name) not in seen:
            functions = self._model.functions
            calls = [node for node in all_nodes(self._model) if node.op_identifier() in functions]
            for attributes in (*(call.attributes for call in calls), *(f.attributes for f in functions.values())):
                if name in attributes:
                    yield from self._tensors(attributes[str(name)], (*seen, name))

    def _results(self, value: ir.Value, extreme: Extreme) -> Iterator[tuple[ir.Value, Extreme]]:
        number, negated = extreme.value, extreme._replace(value=-extreme.value)
        yield from ((tied, extreme) for tied in self._tied.get(value, ()))
        for node, position in value.uses():
            if node.domain or (constant_of(value) is not None and _is_idle_bound(node, position, number)):
                continue
            if node.op_type in _MASKING and (number < -1 or number >= _SMALLEST_POSITIVE_MASK):
                is_subtracted = node.op_type == "Sub" and position == 1
                passed = [negated] if is_subtracted else [extreme, negated] if _may_flip(node, number) else [extreme]
            elif position in _PASSED_ON.get(node.op_type, ()):
                passed = [negated if node.op_type == "Neg" or (node.op_type == "Abs" and number < 0) else extreme]
            else:
                continue
            outputs = node.outputs if node.op_type == "Split" else node.outputs[:1]
            yield from ((output, each) for output in outputs for each in passed)


def _may_flip(node: ir.Node, number: float) -> bool:
    """A mask is also written as `(keep - 1) * 1e9`."""
    return node.op_type == "Mul" and number > 0


def _is_idle_bound(node: ir.Node | None, position: int | None, number: float) -> bool:
    """Exporters write the ends of float32 for a bound that is not there, and no result takes that value."""
    if node is None or abs(number) < 1 or not is_op(node, "Clip", "Min", "Max"):
        return False
    if node.op_type == "Clip":
        return position is None or position == (1 if number < 0 else 2)
    return (node.op_type == "Max") == (number < 0)
