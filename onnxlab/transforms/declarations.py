"""Bring the types and shapes that a model declares up to date after a change."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from types import MappingProxyType

import onnx_ir as ir

from onnxlab.graph.walk import all_nodes, bodies, name_of
from onnxlab.infer import facts
from onnxlab.infer.analysis import Analysis
from onnxlab.infer.facts import Fact
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.changes import Change
from onnxlab.transforms.site import Known


def correct_declarations(
    model: ir.Model, changed: Iterable[ir.Node] = (), known: Known = MappingProxyType({})
) -> list[Change]:
    """Correct those that are contradicted, and fill in those of bare outputs.

    `[N,4]` does not contradict `[4,N]`. So the shapes after the `changed` nodes are inferred again, and compared with
    what was `known` before the change.
    """
    doubted = {value: value.shape for value in _results_after(model, changed)}
    for value in doubted:
        value.shape = None
    analysis = Analysis.of(model, signature)
    outdated: dict[ir.Value, object] = dict(analysis.misdeclared)
    for value, declared in doubted.items():
        value.shape, fact, producer = declared, analysis.facts.get(value, Fact()), value.producer()
        follows = producer is not None and fact.shape is not None and any(v in outdated for v in producer.inputs)
        if follows or _departs(fact, known.get(name_of(value), Fact())) or facts.contradicts(fact, value):
            outdated[value] = None
    bare = [
        value
        for value in model.graph.outputs
        if value.type is None or (isinstance(value.type, ir.TensorType) and value.shape is None)
    ]
    records = []
    for value in dict.fromkeys([*(v for v in outdated if v.type is not None or v.shape is not None), *bare]):
        fact, was = analysis.facts[value], facts.text_of(value)
        shape = facts.shape_of(fact)
        value.type = fact.type or value.type
        if shape is not None or value not in doubted:
            value.shape = None if shape is None else ir.Shape(shape)
        if value.is_graph_output() and value in outdated and (now := facts.text_of(value)) != was:
            message, figures = f"Output {value.name!r} is {now} now.", {"tensor": value.name, "old": was, "new": now}
            records.append(Change(name_of(value.producer() or value), True, message, "output_type", figures))
    return records


def _departs(fact: Fact, before: Fact) -> bool:
    new, old = facts.shape_of(fact), facts.shape_of(before)
    if new is None or old is None:
        return False
    return len(new) != len(old) or any(a is not None and a != b for a, b in zip(new, old, strict=True))


def _results_after(model: ir.Model, changed: Iterable[ir.Node]) -> Iterator[ir.Value]:
    """In the model's order, with those of the nodes that hold or call a body."""
    owners: dict[ir.Graph | None, list[ir.Node]] = defaultdict(list)
    for node in all_nodes(model):
        for _, body in bodies(node):
            owners[body].append(node)
        if (function := model.functions.get(node.op_identifier())) is not None:
            owners[function.graph].append(node)
    reached, pending = set(), list(changed)
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            for value in node.outputs:
                pending += [*value.consumers(), *(owners[node.graph] if value.is_graph_output() else ())]
    return (value for node in all_nodes(model) if node in reached for value in node.outputs if value.name)
