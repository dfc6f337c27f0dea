"""Models on the Hugging Face Hub."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

import onnx

from onnxlab.errors import LoadError
from onnxlab.graph.names import proto_bodies


def download(address: str, read: Callable[[Path], onnx.ModelProto]) -> tuple[onnx.ModelProto, Path]:
    """Fetch `hf://owner/repo/file` and its external weights. Gives the model, and its folder in the cache."""
    parts = address.removeprefix("hf://").split("/", 2)
    if len(parts) < 3 or not all(parts):
        raise LoadError(f"{address!r} names no file. Write hf://owner/repo/file.onnx.")
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise LoadError(f"Loading {address} needs huggingface_hub. Run `pip install huggingface_hub`.") from error

    def fetch(file: PurePosixPath) -> Path:
        try:
            return Path(hf_hub_download(f"{parts[0]}/{parts[1]}", str(file)))
        except Exception as error:  # The library passes on the errors of whichever HTTP client it uses.
            raise LoadError(f"Cannot download {file} from {parts[0]}/{parts[1]}: {error}") from error

    file = PurePosixPath(parts[2])
    path = fetch(file)
    proto = read(path)
    for location in sorted(_weight_files(proto)):
        if not location.is_absolute() and ".." not in location.parts:  # The others are refused on opening.
            fetch(file.parent / location)
    return proto, path.parent


def _weight_files(proto: onnx.ModelProto) -> set[PurePosixPath]:
    bodies = proto_bodies(proto)
    tensors = [weight for body in bodies if isinstance(body, onnx.GraphProto) for weight in body.initializer]
    tensors += [attribute.t for body in bodies for node in body.node for attribute in node.attribute]
    return {PurePosixPath(entry.value) for t in tensors for entry in t.external_data if entry.key == "location"}
