"""Which values must share a dtype across the border of a subgraph or a function."""

from typing import NamedTuple

import onnx_ir as ir

from onnxlab.graph.walk import bodies, is_op


class Use(NamedTuple):
    """A place where a value is read: an input of a node, or an output of a graph."""

    owner: ir.Node | ir.Graph
    position: int

    @property
    def value(self) -> ir.Value:
        value = (self.owner.inputs if isinstance(self.owner, ir.Node) else self.owner.outputs)[self.position]
        assert value is not None
        return value

    def read(self, value: ir.Value) -> None:
        if isinstance(self.owner, ir.Node):
            self.owner.replace_input_with(self.position, value)
        else:
            self.owner.outputs[self.position] = value


class Tie(NamedTuple):
    reads: list[Use]
    writes: list[ir.Value]


def control_ties(node: ir.Node) -> list[Tie] | None:
    """The ties of If, Loop, Scan and SequenceMap. `None` for any other node."""
    graphs = [body for _, body in bodies(node)]
    if not graphs or not is_op(node, "If", "Loop", "Scan", "SequenceMap"):
        return None

    def fed(i: int) -> list[Use]:
        return [Use(node, i)] if i < len(node.inputs) and node.inputs[i] is not None else []

    def returned(i: int) -> list[Use]:
        return [Use(graph, i) for graph in graphs if i < len(graph.outputs)]

    def written(i: int) -> list[ir.Value]:
        return [value for value in node.outputs[i : i + 1] if value.name]

    # A Loop's first two inputs count and stop it, and its body returns the condition first.
    skipped, condition = (2, 1) if node.op_type == "Loop" else (0, 0)
    received = list(graphs[0].inputs)[skipped:]
    first = len(node.inputs) - len(received)
    scanned = node.attributes.get_int("num_scan_inputs") or 0
    carried = len(received) - scanned if node.op_type in ("Loop", "Scan") else 0
    ties = [Tie(fed(first + i) + returned(condition + i), [received[i], *written(i)]) for i in range(carried)]
    ties += [Tie(fed(first + i), [received[i]]) for i in range(max(carried, 0), len(received))]
    ties += [Tie(returned(condition + i), written(i)) for i in range(carried, len(graphs[0].outputs) - condition)]
    return ties


def call_ties(function: ir.Function, calls: list[ir.Node]) -> list[Tie]:
    ties = [
        Tie([Use(call, i) for call in calls if i < len(call.inputs) and call.inputs[i] is not None], [value])
        for i, value in enumerate(function.inputs)
    ]
    for i in range(len(function.outputs)):
        ties.append(Tie([Use(function.graph, i)], [v for call in calls for v in call.outputs[i : i + 1] if v.name]))
    return ties
