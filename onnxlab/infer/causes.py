"""What is wrong with one node, as the inference finds it."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from onnxlab.errors import InferenceError

_NOISE = re.compile(r"\[\w+Error\] |\(op_type:[^)]*\): |Inference error\(s\): |\s*==> Context:.*", re.DOTALL)


class Cause(NamedTuple):
    """A problem without its node."""

    kind: str
    text: str
    figures: Mapping[str, object] = {}


class NodeError(InferenceError):
    """Ends the inference of one node."""

    def __init__(self, kind: str, text: str, /, **figures: object) -> None:
        super().__init__(text)
        self.cause = Cause(kind, text, figures)


def onnx_message(error: Exception) -> str:
    """One of ONNX's errors as a sentence."""
    return " ".join(_NOISE.sub("", str(error)).split()).rstrip(".") + "."
