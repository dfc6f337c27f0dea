"""To and from ONNX GraphSurgeon."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.errors import LoadError
from onnxlab.formats.arrays import Array
from onnxlab.graph.proto import to_proto
from onnxlab.graph.shelf import Shelf, location_of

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
    for root in (graph, *graph.functions):
        for part in (root, *root.subgraphs(recursive=True)):
            attributes = (value for node in part.nodes for value in node.attrs.values())
            for constant in (*part.tensors().values(), *attributes):
                lazy = getattr(constant, "_values", None)
                if isinstance(lazy, gs.ir.tensor.LazyValues) and (location := location_of(lazy.tensor)):
                    lazy.load = partial(_read, shelf[location])
                    constant.data_location = None  # Or values that were read would be exported as external.
    return graph


def _read(tensor: ir.TensorProtocol) -> Array:
    return np.array(tensor.numpy())
