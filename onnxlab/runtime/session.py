"""One ONNX Runtime session, with NumPy arrays of every dtype going in and out."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import onnx

from onnxlab.errors import DeviceError, OnnxLabError
from onnxlab.graph.weights import Array
from onnxlab.runtime.devices import Device
from onnxlab.runtime.failures import load_failure, run_failure
from onnxlab.runtime.stopping import StoppedError, is_stopped, run_options

Values = dict[str, Any]
"""Arrays by tensor name. A sequence is a list of arrays, and an empty optional is `None`."""
Configure = Callable[[Any], None]
"""Changes the `SessionOptions`."""

_UNSAFE = ["FuseFp16InitializerToFp32NodeTransformer"]  # It can end the process: see `crash.py`.


class Session:
    def __init__(
        self,
        proto: onnx.ModelProto,
        weights: Mapping[str, Array],
        device: Device,
        *,
        optimize: bool = True,
        optimizer: bool = True,
        tf32: bool = True,
        configure: Configure | None = None,
        lent: Mapping[str, Array] | None = None,
    ) -> None:
        """Load `proto`, which is changed on the way. The runtime copies its external weights from `weights`.

        `lent` holds inputs that are the same in every run.
        """
        import onnxruntime as ort

        if is_stopped():  # Loading cannot be interrupted.
            raise StoppedError
        self._device, self._lent = device, lent or {}
        self._outputs = [info.name for info in proto.graph.output]
        self._inputs = {info.name: _numpy_dtype(info.type) for info in proto.graph.input}
        self._widened = _widen_interface(proto.graph)
        options = ort.SessionOptions()
        options.log_severity_level = 4
        if not optimize:
            # Constants are still folded: a kernel sums in another order when its weight is not one.
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
            # Such sessions take turns: one that kept its memory, or its threads spinning, would starve the next.
            options.enable_cpu_mem_arena = False
            options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        if not optimizer:
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        if configure is not None:
            configure(options)
        try:
            if weights:
                sizes = [data.size for data in weights.values()]
                options.add_external_initializers_from_files_in_memory(list(weights), list(weights.values()), sizes)
            self.runtime = device.load(proto.SerializeToString(), options, tf32=tf32, disabled_optimizers=_UNSAFE)
        except DeviceError:
            raise
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise load_failure(error, device, proto.graph) from error

    def feeds(self, values: Mapping[str, Any]) -> Values:
        """What the runtime takes, picked from `values`."""
        values = {**values, **self._lent} if self._lent else values
        return {
            f"{name}/wide" if name in self._widened else name: convert(
                values[name], np.dtype(np.float32) if name in self._widened else dtype
            )
            for name, dtype in self._inputs.items()
        }

    def run(self, values: Mapping[str, Any], options: Any = None) -> Values:
        results = dict(zip(self._outputs, self.run_feeds(self.feeds(values), options), strict=True))
        return {name: convert(value, self._widened.get(name)) for name, value in results.items()}

    def run_feeds(self, feeds: Values, options: Any = None) -> list[Any]:
        try:
            return list(self.runtime.run(None, feeds, options or run_options()))
        except Exception as error:
            raise self.failure(error) from error

    def failure(self, error: Exception) -> OnnxLabError:
        """Our error for what a run of `runtime` raised. If the run was cancelled, this raises `StoppedError`."""
        if is_stopped():
            raise StoppedError from None
        return run_failure(error, self._device)


def size_of(values: Mapping[str, Any]) -> int:
    """In bytes."""
    return sum(np.asarray(item).nbytes for v in values.values() for item in (v if isinstance(v, list) else [v]))


def _numpy_dtype(type_: onnx.TypeProto) -> np.dtype[Any] | None:
    while (kind := type_.WhichOneof("value")) in ("sequence_type", "optional_type"):
        type_ = getattr(type_, kind).elem_type
    return onnx.helper.tensor_dtype_to_np_dtype(type_.tensor_type.elem_type) if type_.tensor_type.elem_type else None


def convert(value: Any, dtype: np.dtype[Any] | None) -> Any:
    if dtype is None or value is None:
        return value
    if isinstance(value, list):
        return [convert(item, dtype) for item in value]
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(value, dtype)


def _widen_interface(graph: onnx.GraphProto) -> dict[str, np.dtype[Any]]:
    """The runtime takes and gives no bfloat16, float8 or int4 arrays. float32 holds each of their values exactly."""
    widened = {}
    for info, is_input in [*((info, True) for info in graph.input), *((info, False) for info in graph.output)]:
        dtype, tensor = _numpy_dtype(info.type), info.type.tensor_type
        if dtype is None or dtype.type.__module__ == "numpy" or not info.type.HasField("tensor_type"):
            continue
        name, wide = info.name, f"{info.name}/wide"
        if name not in widened:
            graph.value_info.append(info)
        if is_input:
            graph.node.insert(0, onnx.helper.make_node("Cast", [wide], [name], wide, to=tensor.elem_type))
        elif name not in widened:
            graph.node.append(onnx.helper.make_node("Cast", [name], [wide], wide, to=onnx.TensorProto.FLOAT))
        info.name, tensor.elem_type, widened[name] = wide, onnx.TensorProto.FLOAT, dtype
    return widened
