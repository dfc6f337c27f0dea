"""The model as it is traced: functions expanded, and a label for the name of each node and result.

The optimizer builds its names from those that it replaces. A label can be found again inside such a name, and says
whether it stands for a node or a tensor. The model's own names allow neither.
"""

import contextlib
import re
from collections.abc import Collection

import onnx_ir as ir
from onnx_ir.passes.common import InlinePass

from onnxlab.errors import RunError
from onnxlab.graph.copy import working_copy
from onnxlab.graph.walk import all_nodes, defined_values, name_of, nested_graphs
from onnxlab.runtime.signatures import signature

_ORIGIN = "onnxlab.origin"
_LABEL = re.compile(r"<[nt]\d+>")


class Source:
    def __init__(self, model: ir.Model) -> None:
        self.model = working_copy(model, RunError)
        for node in all_nodes(self.model):
            node.metadata_props[_ORIGIN] = name_of(node)
        _expand_functions(self.model)
        graphs = list(nested_graphs(self.model.graph))
        nodes = [node for graph in graphs for node in graph]
        self._names = {f"<n{index}>": node.metadata_props.pop(_ORIGIN) for index, node in enumerate(nodes)}
        for index, node in enumerate(nodes):
            node.name = f"<n{index}>"
        for index, value in enumerate(value for node in nodes for value in node.outputs if value.name):
            self._names[f"<t{index}>"], value.name = name_of(value), f"<t{index}>"
        self.order = {node: index for index, node in enumerate(nodes)}
        self.values = {name_of(value): value for graph in graphs for value in defined_values(graph)}
        self._nodes = {name_of(node): node for node in nodes}

    def origin(self, node: ir.Node) -> str:
        """The name of the model's node. All calls of a function share those of its body."""
        return self._names[name_of(node)]

    def node_in(self, name: str) -> ir.Node | None:
        return next((self._nodes[label] for label in _LABEL.findall(name) if label in self._nodes), None)

    def value_in(self, name: str) -> ir.Value | None:
        return next((self.values[label] for label in (name, *_LABEL.findall(name)) if label in self.values), None)

    def labels(self, names: Collection[str]) -> list[str]:
        """Those of the model's nodes with these names."""
        return [label for label in self._nodes if self._names[label] in names]

    def unlabel(self, text: str) -> str:
        return _LABEL.sub(lambda label: self._names.get(label[0], label[0]), text)


def _expand_functions(model: ir.Model) -> None:
    """All but those for which the runtime may have a kernel. One that stays counts as a single node."""
    if not model.functions:
        return
    for function in model.functions.values():
        for domain in function.opset_imports.keys() & model.opset_imports.keys():
            function.opset_imports[domain] = model.opset_imports[domain]
    with contextlib.suppress(ir.passes.PassError, ValueError):
        InlinePass(lambda f: signature(f.domain, f.name, model.opset_imports.get(f.domain, 1)) is None)(model)
