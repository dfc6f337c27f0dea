"""Open a model from whatever form it comes in."""

import os
import re
import sys
from pathlib import Path

import onnx
import onnx_ir as ir

from onnxlab.errors import LoadError
from onnxlab.formats.arrays import Array
from onnxlab.graph import hub
from onnxlab.graph.atomic import user_path
from onnxlab.graph.formats import format_of, parse_bytes, parse_model_text, read_file
from onnxlab.graph.limits import require_within_limits
from onnxlab.graph.proto import from_proto
from onnxlab.graph.surgeon import export_proto


def load(source: object) -> ir.Model:
    """Open `source`, which stays as it is. An invalid graph opens too; what is no graph at all is a `LoadError`."""
    weights: dict[str, Array] = {}
    proto, path = _read(source, weights)
    try:
        model = from_proto(proto, path, weights)
    except (ir.serde.SerdeError, ValueError, TypeError, IndexError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        raise LoadError(f"The model is malformed: {cause}. Export it again.") from error
    require_within_limits(model)
    return model


def address_of(source: object) -> str | None:
    """The text that loads `source` again, if it came from a file."""
    if isinstance(source, str) and (source.startswith("hf://") or format_of(source)):
        return None if format_of(source) else source
    return str(user_path(source).absolute()) if isinstance(source, str | os.PathLike) else None


def _read(source: object, weights: dict[str, Array]) -> tuple[onnx.ModelProto, Path | None]:
    if isinstance(source, onnx.ModelProto):
        proto = onnx.ModelProto()
        proto.CopyFrom(source)
        return proto, None
    if isinstance(source, bytes | bytearray | memoryview):
        return parse_bytes(bytes(source), "The data"), None
    if isinstance(source, str) and source.startswith("hf://"):
        return hub.download(source, weights)
    if isinstance(source, str) and (form := format_of(source)):
        return parse_model_text(source, "The text", form), None
    if isinstance(source, str) and re.match("https?://", source):
        raise LoadError(f"{source} is a URL. Download the file, or name it as hf://owner/repo/file.onnx.")
    if isinstance(source, str | os.PathLike):
        path = user_path(source).absolute()
        return read_file(path, weights), path
    # Whoever holds a GraphSurgeon graph has imported the library, so nobody else need pay for that.
    if (surgeon := sys.modules.get("onnx_graphsurgeon")) and isinstance(source, surgeon.Graph):
        return export_proto(source), None
    raise LoadError(
        f"Cannot load a {type(source).__name__}. Pass a path, bytes, a ModelProto, a GraphSurgeon graph, "
        "ONNX text, or hf://owner/repo/file.onnx."
    )
