"""How deep and how large a model may be. Past these, work on it would take hours or end the process."""

import re
from itertools import accumulate

import onnx_ir as ir

from onnxlab.errors import LoadError
from onnxlab.graph.walk import bodies

DEEPEST = 24
"""Subgraphs and function calls inside each other. Protobuf itself reads about 32 subgraphs."""
MOST_NODES = 2_000_000
"""With every call of a function counted as its body."""

TOO_DEEP = f"nests subgraphs and function calls more than {DEEPEST} deep, which is the limit. Flatten it when exporting"


def require_shallow_text(text: str, what: str) -> None:
    """ONNX's parser recurses without a limit. A subgraph takes two brackets."""
    brackets = re.findall(r'"(?:\\.|[^"\\])*"|#.*|=>|[<({>)}]', text)
    steps = (1 if mark in "<({" else -1 for mark in brackets if len(mark) == 1 and mark != "#")
    if max(accumulate(steps), default=0) > 2 * DEEPEST + 8:
        raise LoadError(f"{what} {TOO_DEEP}.")


def require_within_limits(model: ir.Model) -> None:
    sizes: dict[ir.OperatorIdentifier, tuple[int, int]] = {}

    def measure(graph: ir.Graph, depth: int) -> tuple[int, int]:
        """The number of nodes, and the depth below `graph`."""
        if depth > DEEPEST:
            raise LoadError(f"The model {TOO_DEEP}.")
        count, below = len(graph), 0
        for node in graph:
            inner = [measure(body, depth + 1) for _, body in bodies(node)]
            if model.functions and (key := node.op_identifier()) in model.functions:
                inner.append(called(key, depth + 1))
            count, below = count + sum(size for size, _ in inner), max([below, *(1 + deep for _, deep in inner)])
        if depth + below > DEEPEST:
            raise LoadError(f"The model {TOO_DEEP}.")
        if count > MOST_NODES:
            raise LoadError(
                f"The model has over {MOST_NODES:,} nodes with its calls expanded, which is the limit. Export a part."
            )
        return count, below

    def called(key: ir.OperatorIdentifier, depth: int) -> tuple[int, int]:
        if key not in sizes:
            sizes[key] = 0, 0  # A function that calls itself is a problem for `check` to name.
            sizes[key] = measure(model.functions[key].graph, depth)
        return sizes[key]

    measure(model.graph, 0)
    for key in model.functions:
        called(key, 0)
