"""To and from ONNX GraphSurgeon."""

from typing import TYPE_CHECKING

import onnx
import onnx_ir as ir

from onnxlab.errors import LoadError
from onnxlab.graph.proto import to_proto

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
    import onnx_graphsurgeon as gs

    return gs.import_onnx(to_proto(model))
