"""A copy of a model that is safe to change."""

import networkx as nx
import onnx_ir as ir

from onnxlab.errors import OnnxLabError
from onnxlab.graph.proto import from_proto, to_proto
from onnxlab.graph.walk import all_graphs, name_of, read_values


def working_copy(model: ir.Model, failure: type[OnnxLabError]) -> ir.Model:
    """A sorted copy that shares the weights. Raises `failure` if the graph has a cycle or a loose end.

    The copy shares type objects too: assign a value a new `.type`, and never set its `.dtype`.
    """
    try:
        return model.clone()
    except RuntimeError:  # onnx-ir clones only sorted graphs.
        pass
    for graph in all_graphs(model):
        if problem := _loose_end(graph) or _cycle(graph):
            raise failure(f"{problem} Mend the graph first, for example through model.to_graphsurgeon().")
    copy = from_proto(to_proto(model))
    for root in (copy.graph, *(function.graph for function in copy.functions.values())):
        root.sort()
    return copy


def _is_loose(value: ir.Value) -> bool:
    return value.producer() is None and not value.is_graph_input() and not value.is_initializer()


def _loose_end(graph: ir.Graph) -> str | None:
    for node in graph:
        for value in node.inputs:
            if value is not None and _is_loose(value):
                return f"Node {node.name!r} reads {value.name!r}, which nothing produces."
    return next((f"Nothing produces the output {value.name!r}." for value in graph.outputs if _is_loose(value)), None)


def _cycle(graph: ir.Graph) -> str | None:
    edges = [(value.producer(), node) for node in graph for value in read_values(node)]
    flow = nx.DiGraph((name_of(source), name_of(node)) for source, node in edges if source is not None)
    if nx.is_directed_acyclic_graph(flow):
        return None
    return f"These nodes form a cycle: {', '.join(repr(edge[0]) for edge in nx.find_cycle(flow)[:8])}."
