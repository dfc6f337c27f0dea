"""Open a model from whatever form it comes in."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import onnx
import onnx_ir as ir
from google.protobuf.message import DecodeError

from onnxlab.errors import LoadError, suggestion
from onnxlab.graph import hub
from onnxlab.graph.limits import TOO_DEEP, require_shallow_text, require_within_limits
from onnxlab.graph.proto import from_proto
from onnxlab.graph.surgeon import export_proto

Parsed = TypeVar("Parsed")

_TEXT_SUFFIXES = (".onnxtxt", ".onnxtext", ".txt")
_IMPOSTORS = (
    (rb"\s*\Z", "is empty. Export or download the model again"),
    (rb"version https://git-lfs", "is a Git LFS pointer, not the model. Run `git lfs pull`"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)", "is a web page, not a model. Download the raw file"),
    (rb"PK\x03\x04", "is a zip archive, such as a PyTorch checkpoint. Unpack it, or use torch.onnx.export"),
    (rb"\x80[\x02-\x05]", "is a pickle, such as a PyTorch checkpoint. Export it with torch.onnx.export"),
    (rb"\x1f\x8b", "is a gzip archive. Unpack it"),
    (rb'(?s).{8}\{"', "is a safetensors file, which has weights and no graph. Export the model to ONNX"),
    (rb"(?s).{4}ORTM", "is in ONNX Runtime's own .ort format. Open the .onnx file that it was made from"),
    (rb"(\xef\xbb\xbf)?\s*(#|<\s*\w+\s*:)", "is ONNX text. Pass it as a str, or name the file *.onnxtxt"),
)


def load(source: object) -> ir.Model:
    """Open `source`, which stays as it is. An invalid graph opens too; what is no graph at all is a `LoadError`."""
    proto, folder = _read(source)
    try:
        model = from_proto(proto, folder)
    except (ir.serde.SerdeError, ValueError, TypeError, IndexError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        raise LoadError(f"The model is malformed: {cause}. Export it again.") from error
    require_within_limits(model)
    return model


def address_of(source: object) -> str | None:
    """The text that loads `source` again, if it came from a file."""
    if isinstance(source, str) and (source.startswith("hf://") or _is_text(source)):
        return None if _is_text(source) else source
    return str(Path(source).expanduser().absolute()) if isinstance(source, str | os.PathLike) else None


def _is_text(source: str) -> bool:
    return "=>" in source and "{" in source


def _read(source: object) -> tuple[onnx.ModelProto, Path | None]:
    if isinstance(source, onnx.ModelProto):
        proto = onnx.ModelProto()
        proto.CopyFrom(source)
        return proto, None
    if isinstance(source, bytes | bytearray | memoryview):
        return _parse_bytes(bytes(source), "The data"), None
    if isinstance(source, str) and source.startswith("hf://"):
        return hub.download(source, _read_file)
    if isinstance(source, str) and _is_text(source):
        return parse_text(source, "The text", onnx.parser.parse_model), None
    if isinstance(source, str) and re.match("https?://", source):
        raise LoadError(f"{source} is a URL. Download the file, or name it as hf://owner/repo/file.onnx.")
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser().absolute()
        return _read_file(path), path.parent
    # Whoever holds a GraphSurgeon graph has imported the library, so nobody else need pay for that.
    if (surgeon := sys.modules.get("onnx_graphsurgeon")) and isinstance(source, surgeon.Graph):
        return export_proto(source), None
    raise LoadError(
        f"Cannot load a {type(source).__name__}. Pass a path, bytes, a ModelProto, a GraphSurgeon graph, "
        "ONNX text, or hf://owner/repo/file.onnx."
    )


def _read_file(path: Path) -> onnx.ModelProto:
    try:
        if path.is_dir():
            raise LoadError(f"{path} is a folder. Name the model's file.{suggestion('model.onnx', _models_in(path))}")
        if not path.is_file():
            raise LoadError(f"There is no file {path}.{suggestion(path.name, _models_in(path.parent))}")
        if path.stat().st_size >= 2**31:
            raise LoadError(
                f"{path} is over 2 GB, which no ONNX file can be. If it holds weights, open the graph's file."
            )
        if path.suffix.lower() in _TEXT_SUFFIXES:
            return parse_text(path.read_text(encoding="utf-8-sig"), str(path), onnx.parser.parse_model)
        return _parse_bytes(path.read_bytes(), str(path))
    except UnicodeDecodeError as error:
        raise LoadError(f"{path} is not UTF-8 text. Save it as UTF-8, or name a binary model *.onnx.") from error
    except OSError as error:
        raise LoadError(f"Cannot read {path}: {error.strerror}.") from error


def _models_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("*.[oO][nN][nN][xX]*"))


def _parse_bytes(data: bytes, what: str) -> onnx.ModelProto:
    proto = onnx.ModelProto()
    try:
        proto.ParseFromString(data)
    except DecodeError as error:
        if "depth" in str(error).lower():
            raise LoadError(f"{what} {TOO_DEEP}.") from error
        proto.Clear()
    if proto.HasField("graph"):
        return proto
    known = (verdict for pattern, verdict in _IMPOSTORS if re.match(pattern, data[:256]))
    raise LoadError(f"{what} {next(known, 'is truncated, or is not an ONNX model. Export or download it again')}.")


def parse_text(text: str, what: str, parser: Callable[[str], Parsed]) -> Parsed:
    if not text.strip():
        raise LoadError(f"{what} is empty. Export or write the model again.")
    require_shallow_text(text, what)
    try:
        return parser(text.removeprefix("\ufeff"))
    except (onnx.parser.ParseError, ValueError, IndexError) as error:
        detail = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise LoadError(f"{what} is not in ONNX's text format: {detail.strip()}") from error
