"""Parse the forms that an ONNX model is stored in: binary, ONNX text, JSON and textproto."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import onnx
from google.protobuf import json_format, text_format
from google.protobuf.message import DecodeError

from onnxlab.errors import LoadError, suggestion
from onnxlab.formats.arrays import Array
from onnxlab.graph.decode import decode
from onnxlab.graph.limits import TOO_DEEP, require_shallow_text

Parsed = TypeVar("Parsed")

TEXT_FORMATS = {
    **dict.fromkeys((".onnxtxt", ".onnxtext", ".txt"), "onnxtxt"),
    **dict.fromkeys((".json", ".onnxjson"), "json"),
    **dict.fromkeys((".textproto", ".txtpb", ".pbtxt", ".prototxt"), "textproto"),
}
OTHER_FORMATS = {
    suffix: name
    for name, suffixes in {
        "ONNX Runtime's own format": ".ort",
        "external data": ".data .onnx_data",
        "a PyTorch file": ".pt .pth .pt2 .pte .ptl .ckpt .torchscript",
        "a TensorRT engine": ".engine .plan .trt",
        "another framework's model": ".tflite .keras .h5 .hdf5 .mlmodel .mlpackage .gguf .safetensors .xml .dlc .rknn",
        "Python data": ".npy .npz .pkl .pickle .joblib",
        "an archive": ".zip .gz .tgz .tar .bz2 .xz .zst .7z",
        "a document": ".py .ipynb .html .htm .svg .png .pdf .csv .md .yaml .yml",
    }.items()
    for suffix in suffixes.split()
}
"""What the suffixes promise that no ONNX file should have."""

_IMPOSTORS = (
    (rb"\s*\Z", "is empty. Export or download the model again"),
    (rb"version https://git-lfs", "is a Git LFS pointer, not the model. Run `git lfs pull`"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)", "is a web page, not a model. Download the raw file"),
    (rb"PK\x03\x04", "is a zip archive, such as a PyTorch checkpoint. Unpack it, or use torch.onnx.export"),
    (rb"\x80[\x02-\x05]", "is a pickle, such as a PyTorch checkpoint. Export it with torch.onnx.export"),
    (rb"\x1f\x8b", "is a gzip archive. Unpack it"),
    (rb'(?s).{8}\{"', "is a safetensors file, which has weights and no graph. Export the model to ONNX"),
    (rb"(?s).{4}ORTM", "is in ONNX Runtime's own .ort format. Open the .onnx file that it was made from"),
    (rb'(\xef\xbb\xbf)?\s*\{\s*"', "is JSON. If it is a model, pass it as a str, or name the file *.json"),
    (rb"(\xef\xbb\xbf)?\s*ir_version\s*:", "is a textproto. Pass it as a str, or name the file *.textproto"),
    (rb"(\xef\xbb\xbf)?\s*(#|<\s*\w+\s*:)", "is ONNX text. Pass it as a str, or name the file *.onnxtxt"),
)


def read_file(path: Path, weights: dict[str, Array] | None = None) -> onnx.ModelProto:
    """With `weights`, the bytes of large initializers go there, by made-up external locations."""
    try:
        if path.is_dir():
            raise LoadError(f"{path} is a folder. Name the model's file.{suggestion('model.onnx', _models_in(path))}")
        if not path.is_file():
            raise LoadError(f"There is no file {path}.{suggestion(path.name, _models_in(path.parent))}")
        if path.stat().st_size >= 2**31:
            raise LoadError(
                f"{path} is over 2 GB, which no ONNX file can be. If it holds weights, open the graph's file."
            )
        if by_suffix := TEXT_FORMATS.get(path.suffix.lower()):
            text = path.read_text(encoding="utf-8-sig")
            return parse_model_text(text, str(path), format_of(text) or by_suffix)
        proto = None if weights is None else decode(path, weights)
        return parse_bytes(path.read_bytes(), str(path)) if proto is None else proto
    except UnicodeDecodeError as error:
        raise LoadError(f"{path} is not UTF-8 text. Save it as UTF-8, or name a binary model *.onnx.") from error
    except OSError as error:
        raise LoadError(f"Cannot read {path}: {error.strerror}.") from error


def _models_in(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("*.[oO][nN][nN][xX]*"))


def parse_bytes(data: bytes, what: str) -> onnx.ModelProto:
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


def format_of(text: str) -> str | None:
    """The format of a model's text. `None` for any other, such as a path."""
    if re.match(r'\ufeff?\s*\{\s*"', text):
        return "json"
    if re.match(r"\ufeff?(\s|#[^\n]*\n)*+(ir_version\s*:|producer_name\s*:|graph\s*:?\s*\{)", text) and "{" in text:
        return "textproto"
    return "onnxtxt" if "=>" in text and "{" in text else None


def parse_model_text(text: str, what: str, form: str) -> onnx.ModelProto:
    if form == "onnxtxt" or not text.strip():
        return parse_text(text, what, onnx.parser.parse_model)
    proto, name = onnx.ModelProto(), "JSON" if form == "json" else form
    try:
        (json_format.Parse if form == "json" else text_format.Parse)(text.removeprefix("\ufeff"), proto)
    except (json_format.ParseError, text_format.ParseError, RecursionError) as error:
        if re.search("too deep|recursion", str(error), re.IGNORECASE):
            raise LoadError(f"{what} {TOO_DEEP}.") from error
        raise LoadError(f"{what} is not an ONNX model in {name}: {str(error).splitlines()[0][:300]}") from error
    if not proto.HasField("graph"):
        raise LoadError(f"{what} is {name} without a graph, so it is no ONNX model.")
    return proto


def parse_text(text: str, what: str, parser: Callable[[str], Parsed]) -> Parsed:
    if not text.strip():
        raise LoadError(f"{what} is empty. Export or write the model again.")
    require_shallow_text(text, what)
    try:
        return parser(text.removeprefix("\ufeff"))
    except (onnx.parser.ParseError, ValueError, IndexError) as error:
        detail = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise LoadError(f"{what} is not in ONNX's text format: {detail.strip()}") from error
