"""To and from ONNX GraphSurgeon."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.errors import LoadError
from onnxlab.graph.proto import Shelf, to_proto
from onnxlab.graph.weights import Array

if TYPE_CHECKING:
    import onnx_graphsurgeon as gs


def export_proto(graph: "gs.Graph") -> onnx.ModelProto:
    import onnx_graphsurgeon as gs

    try:
        proto: onnx.ModelProto = gs.export_onnx(graph, do_type_check=False)
    except Exception as error:  # GraphSurgeon has no one class for its errors.
        raise LoadError(f"GraphSurgeon cannot export this graph: {error}") from error
    if getattr(graph, "ir_version", None) is None:
        # The export stamps the newest IR version, which ONNX Runtime may not know yet. Weights need version 4.
        oldest = onnx.helper.find_min_ir_version_for(proto.opset_import, ignore_unknown=True)
        proto.ir_version = max(oldest, 8 if proto.functions else 4)
    return proto


def to_graphsurgeon(model: ir.Model) -> "gs.Graph":
    return import_proto(to_proto(model), Shelf())


def import_proto(proto: onnx.ModelProto, shelf: Shelf) -> "gs.Graph":
    """A weight on `shelf` is copied when its values are first read. One that never is gets exported as it came."""
    import onnx_graphsurgeon as gs

    graph = gs.import_onnx(proto)
    for constant in (
        tensor for part in (graph, *graph.subgraphs(recursive=True)) for tensor in part.tensors().values()
    ):
        lazy = getattr(constant, "_values", None)
        for entry in lazy.tensor.external_data if isinstance(lazy, gs.ir.tensor.LazyValues) else ():
            if entry.key == "location":
                lazy.load = partial(_read, shelf[entry.value])  # type: ignore[union-attr]
    return graph


def _read(tensor: ir.TensorProtocol) -> Array:
    return np.array(tensor.numpy())
