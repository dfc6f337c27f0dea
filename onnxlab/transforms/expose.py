"""Make inner tensors outputs of the model."""

from collections.abc import Iterable

import onnx_ir as ir

from onnxlab.errors import InputError, TransformError
from onnxlab.graph.elements import Catalog, Tensor
from onnxlab.graph.order import is_undefined
from onnxlab.graph.walk import name_of
from onnxlab.infer import facts
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.site import Known


def expose(catalog: Catalog, known: Known, tensors: str | Tensor | Iterable[str | Tensor]) -> Changes:
    """`catalog` is that of the model to change."""
    items = tensors if isinstance(tensors, Iterable) and not isinstance(tensors, str) else [tensors]
    names = [item.name if isinstance(item, Tensor) else item for item in items]
    for name in names:
        if not isinstance(name, str):
            raise InputError(f"Expected a tensor or a tensor's name, and got {name!r}.")
    return Changes(_expose(catalog.model.graph, known, catalog.tensor(name)._value) for name in dict.fromkeys(names))


def _expose(graph: ir.Graph, known: Known, value: ir.Value) -> Change:
    owner = name_of(value.producer() or value)
    if value.graph is graph and value.is_graph_output():
        return Change(owner, False, f"{value.name!r} is an output already.", "unchanged", {"tensor": value.name})
    if is_undefined(value):
        raise TransformError(f"Nothing produces {value.name!r}, so it cannot be an output. Fix that with model.edit.")
    what = f"{value.name!r}, from node {owner!r}," if value.producer() else repr(value.name)
    if value.graph is not graph:
        raise TransformError(
            f"{what} lies in a subgraph or a function, which the model's outputs cannot reach. "
            "Expose an output of the node that holds or calls it."
        )
    fact = known[name_of(value)]
    shape = facts.shape_of(fact)
    if fact.type is None or (shape is None and not facts.kind_of(fact)):
        raise TransformError(
            f"{what} has no known {'type' if fact.type is None else 'rank'}, which ONNX requires of an output. "
            "Declare it with model.edit, or read its values with model.run(outputs=...)."
        )
    if not value.is_graph_input():
        value.type, value.shape = fact.type, None if shape is None else ir.Shape(shape)
    graph.outputs.append(value)
    message = f"{value.name!r} is an output now, of type {facts.text_of(fact)}."
    return Change(owner, True, message, "exposed", {"tensor": value.name, "type": facts.text_of(fact)})
