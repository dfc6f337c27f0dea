"""Which nodes a cast applies to, through subgraphs and function calls."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import IntEnum

import onnx_ir as ir

from onnxlab.errors import TransformError
from onnxlab.graph.names import Namer
from onnxlab.graph.walk import bodies, call_attributes, defined_values, name_of, nested_graphs
from onnxlab.infer.dtypes import Inference, ValueTypes
from onnxlab.runtime.signatures import signature


@dataclass
class Targets:
    chosen: set[ir.Node] = field(default_factory=set)
    kept: set[ir.Node] = field(default_factory=set)
    stored: set[ir.Node] = field(default_factory=set)
    """The kept nodes whose weights take the new type."""
    callers: dict[ir.Function, list[ir.Node]] = field(default_factory=dict)


class _Role(IntEnum):
    """Of two that apply to a node, the later wins."""

    NONE = 0
    CHOSEN = 1
    KEPT = 2
    STORED = 3


def resolve_targets(
    model: ir.Model, nodes: Collection[str] | None, keep: Collection[str], store: Collection[str]
) -> Targets:
    """Naming a Loop or a call names its body too. `keep` wins over `nodes`, and `store` over both.

    Calls that differ in their types, or in whether they are cast, each get a copy of the function.
    """
    named = ((_Role.CHOSEN, nodes or ()), (_Role.KEPT, keep), (_Role.STORED, store))
    resolver = _Resolver(model, {name: role for role, names in named for name in names})
    types = resolver.inference.main_graph() if model.functions else {}
    resolver.visit(model.graph, _Role.CHOSEN if nodes is None else _Role.NONE, types, {})
    return resolver.targets


class _Resolver:
    def __init__(self, model: ir.Model, roles: dict[str, _Role]) -> None:
        self._model, self._roles = model, roles
        self.targets, self.inference = Targets(), Inference(model, signature)
        self._pristine = {identifier: function.clone() for identifier, function in model.functions.items()}
        self._instances: dict[object, ir.Function] = {}
        self._active: list[ir.OperatorIdentifier] = []
        self._first_names: dict[ir.Node, str] = {}
        self._fresh = Namer.of(model) if model.functions else Namer(())
        self._fresh_function = Namer(function.name for function in model.functions.values())

    def visit(self, graph: ir.Graph, outer: _Role, types: ValueTypes, given: dict[str, ir.Attr]) -> None:
        for node in graph:
            name = self._first_names.get(node) or name_of(node)
            role = max(outer, self._roles.get(name, outer))
            if role is _Role.STORED:
                self.targets.stored.add(node)
            if role >= _Role.KEPT:
                self.targets.kept.add(node)
            elif role is _Role.CHOSEN:
                self.targets.chosen.add(node)
            for _, body in bodies(node):
                self.visit(body, role, types, given)
            if node.op_identifier() in self._pristine:
                self._call(node, role, types, call_attributes(node, given))

    def _call(self, node: ir.Node, role: _Role, types: ValueTypes, given: dict[str, ir.Attr]) -> None:
        identifier = node.op_identifier()
        if identifier in self._active:
            raise TransformError(f"Function {node.op_type!r} calls itself at {node.name!r}, which ONNX forbids.")
        function = self._model.functions[identifier]
        key = (identifier, role, tuple(self.inference.body(function, node, types, given).items()))
        if is_new := key not in self._instances:
            self._instances[key] = self._copy(identifier) if function in self.targets.callers else function
        function = self._instances[key]
        node.op_type = function.name
        self.targets.callers.setdefault(function, []).append(node)
        if is_new:
            self._active.append(identifier)
            inner = self.inference.body(function, node, types, given)
            self.visit(function.graph, role, inner, {**function.attributes, **given})
            self._active.pop()

    def _copy(self, identifier: ir.OperatorIdentifier) -> ir.Function:
        copy = self._pristine[identifier].clone()
        copy.name = self._fresh_function(copy.name)
        for graph in nested_graphs(copy.graph):
            for node in graph:
                self._first_names[node], node.name = name_of(node), self._fresh(name_of(node))
            for value in list(defined_values(graph)):
                value.name = self._fresh(name_of(value))
        self._model.functions[copy.identifier()] = copy
        return copy
