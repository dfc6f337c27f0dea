"""A model as one flat graph of parts, across its subgraphs and functions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import onnx_ir as ir

from onnxlab.difference.attributes import Attributes
from onnxlab.graph.elements import Catalog
from onnxlab.graph.walk import bodies, constant_of, fed_inputs, is_op, name_of, nested_graphs
from onnxlab.infer.schemas import opset_of

Slot: TypeAlias = int | str
"""The position of an input, or words for another thing that a node depends on."""
Port: TypeAlias = tuple["Part", int]
"""A part, and the position of one of its results."""

HOME = "the graph that it lies in"
_NO_ATTRIBUTES = Attributes({}, {})


@dataclass(eq=False, slots=True)
class Part:
    kind: Literal["node", "weight", "input", "output", "body", "undefined"]
    """A Constant is a weight. The results of a body are the inputs of a subgraph or a function."""
    name: str
    values: Sequence[ir.Value]
    node: ir.Node | None = None
    op: str = ""
    opset: int = 0
    attributes: Attributes = _NO_ATTRIBUTES
    tensor: ir.TensorProtocol | None = None
    reads: dict[Slot, Port] = field(default_factory=dict)
    relays: bool = False
    """Whether it only passes a tensor on, as do the nodes that a cast inserts."""
    origin: "Port | None" = None
    """Of a relay: what it passes on, through any others."""


class Parts:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self._model = catalog, catalog.model
        self._ports: dict[ir.Value, Port] = {}
        self._bodies: dict[ir.Graph, Part] = {}
        self._found: list[Part] = []
        main = self._model.graph
        self.inputs = [self._add(Part("input", name_of(value), [value])) for value in fed_inputs(main)]
        roots: list[ir.Model | ir.Function] = [self._model, *self._model.functions.values()]
        for root in roots:
            for graph in nested_graphs(root.graph):
                self._add_graph(graph, root)
        for part in [part for part in self._found if part.kind == "node"]:
            self._wire(part)
        self.outputs = [Part("output", name_of(v), [v], reads={0: self._port(v)}) for v in main.outputs]
        self.all = _sources_first([*self._found, *self.outputs])
        """Each after those that it reads, as far as cycles allow."""
        for part in self.all:
            if part.relays:
                part.origin = origin_of(part.reads[0])

    def of_kind(self, kind: str) -> list[Part]:
        return [part for part in self.all if part.kind == kind]

    def tensors(self) -> Iterator[ir.TensorProtocol]:
        for part in self.all:
            yield from part.attributes.tensors() if part.tensor is None else [part.tensor]

    def _add(self, part: Part) -> Part:
        self._found.append(part)
        self._ports.update((value, (part, index)) for index, value in enumerate(part.values))
        return part

    def _add_graph(self, graph: ir.Graph, root: ir.Model | ir.Function) -> None:
        if graph is not self._model.graph:
            self._bodies[graph] = self._add(Part("body", graph.name or "", fed_inputs(graph)))
        for name, weight in graph.initializers.items():
            self._add(Part("weight", name, [weight], tensor=weight.const_value))
        for node in graph:
            if len(node.outputs) == 1 and (tensor := constant_of(node.outputs[0])) is not None:
                self._add(Part("weight", name_of(node), node.outputs, node, tensor=tensor))
                continue
            opset = opset_of(root.opset_imports, node.domain)
            attributes = Attributes.of(node, opset, self._model.functions.get(node.op_identifier()))
            op = ".".join(filter(None, node.op_identifier()))
            self._add(Part("node", name_of(node), node.outputs, node, op, opset, attributes))

    def _port(self, value: ir.Value) -> Port:
        if value not in self._ports:
            self._add(Part("undefined", name_of(value), [value]))
        return self._ports[value]

    def _wire(self, part: Part) -> None:
        node = part.node
        assert node is not None and node.graph is not None
        part.reads = {index: self._port(value) for index, value in enumerate(node.inputs) if value is not None}
        part.relays = is_op(node, "Cast", "Identity", "Concat") and list(part.reads) == [0]
        inner = sorted(bodies(node), key=lambda body: body[0])
        if (function := self._model.functions.get(node.op_identifier())) is not None:
            inner.append(("the function", function.graph))
        for name, graph in inner:
            part.reads[name] = self._bodies[graph], -1
            part.reads.update((f"result {i} of {name}", self._port(value)) for i, value in enumerate(graph.outputs))
        if node.graph in self._bodies:
            part.reads[HOME] = self._bodies[node.graph], -1


def origin_of(port: Port) -> Port:
    return port[0].origin or port


def _sources_first(parts: list[Part]) -> list[Part]:
    done: dict[Part, None] = {}
    seen: set[Part] = set()
    pending = [(part, False) for part in reversed(parts)]
    while pending:
        part, is_ready = pending.pop()
        if is_ready:
            done[part] = None
        elif part not in seen:
            seen.add(part)
            pending += [(part, True), *((source, False) for source, _ in part.reads.values() if source not in seen)]
    return list(done)
