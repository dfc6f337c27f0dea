"""The order of a graph's nodes, and what can keep it from having one."""

from collections.abc import Callable, Hashable
from typing import TypeVar

import networkx as nx
import onnx_ir as ir

from onnxlab.graph.walk import read_values

Vertex = TypeVar("Vertex", bound=Hashable)


def is_undefined(value: ir.Value) -> bool:
    return value.producer() is None and not value.is_graph_input() and not value.is_initializer()


def sorted_nodes(graph: ir.Graph) -> list[ir.Node]:
    """Each after those that it reads, as far as cycles allow."""
    knots = _knots(graph)
    return list(graph) if knots is None else [node for knot in knots for node in knot]


def cycles(graph: ir.Graph) -> list[list[ir.Node]]:
    """Each set of nodes that wait for each other."""
    return [knot for knot in _knots(graph) or () if len(knot) > 1 or knot[0] in _sources(knot[0])]


def _sources(node: ir.Node) -> list[ir.Node]:
    return [
        source for value in read_values(node) if (source := value.producer()) is not None and source.graph is node.graph
    ]


def _knots(graph: ir.Graph) -> list[list[ir.Node]] | None:
    """The strongly connected sets in order, or `None` if the graph is sorted as it is."""
    nodes = list(graph)
    position = {node: index for index, node in enumerate(nodes)}
    edges = [(position[source], index) for index, node in enumerate(nodes) for source in _sources(node)]
    if all(source < reader for source, reader in edges):
        return None
    flow = nx.DiGraph(edges)
    flow.add_nodes_from(range(len(nodes)))
    return [[nodes[index] for index in knot] for knot in sorted_knots(flow, int)]


def sorted_knots(flow: "nx.DiGraph[Vertex]", position: Callable[[Vertex], int]) -> list[list[Vertex]]:
    """The strongly connected sets, each after those that lead to it, and otherwise all by `position`."""
    knots = nx.condensation(flow)
    members = {knot: sorted(knots.nodes[knot]["members"], key=position) for knot in knots}
    order = nx.lexicographical_topological_sort(knots, key=lambda knot: position(members[knot][0]))
    return [members[knot] for knot in order]
