"""Which layer a name means, and which node of the float model that layer was."""

import re
from collections.abc import Iterable

import onnx_ir as ir

from onnxlab.graph.elements import Catalog, Node, Nodes
from onnxlab.graph.walk import all_nodes, is_op, name_of
from onnxlab.transforms.dequantize.forms import (
    INTEGER,
    is_dequantize,
    is_droppable,
    is_dynamic,
    is_quantize,
    moved_quantization,
)

# What ONNX Runtime's quantizer appends to the names of tensors.
_SUFFIX = re.compile("(_output_quantized|_quantized|_QuantizeLinear_Input)$")


def plain_name(node: ir.Node) -> str:
    """The name by which ONNX Runtime's quantizer knows the layer."""
    return name_of(node).removesuffix("_quant")


def plain_tensor(value: ir.Value) -> str:
    return _SUFFIX.sub("", name_of(value))


def quantized_tensor(name: str) -> str:
    """What the quantizer calls the integers that take the place of a float tensor."""
    return f"{name}_quantized"


def layers_of(node: ir.Node) -> list[ir.Node]:
    """A node that serves a layer, such as the Cast after a MatMulInteger, stands for it."""
    if is_dynamic(node):
        return list(node.outputs[0].consumers())
    sources = [source for value in node.inputs if value is not None and (source := value.producer()) is not None]
    if is_dequantize(node) and sources and moved_quantization(sources[0]) is not None:
        return sources[:1]
    if is_op(node, "Mul"):
        if any(map(is_dynamic, sources)):
            return [layer for reader in node.outputs[0].consumers() for layer in layers_of(reader)]
        sources = [layer for source in sources if is_op(source, "Cast") for layer in layers_of(source)]
    return (is_op(node, "Cast", "Mul") and [source for source in sources if is_op(source, *INTEGER)]) or [node]


class Counterparts:
    """Pairs the nodes of a quantized model with those of its reference, by their names or their outputs' names."""

    def __init__(self, model: ir.Model, reference: ir.Model | None) -> None:
        theirs = list(all_nodes(reference)) if reference is not None else []
        named = {name_of(node): node for node in theirs}
        writing = {value.name: node for node in theirs for value in node.outputs if value.name}
        self._present = {plain_name(node) for node in all_nodes(model)}
        self._originals: dict[str, ir.Node] = {}
        for node in all_nodes(model):
            if is_quantize(node) or is_dequantize(node) or is_dynamic(node) or not node.outputs:
                continue
            # A Gemm becomes a MatMul and an Add before it is quantized dynamically.
            found = named.get(plain_name(node)) or named.get(plain_name(node).removesuffix("_MatMul"))
            if found is None and (found := writing.get(plain_tensor(node.outputs[0]))) is not None:
                found = self._before_activation(found, node)
            if found is not None:
                self._originals[name_of(node)] = found

    def _before_activation(self, found: ir.Node, node: ir.Node) -> ir.Node | None:
        """A layer that took in an activation took its output's name too."""
        source = found.inputs[0] if is_droppable(found) and found.op_type != node.op_type else None
        return found if source is None else source.producer()

    def of(self, node: ir.Node) -> ir.Node | None:
        return self._originals.get(name_of(node))

    def lacks(self, node: ir.Node) -> bool:
        """Whether the quantizer dropped this node of the reference."""
        return node.name not in self._present and node not in self._originals.values()

    def meant_by(self) -> dict[str, list[str]]:
        """For each name in the reference, the quantized model's nodes that do its work."""
        names: dict[str, list[str]] = {}
        for name, original in self._originals.items():
            names.setdefault(name_of(original), []).append(name)
            for reader in original.outputs[0].consumers():
                if is_droppable(reader) and reader.name not in self._present:
                    names.setdefault(name_of(reader), []).append(name)
        return names


def own_names(catalog: Catalog, nodes: Nodes, reference: Catalog | None) -> frozenset[str]:
    """The quantized model's names for `nodes`, which may bear the names that they had in float."""
    items = nodes if isinstance(nodes, Iterable) and not isinstance(nodes, str) else [nodes]
    meant = Counterparts(catalog.model, None if reference is None else reference.model).meant_by()
    names: list[str] = []
    for name in (item.name if isinstance(item, Node) else item for item in items):
        if not isinstance(name, str) or name in catalog.nodes:
            names.append(name)
        elif f"{name}_quant" in catalog.nodes:
            names.append(f"{name}_quant")
        else:
            names += meant.get(name, [] if reference is not None and name in reference.nodes else [name])
    return catalog.names(names)
