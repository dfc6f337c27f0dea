"""See an ONNX model, cast it, see where and why it breaks, fix it, and prove the fix."""

import pkgutil
from typing import TYPE_CHECKING, Any

from onnxlab.errors import DeviceError, InferenceError, InputError, LoadError, OnnxLabError, RunError, TransformError

if TYPE_CHECKING:
    from onnxlab import course, examples
    from onnxlab.accuracy import metrics
    from onnxlab.accuracy.compare import compare
    from onnxlab.difference.result import diff
    from onnxlab.graph.selection import Selection
    from onnxlab.infer.rules import elementwise, register_op
    from onnxlab.infer.tensor_type import TensorType
    from onnxlab.model import Model, infer_function, load
    from onnxlab.runtime.device_status import devices
    from onnxlab.runtime.recording import record
    from onnxlab.search.autocast import autocast
    from onnxlab.transforms.cast_resize_io import cast_resize_io_in_place as cast_resize_io
    from onnxlab.widgets.explorer import explore

__all__ = [
    "DeviceError",
    "InferenceError",
    "InputError",
    "LoadError",
    "Model",
    "OnnxLabError",
    "RunError",
    "Selection",
    "TensorType",
    "TransformError",
    "autocast",
    "cast_resize_io",
    "compare",
    "course",
    "devices",
    "diff",
    "elementwise",
    "examples",
    "explore",
    "infer_function",
    "load",
    "metrics",
    "record",
    "register_op",
]

# Each name is imported on first use, so that a script pays for no widget, plotting or runtime library it does not need.
_HOMES = {
    "Model": "model:Model",
    "Selection": "graph.selection:Selection",
    "TensorType": "infer.tensor_type:TensorType",
    "autocast": "search.autocast:autocast",
    "cast_resize_io": "transforms.cast_resize_io:cast_resize_io_in_place",
    "compare": "accuracy.compare:compare",
    "course": "course",
    "devices": "runtime.device_status:devices",
    "diff": "difference.result:diff",
    "elementwise": "infer.rules:elementwise",
    "examples": "examples",
    "explore": "widgets.explorer:explore",
    "infer_function": "model:infer_function",
    "load": "model:load",
    "metrics": "accuracy.metrics",
    "record": "runtime.recording:record",
    "register_op": "infer.rules:register_op",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one that this function supplies.

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'onnxlab' has no attribute {name!r}")
        return pkgutil.resolve_name(f"onnxlab.{_HOMES[name]}")


def __dir__() -> list[str]:
    return list(__all__)
