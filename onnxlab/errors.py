"""The exceptions that onnxlab raises."""

import difflib
from collections.abc import Iterable


class OnnxLabError(Exception):
    """Base of every error that onnxlab raises on purpose."""


class LoadError(OnnxLabError):
    """The source is not a model that can be opened."""


class InputError(OnnxLabError):
    """An argument, a name or an input tensor is not what the model needs."""


class InferenceError(OnnxLabError):
    """Types or shapes contradict each other."""


class TransformError(OnnxLabError):
    """A transform cannot give a correct model."""

    def __init__(self, message: str, node: str = "") -> None:
        super().__init__(message)
        self.node = node


class DeviceError(OnnxLabError):
    """A device is unknown, missing, or fails to start."""


class RunError(OnnxLabError):
    """ONNX Runtime cannot load or run the model."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the known name nearest to a wrong one. Empty if none is near."""
    names = list(known)
    # People type the last part of a scoped name, which is not close to the whole by any edit distance.
    near = [other for other in names if other.endswith(f"/{name}")] or difflib.get_close_matches(name, names, n=1)
    return f" Did you mean {near[0]!r}?" if near else ""
