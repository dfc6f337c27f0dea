"""Give a node or a tensor another name."""

import copy

import onnx
import onnx_ir as ir

from onnxlab.errors import InputError, TransformError, suggestion
from onnxlab.graph.elements import Catalog, Node, Tensor
from onnxlab.graph.names import proto_bodies
from onnxlab.graph.proto import TRAINING
from onnxlab.graph.walk import name_of
from onnxlab.transforms.changes import Change, Changes

_ANNOTATION = "quant_parameter_tensor_names"  # Where onnx-ir keeps the names of a tensor's scale and zero point.


def rename(catalog: Catalog, old: str | Node | Tensor, new: str) -> Changes:
    """`catalog` is that of the model to change."""
    name = old.name if isinstance(old, Node | Tensor) else old
    if not isinstance(name, str):
        raise InputError(f"Expected a node, a tensor or the name of one, and got {old!r}.")
    node = None if isinstance(old, Tensor) else catalog.nodes.get(name)
    value = None if isinstance(old, Node) else catalog.values.get(name)
    if node is None and value is None:
        kind = "node or tensor" if isinstance(old, str) else type(old).__name__.lower()
        raise InputError(f"The model has no {kind} {name!r}.{suggestion(name, [*catalog.nodes, *catalog.values])}")
    if not isinstance(new, str) or not new or new.encode(errors="replace").decode() != new:
        raise InputError(f"{name!r} cannot be named {new!r}. Give it a text that is not empty.")
    if new == name:
        return Changes([Change(name, False, "Has that name already.", "unchanged")])
    for kind, thing, taken in (("node", node, catalog.nodes), ("tensor", value, catalog.values)):
        if thing is not None and new in taken:
            raise InputError(f"{name!r} cannot be named {new!r}, as another {kind} is. Rename that one first.")
    records, names = [], {"old": name, "new": new}
    if node is not None:
        node._node.name = new
        records.append(Change(new, True, f"Was named {name!r}.", "renamed_node", names))
    if value is not None:
        _rename_tensor(catalog, value, new)
        message = f"Tensor {name!r} is named {new!r} now."
        records.append(Change(name_of(value.producer() or value), True, message, "renamed_tensor", names))
    return Changes(records)


def _rename_tensor(catalog: Catalog, value: ir.Value, new: str) -> None:
    old = name_of(value)
    if old in _named_in_training(catalog.model):
        raise TransformError(f"The model's training_info refers to {old!r}. Remove it from the protobuf first.")
    # A weight's tensor carries the name too, and other models share it. Its copy still shares the values.
    value.const_value = copy.copy(value.const_value)
    value.name = new
    for other in catalog.values.values():
        if notes := other.meta.get(_ANNOTATION):
            other.meta[_ANNOTATION] = {key: new if name == old else name for key, name in notes.items()}


def _named_in_training(model: ir.Model) -> set[str]:
    names: set[str] = set()
    for info in map(onnx.TrainingInfoProto.FromString, model.graph.meta.get(TRAINING, ())):
        graphs = proto_bodies(onnx.ModelProto(graph=info.algorithm))
        names.update(name for graph in graphs for node in graph.node for name in node.input)
        names.update(name for b in (*info.initialization_binding, *info.update_binding) for name in (b.key, b.value))
    return names
