"""Types across the border of an If, a Loop, a Scan or a SequenceMap."""

from collections.abc import Mapping, Sequence

import onnx
import onnx_ir as ir

from onnxlab.graph.walk import name_of
from onnxlab.infer import facts
from onnxlab.infer.facts import Fact


def handed_in(node: ir.Node, body: ir.Graph) -> list[Fact]:
    """What `node`, which reads facts, is known to give each input of its body."""
    fed = [fact or Fact() for fact in node.inputs]
    found: list[Fact] = []
    if node.op_type == "Loop":
        # A carried value may change its shape from one round to the next.
        found = [Fact(type=ir.TensorType(dtype)) for dtype in (ir.DataType.INT64, ir.DataType.BOOL)]
        found += [Fact(type=fact.type) for fact in fed[2:]]
    elif node.op_type == "SequenceMap":
        found = [
            Fact(type=f.type.elem_type if isinstance(f.type, ir.SequenceType) else f.type, shape=f.shape) for f in fed
        ]
    elif node.op_type == "Scan" and len(fed) == len(body.inputs) and node.inputs[0] is not None:
        states = len(fed) - (node.attributes.get_int("num_scan_inputs") or 0)
        axes = node.attributes.get_ints("scan_input_axes") or [0] * len(fed)
        found = [Fact(type=fact.type, shape=fact.shape) for fact in fed[:states]]
        found += [_slice_of(fact, axis) for fact, axis in zip(fed[states:], axes, strict=False)]
    return [*found, *(Fact() for _ in body.inputs)][: len(body.inputs)]


def _slice_of(fact: Fact, axis: int) -> Fact:
    dims = list(fact.shape or ())
    rest = ir.Shape([dim for index, dim in enumerate(dims) if index != axis % len(dims)]) if dims else None
    return Fact(type=fact.type, shape=rest)


def is_skipped(node: ir.Node, attribute: str) -> bool:
    """Whether the condition is known to rule this branch out. Exporters write branches that suit other shapes only."""
    condition = node.inputs[0] if node.op_type == "If" and node.inputs else None
    if condition is None or condition.const_value is None or condition.const_value.size != 1:
        return False
    return bool(condition.const_value.numpy().item()) != (attribute == "then_branch")


def stub(body: ir.Graph, results: Sequence[Fact]) -> onnx.GraphProto:
    """A body without nodes, from which ONNX's inference learns what the real one gives."""
    inputs = [
        onnx.ValueInfoProto(name=name_of(value), type=facts.to_proto(facts.declared(value))) for value in body.inputs
    ]
    outputs = [onnx.ValueInfoProto(name=f"result {i}", type=facts.to_proto(fact)) for i, fact in enumerate(results)]
    return onnx.GraphProto(name="body", input=inputs, output=outputs)


def carried_out(node: ir.Node, results: Mapping[str, Sequence[Fact]]) -> list[Fact]:
    """What ONNX leaves open: a Loop's carried value has the dimensions that it has both before and after a round."""
    found = []
    for before, after in (
        zip(node.inputs[2:], results.get("body", ())[1:], strict=False) if node.op_type == "Loop" else ()
    ):
        shapes = [fact.shape for fact in (before, after) if fact and fact.shape is not None and not facts.kind_of(fact)]
        alike = len(shapes) == 2 and len(shapes[0]) == len(shapes[1])
        found.append(
            Fact(shape=ir.Shape([a if a == b else None for a, b in zip(*shapes, strict=True)]) if alike else None)
        )
    return found
