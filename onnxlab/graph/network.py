"""The networkx view of a model."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import networkx as nx
import onnx_ir as ir

from onnxlab.graph.bulk import in_bulk
from onnxlab.graph.elements import Catalog, dtype_name, plain_shape
from onnxlab.graph.walk import (
    RANDOM_OPS,
    all_nodes,
    bodies,
    constant_of,
    fed_inputs,
    handed_values,
    is_op,
    name_of,
    origin,
    read_values,
)

if TYPE_CHECKING:
    Network = nx.DiGraph[str]
else:
    Network = nx.DiGraph


_MOST_PASSED = 8


class Weight(NamedTuple):
    shape: tuple[int, ...]
    nbytes: int
    values: tuple[float, ...] | None = None
    """Of a constant with at most four real numbers, which the node reads as it is."""
    dtype: str = "?"


@in_bulk()
def to_network(catalog: Catalog) -> Network:
    """One vertex per node, by name. `Model.to_networkx` describes the attributes."""
    model, network = catalog.model, Network()
    roles: dict[ir.Node | None, str] = {}
    passed: dict[ir.Node | None, dict[str, Weight]] = {}
    nodes = list(all_nodes(model))
    for node in nodes:
        roles[node] = _role(node, roles)
        dtypes = [catalog.types.dtype(value) for value in node.outputs if value.name]
        weights = dict(_weights(node, passed))
        if roles[node] == "constant" and len(weights) <= _MOST_PASSED:  # A long chain would take quadratic memory.
            passed[node] = {name: weight._replace(values=None) for name, weight in weights.items()}
        network.add_node(
            name_of(node),
            op=node.op_type,
            domain=node.domain,
            scope=catalog.scopes[name_of(node)],
            dtype=dtype_name(dtypes[0] if dtypes else None),
            role=roles[node],
            weights=weights,
        )
    edges: dict[tuple[str, str], tuple[str, ...]] = {}
    handed = handed_values(model)
    for node in nodes:
        for value in dict.fromkeys(origin(value, handed) for value in _sources(node)):
            if (producer := value.producer()) is not None:
                edge = name_of(producer), name_of(node)
                edges[edge] = (*edges.get(edge, ()), name_of(value))
    network.add_edges_from((a, b, {"tensors": tensors}) for (a, b), tensors in edges.items())

    def describe(value: ir.Value, touching: list[ir.Node | None]) -> dict[str, Any]:
        names = [name_of(node) for node in touching if node is not None]
        type_ = {"dtype": dtype_name(value.dtype), "containers": tuple(catalog.types.containers(value))}
        return type_ | {"shape": plain_shape(value.shape), "nodes": names}

    def readers(value: ir.Value) -> list[ir.Node | None]:
        aliases = [value, *(inner for inner in handed if origin(inner, handed) is value)]
        return [*dict.fromkeys(node for alias in aliases for node in alias.consumers())]

    network.graph["name"] = model.graph.name or ""
    network.graph["inputs"] = {name_of(v): describe(v, readers(v)) for v in fed_inputs(model.graph)}
    network.graph["outputs"] = {name_of(v): describe(v, [v.producer()]) for v in model.graph.outputs}
    return network


def _weights(node: ir.Node, passed: dict[ir.Node | None, dict[str, Weight]]) -> Iterator[tuple[str, Weight]]:
    """The constants that `node` reads, also through a Cast, a DequantizeLinear or the like."""
    for value in filter(None, node.inputs):
        if (tensor := constant_of(value)) is None:
            yield from passed.get(value.producer(), {}).items()
        elif tensor.dtype is not ir.DataType.STRING:
            values = (
                tuple(tensor.numpy().ravel().tolist())
                if tensor.size <= 4 and "COMPLEX" not in tensor.dtype.name
                else None
            )
            yield name_of(value), Weight(tuple(tensor.shape.numpy()), tensor.nbytes, values, dtype_name(tensor.dtype))


def _sources(node: ir.Node) -> Iterator[ir.Value]:
    """What `node` waits for: its inputs, and the results of its subgraphs."""
    yield from filter(None, node.inputs)
    yield from (value for _, body in bodies(node) for value in body.outputs)


def _role(node: ir.Node, roles: dict[ir.Node | None, str]) -> str:
    if any(value.is_graph_output() for value in node.outputs) or is_op(node, *RANDOM_OPS):
        return "data"
    if is_op(node, "Constant"):
        return "constant"
    values = read_values(node)
    sources = {"constant" if value.is_initializer() else roles.get(value.producer(), "data") for value in values}
    if sources == {"constant"}:
        return "constant"
    if is_op(node, "Shape", "Size"):
        return "shape"
    if "shape" not in sources or "data" in sources:
        return "data"
    # Looking positions up in a learnt table depends on a shape alone, and is still a layer of the network.
    tables = (tensor for tensor in map(constant_of, values) if tensor is not None and tensor.size > 64)
    is_layer = any(table.dtype not in (ir.DataType.INT64, ir.DataType.INT32) for table in tables)
    return "data" if is_layer else "shape"
