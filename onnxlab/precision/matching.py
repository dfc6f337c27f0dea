"""Pair the tensors of a reference with those of a candidate."""

from dataclasses import dataclass

import onnx_ir as ir

from onnxlab.graph.walk import is_op, name_of
from onnxlab.infer.type_text import FLOATS, element, is_tensor
from onnxlab.runtime.program import Program
from onnxlab.runtime.slices import needs

_QUANTIZING = (
    "QuantizeLinear",
    "DequantizeLinear",
    "DynamicQuantizeLinear",
    "MatMulInteger",
    "ConvInteger",
    "MatMulNBits",
)


@dataclass(frozen=True)
class Pair:
    tensor: str
    """Its name in the reference."""
    twin: str
    """Its name in the candidate."""
    node: str
    op: str
    dtype: ir.DataType
    """Its type in the candidate."""
    sources: tuple[str, ...]
    """The nearest paired tensors that the candidate computes it from, by their names in the reference."""
    basis: tuple[str, ...]
    """The nearest paired tensors that the reference computes it from."""
    quantized: bool
    """Whether a quantizing operator lies between its sources and it."""


def match(reference: ir.Model, candidate: ir.Model, expected: Program, found: Program) -> list[Pair]:
    """The node outputs of the main graphs that have one name, in the candidate's order."""
    ours, theirs = (_computed(model, program) for model, program in ((reference, expected), (candidate, found)))
    names = {node.name for node in candidate.graph}
    twins = {}
    for name in (name for name in theirs if name in ours):
        twins[_before_widening(theirs[name], ours, found)] = name

    pairs, paired = [], set(twins.values())
    for twin in sorted(twins, key=found.producer.__getitem__):
        own, other = ours[twins[twin]].producer(), theirs[twin].producer()
        dtype, steps = element(found.types.get(twin)), found.steps([twin], twins)
        assert own is not None and other is not None and dtype is not None
        node = own if own.name in names else other
        sources = tuple(twins[name] for name in needs(found, steps, twins) if name in twins)
        quantized = any(
            found.nodes[i].op_type in _QUANTIZING or found.nodes[i].op_type.startswith("QLinear") for i in steps
        )
        basis = tuple(name for name in needs(expected, expected.steps([twins[twin]], paired), paired) if name in paired)
        pairs.append(Pair(twins[twin], twin, name_of(node), node.op_type, dtype, sources, basis, quantized))
    return pairs


def _computed(model: ir.Model, program: Program) -> dict[str, ir.Value]:
    """The tensors that an output depends on."""
    steps = program.steps(map(name_of, model.graph.outputs))
    used = {name for index in steps for name in program.reads[index]} | set(map(name_of, model.graph.outputs))
    values = (value for node in model.graph if not is_op(node, "Constant") for value in node.outputs)
    return {name: v for v in values if (name := name_of(v)) in used and is_tensor(program.types.get(name))}


def _before_widening(value: ir.Value, ours: dict[str, ir.Value], found: Program) -> str:
    """At an output, a cast hands the name on to a Cast. The tensor that other nodes read comes before it."""
    node, own = value.producer(), ours[name_of(value)].producer()
    if node is not None and own is not None and is_op(node, "Cast") and not is_op(own, "Cast"):
        source = node.inputs[0]
        assert source is not None
        narrow, wide = (element(found.types.get(name_of(v))) for v in (source, value))
        maker = source.producer()
        computed = maker is not None and not is_op(maker, "Constant") and source.name not in ours
        if computed and narrow in FLOATS and wide in FLOATS and narrow and wide and narrow.bitwidth < wide.bitwidth:
            return name_of(source)
    return name_of(value)
