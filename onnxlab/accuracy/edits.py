"""How the nodes behind a tensor differ between two models, other than in their types."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import onnx_ir as ir

from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.difference.attributes import Attributes
from onnxlab.difference.findings import node_changes
from onnxlab.difference.parts import Part
from onnxlab.difference.values import compare_values
from onnxlab.graph.walk import constant_of, is_op, name_of
from onnxlab.infer.schemas import opset_of
from onnxlab.infer.type_text import FLOATS
from onnxlab.matching.pairs import TensorPair
from onnxlab.reports.findings import Finding


def edits_of(models: ModelPair, pair: TensorPair) -> tuple[Finding, ...]:
    """Empty if a cast could have made the candidate from the reference."""
    ours, theirs = ([node for node in nodes if not _passes_on(node)] for nodes in (pair.origin, pair.nodes))
    lacking, added = _beyond(ours, theirs), _beyond(theirs, ours)
    if lacking and added:
        return (Finding("other_operator", ops=_ops(added), expected=_ops(lacking)),)
    if nodes := tuple(Finding("node", name_of(node), op=node.op_type) for node in lacking or added):
        return (Finding("missing_nodes", missing=nodes) if lacking else Finding("added_nodes", added=nodes),)
    alike = zip(*(sorted(nodes, key=lambda node: node.op_type) for nodes in (ours, theirs)), strict=True)
    return tuple(change for a, b in alike for change in _changes(models, a, b))


def _passes_on(node: ir.Node) -> bool:
    if is_op(node, "Cast"):
        return node.attributes["to"].value in FLOATS
    return is_op(node, "Constant", "Identity") or (is_op(node, "Concat") and len(node.inputs) == 1)


def _beyond(nodes: Sequence[ir.Node], others: Sequence[ir.Node]) -> list[ir.Node]:
    """Those whose operator the others have fewer of, except nodes that both sides have by name."""
    surplus = Counter(node.op_type for node in nodes) - Counter(node.op_type for node in others)
    names = {(node.name, node.op_type) for node in others}
    return [node for node in nodes if node.op_type in surplus and (node.name, node.op_type) not in names]


def _ops(nodes: Sequence[ir.Node]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(node.op_type for node in nodes))


def _changes(models: ModelPair, a: ir.Node, b: ir.Node) -> Iterator[Finding]:
    for change in node_changes(_part(models.evaluator.model, a), _part(models.model, b), is_retyped=True):
        yield Finding("other_attribute", change=str(change))
    for index in range(max(len(a.inputs), len(b.inputs))):
        old, new = (_origins(node.inputs[index] if index < len(node.inputs) else None) for node in (a, b))
        if not old or not new:
            if old or new:
                yield Finding("added_input" if new else "missing_input", index=index)
        elif (x := constant_of(old[-1])) is not None and (y := constant_of(new[-1])) is not None:
            yield from _weight_change(name_of(new[-1]), x, y)
        else:
            wanted = [models.pairs[name].counterpart for name in map(name_of, old) if name in models.pairs]
            wanted += [name_of(value) for value in old if value.is_graph_input()]
            if wanted and {*wanted}.isdisjoint(map(name_of, new)):
                yield Finding("other_input", tensor=new[-1].name, expected=old[-1].name)


def _part(model: ir.Model, node: ir.Node) -> Part:
    opset = opset_of(model.opset_imports, node.domain)
    attributes = Attributes.of(node, opset, model.functions.get(node.op_identifier()))
    return Part("node", name_of(node), node.outputs, node, node.op_type, opset, attributes)


def _origins(value: ir.Value | None) -> list[ir.Value]:
    """The value, and those before it that a Cast or an Identity only passes on."""
    node = None if value is None else value.producer()
    earlier = _origins(node.inputs[0]) if node is not None and node.inputs and _passes_on(node) else []
    return [] if value is None else [value, *earlier]


def _weight_change(name: str, old: ir.TensorProtocol, new: ir.TensorProtocol) -> Iterator[Finding]:
    if not (change := compare_values(old, new).change):
        return
    if old.dtype != new.dtype and old.shape == new.shape and {old.dtype, new.dtype} <= FLOATS:
        # Other converters raise tiny weights to a floor of their own, which is a part of their rounding.
        a, b = old.numpy().astype(np.float32), new.numpy().astype(np.float32)
        if np.allclose(a, b, 1e-2, 1e-4 * float(np.abs(a).max())):
            return
    if old.size == new.size == 1 and old.shape == new.shape and old.dtype is not ir.DataType.STRING:
        before, after = (float(tensor.numpy().item()) for tensor in (old, new))
        if not math.isclose(before, after, rel_tol=1e-2):  # Nearer ones would print alike.
            yield Finding("other_scalar", tensor=name, before=before, after=after)
            return
    yield Finding("other_weight", tensor=name, change=change)
