"""Ways through a model's graphs, nodes and values."""

from collections.abc import Iterator, Mapping
from typing import cast

import onnx_ir as ir

RANDOM_OPS = ("RandomNormal", "RandomUniform", "RandomNormalLike", "RandomUniformLike", "Bernoulli", "Multinomial")
_GRAPH, _GRAPHS = ir.AttributeType.GRAPH, ir.AttributeType.GRAPHS


def name_of(thing: ir.Node | ir.Value) -> str:
    """Loading names everything but omitted outputs, which onnx-ir's types cannot know."""
    return thing.name or ""


def is_op(node: ir.Node, *ops: str) -> bool:
    """Whether `node` is one of these operators of the default domain."""
    return node.op_type in ops and node.domain == ""


def bodies(node: ir.Node) -> Iterator[tuple[str, ir.Graph]]:
    """The subgraphs of `node`, each with the name of the attribute that holds it."""
    for attribute in node.attributes.data.values():  # The mapping's own view is several times slower.
        if (kind := attribute.type) is _GRAPH and not attribute.is_ref():
            yield attribute.name, attribute.as_graph()
        elif kind is _GRAPHS and not attribute.is_ref():
            yield from ((f"{attribute.name}.{i}", graph) for i, graph in enumerate(attribute.as_graphs()))


def nested_graphs(graph: ir.Graph) -> Iterator[ir.Graph]:
    """`graph`, then every graph inside it."""
    yield graph
    for node in graph:
        for attribute in node.attributes.data.values():  # Faster than a call of `bodies` for each node.
            if attribute.type in (_GRAPH, _GRAPHS):
                yield from (inner for _, body in bodies(node) for inner in nested_graphs(body))
                break


def all_graphs(model: ir.Model) -> Iterator[ir.Graph]:
    """The main graph, its subgraphs, and each function body once."""
    for root in (model.graph, *(function.graph for function in model.functions.values())):
        yield from nested_graphs(root)


def all_nodes(model: ir.Model) -> Iterator[ir.Node]:
    for graph in all_graphs(model):
        yield from graph


def defined_values(graph: ir.Graph) -> Iterator[ir.Value]:
    """The inputs, weights and node outputs of one graph, each once."""
    yield from graph.inputs
    yield from (weight for weight in graph.initializers.values() if not weight.is_graph_input())
    yield from (value for node in graph for value in node.outputs if value.name)


def read_values(node: ir.Node) -> list[ir.Value]:
    """The inputs of `node`, then the outer values that its subgraphs read."""
    values = [value for value in node.inputs if value is not None]
    for _, body in bodies(node):
        values += [value for inner in body for value in read_values(inner) if value.graph is not body]
    return list(dict.fromkeys(values))


def handed_values(model: ir.Model) -> dict[ir.Value, ir.Value]:
    """For each input of a Loop's, a Scan's or a SequenceMap's body, the outer value that it starts from."""
    return {
        inner: outer
        for node in all_nodes(model)
        for _, body in bodies(node)
        for inner, outer in zip(reversed(body.inputs), reversed(node.inputs), strict=False)  # Scan 8 has one more.
        if outer is not None
    }


def origin(value: ir.Value, handed: Mapping[ir.Value, ir.Value]) -> ir.Value:
    """`value` or, for a body's input, what it starts from outside."""
    while value in handed:
        value = handed[value]
    return value


def fed_inputs(graph: ir.Graph) -> list[ir.Value]:
    """The inputs that a caller must supply: old exporters list the weights among them too."""
    return [value for value in graph.inputs if not value.is_initializer()]


def constant_of(value: ir.Value) -> ir.TensorProtocol | None:
    """The contents of a weight, or of a Constant node's output."""
    producer = value.producer()
    if producer is None:
        return value.const_value
    if not is_op(producer, "Constant") or len(producer.attributes) != 1:
        return None
    (attribute,) = producer.attributes.data.values()
    if attribute.is_ref():
        return None
    if attribute.type is ir.AttributeType.TENSOR:
        return cast(ir.TensorProtocol, attribute.value)  # `as_tensor` checks the protocol, at 100 times the cost.
    return ir.convenience.get_const_tensor(value) if attribute.name.startswith("value_") else None


def call_attributes(node: ir.Node, outer: Mapping[str, ir.Attr]) -> dict[str, ir.Attr]:
    """The attributes of `node`, with references to the enclosing function's (`outer`) filled in."""
    found = {name: outer.get(str(a.ref_attr_name)) if a.is_ref() else a for name, a in node.attributes.items()}
    return {name: ir.Attr(name, a.type, a.value) for name, a in found.items() if a and a.value is not None}
