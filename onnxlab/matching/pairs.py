"""Pair the tensors of a reference with those of a candidate."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import onnx_ir as ir

from onnxlab.formats import HALF_TYPES, QuantizedFormat
from onnxlab.graph.walk import name_of, read_values
from onnxlab.infer.type_text import element
from onnxlab.matching.quantized_tensors import format_of, has_plain_integers, quantized_form
from onnxlab.matching.tensors import Tensors, computed, match_tensors
from onnxlab.runtime.partition import needs
from onnxlab.runtime.program import Program
from onnxlab.transforms.dequantize import forms


@dataclass(frozen=True, eq=False)
class TensorPair:
    """A tensor of the reference, and the candidate's tensor that stands for it."""

    tensor: str
    """Its name in the reference."""
    counterpart: str
    """Its name in the candidate."""
    node: str
    op: str
    dtype: ir.DataType
    """Its type in the candidate, or float32 if it is quantized there."""
    format: QuantizedFormat | None
    """Its format in the candidate, if it is quantized there."""
    holds_integers: bool
    """Whether the candidate's tensor is the quantized one, and not the result of its DequantizeLinear."""
    sources: tuple[str, ...]
    """The nearest paired tensors that the candidate computes it from, by their names in the reference."""
    basis: tuple[str, ...]
    """The same for the reference."""
    nodes: tuple[ir.Node, ...]
    """The candidate's nodes between the sources and it, in their order."""
    origin: tuple[ir.Node, ...]
    """The reference's nodes between the basis and it."""
    narrow: bool
    """Whether any of the candidate's nodes reads or writes 16 bits."""
    quantized: bool
    """Whether any of them rounds to integers, or computes with such."""

    def encode(self, value: Any) -> Any:
        """A value of the reference as the candidate holds it."""
        if self.format is None or not self.format.applies_to(value.shape):
            return value
        return self.format.quantize(value) if self.holds_integers else self.format.round(value)

    def decode(self, value: Any) -> Any:
        return self.format.dequantize(value) if self.format is not None and self.holds_integers else value


@dataclass(frozen=True)
class Matching:
    """All pairs of two models."""

    pairs: dict[str, TensorPair]
    """By the reference's name, in the candidate's order."""
    total: int
    """How many tensors the reference computes in its main graph."""
    by_structure: int


def match(
    reference: ir.Model, candidate: ir.Model, expected: Program, found: Program, shown: ir.Model | None = None
) -> Matching:
    """`shown` is the model whose nodes the user knows, if the candidate is its optimized form."""
    ours, theirs = computed(reference, expected), computed(candidate, found)
    counterparts, shaped = match_tensors(reference, candidate, ours, theirs, found)
    formats = _move_to_quantized(counterparts, ours, theirs, expected)
    names, known = (
        {counterpart: name for name, counterpart in counterparts.items()},
        {node.name for node in (shown or candidate).graph},
    )
    order = {node: index for model in (reference, candidate) for index, node in enumerate(model.graph)}
    pairs = {}
    for counterpart in sorted(names, key=found.producer.__getitem__):
        name = names[counterpart]
        nodes, origin = _between(theirs[counterpart], names, order), _between(ours[name], counterparts, order)
        layer = next(filter(forms.is_quantized, reversed(nodes)), None)
        own = next((node for node in reversed(nodes) if node.op_type == origin[-1].op_type), None)
        node = layer or own or nodes[-1]
        if shown is not None and node.name not in known:
            node = origin[-1]
        touched = (element(found.types.get(name_of(v))) for n in nodes for v in (*read_values(n), *n.outputs))
        dtype = ir.DataType.FLOAT if name in formats else element(found.types[counterpart])
        assert dtype is not None
        pairs[name] = TensorPair(
            name,
            counterpart,
            name_of(node),
            node.op_type,
            dtype,
            formats.get(name),
            dtype is not element(found.types[counterpart]),
            tuple(
                names[source] for source in needs(found, found.steps([counterpart], names), names) if source in names
            ),
            tuple(
                source
                for source in needs(expected, expected.steps([name], counterparts), counterparts)
                if source in counterparts
            ),
            nodes,
            origin,
            not HALF_TYPES.isdisjoint(touched),
            any(map(_quantizes, nodes)) and not any(map(_quantizes, origin)),
        )
    return Matching(pairs, len(ours), len(shaped))


def _quantizes(node: ir.Node) -> bool:
    return forms.is_quantize(node) or forms.is_dequantize(node) or forms.is_dynamic(node) or forms.is_quantized(node)


def _move_to_quantized(
    counterparts: dict[str, str], ours: Tensors, theirs: Tensors, expected: Program
) -> dict[str, QuantizedFormat]:
    """Where only the candidate quantizes a float tensor, it is paired with the quantized one."""
    formats, taken = {}, {*counterparts.values(), *ours}
    for name in [name for name in counterparts if element(expected.types[name]) is ir.DataType.FLOAT]:
        own = counterpart = theirs[counterparts[name]]
        stored = quantized_form(counterpart)
        if stored is not None and stored.name in theirs and stored.name not in taken:
            counterpart = stored
        if (found := format_of(counterpart)) is None or found.scale.dtype != "float32":
            continue
        if not has_plain_integers(counterpart):
            readers = counterpart.consumers()
            counterpart = (
                readers[0].outputs[0] if len(readers) == 1 and forms.is_dequantize(readers[0]) else counterpart
            )
            if not forms.is_dequantize(counterpart.producer()) or counterpart.name not in theirs:
                continue
            if counterpart is not own and counterpart.name in taken:
                continue
        del counterparts[name]
        name = _after_dropped_activation(ours[name], counterparts)
        counterparts[name], formats[name] = name_of(counterpart), found
        taken.add(counterparts[name])
    return formats


def _after_dropped_activation(value: ir.Value, counterparts: Container[str]) -> str:
    """A quantizer drops a Relu if the range starts at 0, and may name the result after the Relu's input."""
    readers = () if value.is_graph_output() else value.consumers()
    is_dropped = (
        len(readers) == 1 and forms.is_droppable(readers[0]) and name_of(readers[0].outputs[0]) not in counterparts
    )
    return name_of(readers[0].outputs[0] if is_dropped else value)


def _between(value: ir.Value, paired: Container[str], order: dict[ir.Node, int]) -> tuple[ir.Node, ...]:
    pending, nodes = [value], set()
    while pending:
        if (node := pending.pop().producer()) is not None and node not in nodes:
            nodes.add(node)
            pending += [source for source in read_values(node) if name_of(source) not in paired]
    return tuple(sorted(nodes, key=order.__getitem__))
