"""Everything that makes a model invalid, each thing at its node."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import onnx
import onnx_ir as ir

from onnxlab.graph.order import cycles, is_undefined
from onnxlab.graph.proto import REPEATS, to_proto
from onnxlab.graph.shelf import Shelf
from onnxlab.graph.walk import all_graphs, all_nodes, name_of, read_values
from onnxlab.infer.causes import onnx_message

if TYPE_CHECKING:
    from onnxlab.infer.analysis import Analysis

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
    """One thing that makes a model invalid."""

    node: str
    """A name. It is empty for a problem of the whole model."""
    message: str
    """For people. Programs read `kind` and `figures`, since the wording may change."""
    kind: str
    figures: Mapping[str, object] = field(default_factory=dict, hash=False)
    """The numbers and names that the message quotes."""
    nodes: tuple[str, ...] = ()
    """`node`, and then any other node that is involved."""

    def __str__(self) -> str:
        return self.message


def problem_at(
    node: ir.Node | None,
    text: str,
    kind: str = "runtime",
    figures: Mapping[str, object] = {},
    others: Iterable[ir.Node] = (),
) -> Problem:
    if node is None:
        return Problem("", text, kind, dict(figures))
    names = tuple(map(name_of, (node, *others)))
    return Problem(names[0], f"{node.op_type} {node.name!r}: {text}", kind, dict(figures), names)


def find_problems(model: ir.Model, analysis: "Analysis") -> list[Problem]:
    """In the order of the nodes. ONNX's checker stops at its first problem, so it is asked only if none is found."""
    declarations = (*analysis.misdeclared.items(), *analysis.stale.items())
    causes = [*analysis.problems.items(), *((_nearest(value), cause) for value, cause in declarations)]
    found = [problem_at(node, cause.text, cause.kind, cause.figures) for node, cause in causes]
    found += [problem for graph in all_graphs(model) for problem in _wiring(graph)]
    found += _interface(model.graph)
    position = {name_of(node): index for index, node in enumerate(all_nodes(model))}
    found = found or _ask_checker(model)
    return sorted(found, key=lambda problem: position.get(problem.node, -1))


def new_problems(before: Iterable[Problem], after: Iterable[Problem]) -> list[Problem]:
    """Those at nodes that had none. An unknown operator does not count, since it may be the user's own."""
    nodes = {problem.node for problem in before}
    return [problem for problem in after if problem.node not in nodes and problem.kind != "unknown_operator"]


def repeated_names(model: ir.Model) -> list[Problem]:
    """ONNX's checker or ONNX Runtime refuses the file for these. The model as it was loaded no longer has them."""
    problems = []
    for kind, name, node in model.meta.get(REPEATS, ()):
        text = f"{_REPEATS[kind].format(node=node, name=name)} Saving keeps that."
        problems.append(Problem(node, text, "duplicate_name", {kind: name}, (node,) if node else ()))
    return problems


def _nearest(value: ir.Value) -> ir.Node | None:
    return value.producer() or next(iter(value.consumers()), None)


def _wiring(graph: ir.Graph) -> Iterator[Problem]:
    circular = set()
    for cycle in cycles(graph):
        circular.update(cycle)
        text = f"It lies on a cycle: {', '.join(repr(node.name) for node in cycle[:8])}."
        yield problem_at(cycle[0], text, "cycle", others=cycle[1:])
    seen = set()
    for node in graph:
        for value in filter(is_undefined, filter(None, node.inputs)):
            text = f"It reads {value.name!r}, which nothing produces."
            yield problem_at(node, text, "missing_tensor", {"tensor": value.name})
        for source in (value.producer() for value in read_values(node)) if node not in circular else ():
            if source is not None and source.graph is graph and source not in seen:
                text = f"It comes before {source.name!r}, which it reads. Any transform sorts the nodes."
                yield problem_at(node, text, "unsorted", others=[source])
        seen.add(node)
    for value in filter(is_undefined, graph.outputs):
        yield problem_at(None, f"Nothing produces the output {value.name!r}.", "missing_tensor", {"tensor": value.name})


def _interface(graph: ir.Graph) -> Iterator[Problem]:
    for role, values in (("input", graph.inputs), ("output", graph.outputs)):
        for value in values:
            if value.type is None or (isinstance(value.type, ir.TensorType) and value.shape is None):
                lacks = "type" if value.type is None else "rank"
                text = f"The model's {role} {value.name!r} declares no {lacks}, which ONNX requires."
                yield problem_at(_nearest(value), text, "missing_declaration", {"tensor": value.name})


def _ask_checker(model: ir.Model) -> list[Problem]:
    proto = to_proto(model, Shelf())
    try:
        onnx.checker.check_model(proto.SerializeToString(), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        if "No Op registered" not in str(error):  # That was no problem above, so it has a user's rule.
            named = (
                node for node in all_nodes(model) if re.search(rf"ame: {re.escape(name_of(node))}[ )]", str(error))
            )
            return [problem_at(next(named, None), onnx_message(error), "checker")]
    return []
