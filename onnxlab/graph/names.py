"""Names that are unique across a model."""

from collections import ChainMap, Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import onnx
import onnx_ir as ir

from onnxlab.graph.walk import all_graphs, defined_values, name_of

Body = onnx.GraphProto | onnx.FunctionProto


class Namer:
    """Hands out names that are not taken, the same way each time."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)
        self._tries: Counter[str] = Counter()

    @classmethod
    def of(cls, model: ir.Model) -> "Namer":
        graphs = list(all_graphs(model))
        return cls(name_of(thing) for graph in graphs for thing in (*graph, *defined_values(graph)))

    def __call__(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._tries[wanted] += 1
            name = f"{wanted}_{self._tries[wanted]}"
        self._taken.add(name)
        return name


def proto_subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def proto_bodies(model: onnx.ModelProto) -> list[Body]:
    """Every graph and function of `model`, outer ones first."""
    found: list[Body] = [model.graph, *model.functions]
    for body in found:
        found.extend(graph for node in body.node for graph in proto_subgraphs(node))
    return found


class Repeat(NamedTuple):
    """A name that one graph of the file has twice."""

    kind: Literal["node", "tensor", "input", "weight", "attribute", "metadata"]
    name: str
    node: str = ""
    """The new name of the second node, or of the one that writes the tensor again."""


def make_names_unique(model: onnx.ModelProto) -> list[Repeat]:
    """Give every node and tensor a name of its own, in place. The main graph has first claim on a name."""
    bodies = proto_bodies(model)
    repeats = [repeat for body in bodies for repeat in _repeats(body)]
    repeats += [(Repeat("metadata", key), None) for key in _twice(entry.key for entry in model.metadata_props)]
    _drop_repeated_inputs(model.graph)
    written = (name for body in bodies for node in body.node for name in node.output if name)
    defined = [*(name for body in bodies for name in _sources(body)), *written]
    if "" in defined or len(set(defined)) < len(defined):
        tensors = _TensorNames(name for body in bodies for name in _mentioned(body))
        for root in bodies[: 1 + len(model.functions)]:
            tensors.visit(root, ChainMap())
    nodes = [node for body in bodies for node in body.node]
    fresh, claimed = Namer(node.name for node in nodes), set()
    for node in nodes:
        if not node.name:
            # The output's name, unlike a position, is the same in another tool's version of the model.
            node.name = fresh("_".join([node.op_type, *[name for name in node.output if name][:1]]))
        elif node.name in claimed:
            node.name = fresh(node.name)
        claimed.add(node.name)
    return [repeat._replace(node=node.name) if node else repeat for repeat, node in repeats]


def _repeats(body: Body) -> Iterator[tuple[Repeat, onnx.NodeProto | None]]:
    if isinstance(body, onnx.GraphProto):
        yield from ((Repeat("input", name), None) for name in _twice(info.name for info in body.input))
        yield from ((Repeat("weight", name), None) for name in _twice(weight.name for weight in body.initializer))
    tensors, nodes = set(_sources(body)), set[str]()
    for node in body.node:
        if node.name in nodes and isinstance(body, onnx.GraphProto):  # A runtime renames the nodes of a function.
            yield Repeat("node", node.name), node
        if len(node.attribute) > 1:
            yield from ((Repeat("attribute", name), node) for name in _twice(a.name for a in node.attribute))
        nodes.update(filter(None, [node.name]))
        for name in filter(None, node.output):
            if name in tensors:
                yield Repeat("tensor", name), node
            tensors.add(name)


def _twice(names: Iterable[str]) -> list[str]:
    names = list(names)
    return [] if len(set(names)) == len(names) else [name for name, count in Counter(names).items() if count > 1]


def _drop_repeated_inputs(graph: onnx.GraphProto) -> None:
    names = [info.name for info in graph.input]
    for index in reversed(range(len(names))) if len(set(names)) < len(names) else ():
        if names[index] in names[:index]:
            del graph.input[index]


def _sources(body: Body) -> list[str]:
    if isinstance(body, onnx.FunctionProto):
        return list(body.input)
    return list(dict.fromkeys([*(info.name for info in body.input), *(weight.name for weight in body.initializer)]))


def _mentioned(body: Body) -> Iterator[str]:
    yield from _sources(body)
    for node in body.node:
        yield from node.input
        yield from node.output


class _TensorNames:
    def __init__(self, mentioned: Iterable[str]) -> None:
        self._fresh = Namer(mentioned)
        self._claimed: set[str] = set()

    def _claim(self, name: str) -> str:
        unique = self._fresh(name or "unnamed") if name in self._claimed or not name else name
        self._claimed.add(unique)
        return unique

    def visit(self, body: Body, outer: ChainMap[str, str]) -> None:
        sources = {name: self._claim(name) for name in _sources(body)}
        outputs = set(body.output) if isinstance(body, onnx.FunctionProto) else {info.name for info in body.output}
        written = [(i, j, name) for i, node in enumerate(body.node) for j, name in enumerate(node.output) if name]
        # Where several nodes write an output, the last one counts, so it keeps the name that callers know.
        first = [entry for entry in reversed(written) if entry[2] in outputs]
        rest = [entry for entry in written if entry[2] not in outputs]
        renamed = {(i, j): self._claim(name) for i, j, name in first + rest}
        # A reader means the latest writer before it or, in an unsorted graph, the first one after it.
        later = {name: renamed[i, j] for i, j, name in reversed(written)}
        scope = ChainMap(dict(sources), *outer.maps, later)
        for i, node in enumerate(body.node):
            node.input[:] = [name and scope.get(name, name) for name in node.input]
            for graph in proto_subgraphs(node):
                self.visit(graph, scope)
            for j, name in enumerate(node.output):
                if name:
                    node.output[j] = scope[name] = renamed[i, j]
            for configuration in node.device_configurations:
                for spec in configuration.sharding_spec:
                    spec.tensor_name = scope.get(spec.tensor_name, spec.tensor_name)
        for info in body.value_info:
            info.name = scope.get(info.name, info.name)
        if isinstance(body, onnx.FunctionProto):
            body.input[:] = [sources[name] for name in body.input]
            body.output[:] = [scope.get(name, name) for name in body.output]
            return
        for info in body.input:
            info.name = sources[info.name]
        for weight in body.initializer:
            weight.name = sources[weight.name]
        for info in body.output:
            info.name = scope.get(info.name, info.name)
        for note in body.quantization_annotation:
            note.tensor_name = scope.get(note.tensor_name, note.tensor_name)
