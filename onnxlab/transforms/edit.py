"""Let a user's function change a model as a GraphSurgeon graph, and restore what GraphSurgeon drops."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import onnx_ir as ir

from onnxlab.errors import InputError, LoadError, TransformError
from onnxlab.graph.copy import working_copy
from onnxlab.graph.proto import from_proto, to_proto
from onnxlab.graph.restore import SavedMetadata, for_graphsurgeon
from onnxlab.graph.shelf import Shelf
from onnxlab.graph.surgeon import export_proto, import_proto
from onnxlab.infer.stale import drop_stale_shapes
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.changes import Changes, differences
from onnxlab.transforms.declarations import correct_declarations

if TYPE_CHECKING:
    import onnx_graphsurgeon as gs


def edit(model: ir.Model, change: Callable[["gs.Graph"], object]) -> tuple[ir.Model, Changes]:
    """`model` may be broken, and stays as it is. The result may not have a cycle or an undefined tensor."""
    import onnx_graphsurgeon as gs
    from onnx_graphsurgeon.logger import G_LOGGER

    if not callable(change):
        raise InputError("`edit` takes a function, which it calls with a GraphSurgeon graph to change.")
    shelf = Shelf()
    original = to_proto(model, shelf)
    try:
        with G_LOGGER.suppress():  # It warns of types that pass through it unharmed.
            graph = import_proto(for_graphsurgeon(original), shelf)
    except Exception as error:  # GraphSurgeon has no one class for its errors.
        raise TransformError(f"GraphSurgeon cannot take this model: {error}") from error
    saved = SavedMetadata(original, graph)
    returned = change(graph)
    graph = returned if isinstance(returned, gs.Graph) else graph
    try:
        edited = from_proto(saved.restore(graph, export_proto), shelf=shelf)
    except LoadError as error:
        raise TransformError(f"The edit leaves no model. {error}") from error
    edited.graph.meta.update(model.graph.meta)
    edited = working_copy(edited, TransformError)
    drop_stale_shapes(edited, signature)
    return edited, Changes([*differences(model, edited), *correct_declarations(edited)])
