"""Everything that makes a model invalid, each thing at its node."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import onnx
import onnx_ir as ir

from onnxlab.graph.order import cycles, is_loose
from onnxlab.graph.proto import REPEATS, to_proto
from onnxlab.graph.shelf import Shelf
from onnxlab.graph.walk import all_graphs, all_nodes, name_of, read_values

if TYPE_CHECKING:
    from onnxlab.infer.analysis import Analysis

UNKNOWN = "ONNX has no operator"
_REPEATS = {
    "tensor": "Node {node!r}: In the file it writes {name!r}, which is defined already. "
    "Loading has given each its own name, and a reader takes the latest.",
    "node": "Node {node!r}: In the file it is called {name!r}, as another node is. Loading has renamed it.",
    "attribute": "Node {node!r}: In the file it has the attribute {name!r} twice. Loading has taken the last.",
    "metadata": "The file has the metadata key {name!r} twice. Loading has taken the last.",
    "input": "The file lists the input {name!r} twice. Loading has taken the first.",
    "weight": "The file has two initializers called {name!r}. Loading has taken the last.",
}


@dataclass(frozen=True)
class Problem:
    node: str
    """A name. It is empty for a problem that no node has to do with."""
    message: str

    def __str__(self) -> str:
        return self.message


def problem_at(node: ir.Node | None, cause: str) -> Problem:
    return Problem("", cause) if node is None else Problem(name_of(node), f"{node.op_type} {node.name!r}: {cause}")


def find_problems(model: ir.Model, analysis: "Analysis") -> list[Problem]:
    """In the order of the nodes. ONNX's checker, which stops at its first, has the last word."""
    found = [problem_at(node, cause) for node, cause in analysis.problems.items()]
    found += [problem_at(_nearest(value), cause) for value, cause in analysis.misdeclared.items()]
    found += [problem_at(_nearest(value), cause) for value, cause in analysis.stale.items()]
    found += [problem for graph in all_graphs(model) for problem in _wiring(graph)]
    found += _interface(model.graph)
    position = {name_of(node): index for index, node in enumerate(all_nodes(model))}
    found = found or _ask_checker(model)
    return sorted(found, key=lambda problem: position.get(problem.node, -1))


def new_problems(before: Iterable[Problem], after: Iterable[Problem]) -> list[Problem]:
    """Those at nodes that had none. An operator of the user's own is theirs to choose."""
    nodes = {problem.node for problem in before}
    return [problem for problem in after if problem.node not in nodes and UNKNOWN not in problem.message]


def repeated_names(model: ir.Model) -> list[Problem]:
    """ONNX's checker or ONNX Runtime refuses the file for these. The model as it was loaded no longer has them."""
    return [
        Problem(repeat.node, f"{_REPEATS[repeat.kind].format(**repeat._asdict())} Saving keeps that.")
        for repeat in model.meta.get(REPEATS, ())
    ]


def _nearest(value: ir.Value) -> ir.Node | None:
    return value.producer() or next(iter(value.consumers()), None)


def _wiring(graph: ir.Graph) -> Iterator[Problem]:
    circular = set()
    for cycle in cycles(graph):
        circular.update(cycle)
        yield problem_at(cycle[0], f"It lies on a cycle: {', '.join(repr(node.name) for node in cycle[:8])}.")
    seen = set()
    for node in graph:
        for value in filter(is_loose, filter(None, node.inputs)):
            yield problem_at(node, f"It reads {value.name!r}, which nothing produces.")
        for source in (value.producer() for value in read_values(node)) if node not in circular else ():
            if source is not None and source.graph is graph and source not in seen:
                yield problem_at(
                    node, f"It comes before {source.name!r}, which it reads. Any transform sorts the nodes."
                )
        seen.add(node)
    yield from (problem_at(None, f"Nothing produces the output {v.name!r}.") for v in graph.outputs if is_loose(v))


def _interface(graph: ir.Graph) -> Iterator[Problem]:
    for role, values in (("input", graph.inputs), ("output", graph.outputs)):
        for value in values:
            if value.type is None or (isinstance(value.type, ir.TensorType) and value.shape is None):
                lacks = "type" if value.type is None else "rank"
                yield problem_at(
                    _nearest(value), f"The model's {role} {value.name!r} declares no {lacks}, which ONNX requires."
                )


def _ask_checker(model: ir.Model) -> list[Problem]:
    from onnxlab.infer.operators import plain

    proto = to_proto(model, Shelf())
    try:
        onnx.checker.check_model(proto.SerializeToString(), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        if "No Op registered" not in str(error):  # That was no problem above, so it has a user's rule.
            named = (
                node for node in all_nodes(model) if re.search(rf"ame: {re.escape(name_of(node))}[ )]", str(error))
            )
            return [problem_at(next(named, None), plain(error))]
    return []
