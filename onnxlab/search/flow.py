"""How values pass from node to node, also into and out of subgraphs and functions."""

from collections.abc import Callable, Iterable, Iterator

import onnx_ir as ir

from onnxlab.graph.walk import all_nodes, is_op
from onnxlab.infer.ties import Tie, call_ties, control_ties


class Flow:
    def __init__(self, model: ir.Model) -> None:
        self.later: dict[ir.Value, list[ir.Value]] = {}
        """For a value that crosses a border, what it is called beyond."""
        self._earlier: dict[ir.Value, list[ir.Value]] = {}
        for use, values in ((use, tie.writes) for tie in _ties(model) for use in tie.reads):
            self.later.setdefault(use.value, []).extend(values)
            for value in values:
                self._earlier.setdefault(value, []).append(use.value)

    def before(
        self, values: Iterable[ir.Value | None], through: Callable[[ir.Node], bool] = lambda _: True
    ) -> list[ir.Node]:
        """The nodes on whose values these depend, as far back as `through` holds."""
        seen, nodes = set(pending := [value for value in values if value is not None]), dict[ir.Node, None]()
        for value in pending:
            sources, node = self._earlier.get(value), value.producer()
            if sources is None and node is not None and not is_op(node, "Shape", "Size") and through(node):
                nodes[node], sources = None, [source for source in node.inputs if source is not None]
            pending += (new := [source for source in dict.fromkeys(sources or ()) if source not in seen])
            seen.update(new)
        return list(nodes)


def _ties(model: ir.Model) -> Iterator[Tie]:
    for node in all_nodes(model):
        yield from control_ties(node) or ()
        if (function := model.functions.get(node.op_identifier())) is not None:
            yield from call_ties(function, [node])
