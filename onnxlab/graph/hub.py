"""Models on the Hugging Face Hub."""

import re
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import onnx

from onnxlab.errors import LoadError
from onnxlab.formats.arrays import Array
from onnxlab.graph.formats import read_file
from onnxlab.graph.shelf import locations
from onnxlab.graph.weight_files import is_local

# As the Hub's own addresses have it: a slash in a revision is written %2F, except in that of a pull request.
_ADDRESS = re.compile(r"hf://(?P<repo>[^/@]+/[^/@]+)(@(?P<revision>refs/(pr|convert)/[^/]+|[^/]+))?/(?P<file>.+)")


def download(address: str, weights: dict[str, Array]) -> tuple[onnx.ModelProto, Path]:
    """Fetch `hf://owner/repo@revision/file` and its external weights. Returns the model and its file in the cache.

    `weights` is that of `read_file`.
    """
    if (parts := _ADDRESS.fullmatch(address)) is None:
        raise LoadError(
            f"{address!r} names no file. Write hf://owner/repo/file.onnx, or hf://owner/repo@revision/file.onnx."
        )
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise LoadError(f"Loading {address} needs huggingface_hub. Run `pip install huggingface_hub`.") from error

    def fetch(file: PurePosixPath, revision: str | None) -> Path:
        try:
            return Path(hf_hub_download(parts["repo"], str(file), revision=revision))
        except Exception as error:  # The library passes on the errors of whichever HTTP client it uses.
            raise LoadError(f"Cannot download {file} from {parts['repo']}: {error}") from error

    file, revision = PurePosixPath(parts["file"]), parts["revision"] and unquote(parts["revision"])
    path = fetch(file, revision)
    proto = read_file(path, weights)
    for location in filter(is_local, sorted(locations(proto) - weights.keys())):  # The others are refused on opening.
        fetch(file.parent / location, revision)
    return proto, path
