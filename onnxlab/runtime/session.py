"""One ONNX Runtime session, with NumPy arrays of every dtype going in and out."""

import math
from collections.abc import Container, Iterator, Mapping
from functools import partial
from pathlib import Path
from threading import Lock
from types import MappingProxyType
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.graph.names import proto_bodies
from onnxlab.graph.weights import raw_bytes
from onnxlab.runtime.config import PRODUCTION, Config
from onnxlab.runtime.devices import Device
from onnxlab.runtime.failures import EndlessRunError, load_failure, run_failure
from onnxlab.runtime.runner import LocalRunner, TimeLimitError, open_runner
from onnxlab.runtime.stopping import loop_limit_s
from onnxlab.runtime.worker.client import BackendError, WorkerEndedError

Values = dict[str, Any]
"""Arrays by tensor name. A sequence is a list of arrays, and an empty optional is `None`."""
Weights = Mapping[str, ir.TensorProtocol]

_NONE: Weights = MappingProxyType({})


class Session:
    def __init__(
        self,
        proto: onnx.ModelProto,
        device: Device,
        config: Config = PRODUCTION,
        files: Weights = _NONE,
        fed: Weights = _NONE,
    ) -> None:
        """Load `proto`, which is changed on the way.

        `files` has its external weights by location, and `fed` the inputs that are the same in every run.
        """
        self._device = device
        self._outputs = [info.name for info in proto.graph.output]
        self._inputs = {info.name: _numpy_dtype(info.type) for info in proto.graph.input if info.name not in fed}
        self._widened = _widen_interface(proto.graph)
        data = proto.SerializeToString()
        bodies = proto_bodies(proto) if b"Loop" in data else ()
        self._loops = [node.name for body in bodies for node in body.node if node.op_type == "Loop"]
        target, arrays = device.target(tf32=config.tf32), partial(_arrays, files, fed)
        self._open = partial(open_runner, data, target, config, arrays)
        self._reloads = config.reloads
        self._unused = Lock()
        """Is taken by the first call, which has the session as it was loaded."""
        try:
            self._runner = self._open()
        except (BackendError, WorkerEndedError) as error:
            raise load_failure(error, device, proto.graph) from error
        device.require_started(self._runner.loaded)
        self.placement = self._runner.loaded.placement

    @property
    def runtime(self) -> Any:
        """The `InferenceSession`, of one that is in this process."""
        assert isinstance(self._runner, LocalRunner)
        return self._runner.backend.session

    def run(self, values: Mapping[str, Any], **local: Any) -> Values:
        """The inputs are picked from `values`. A session in this process takes ONNX Runtime's `options`."""
        results = zip(self._outputs, self._call("run", self._feeds(values), **local), strict=True)
        return {name: convert(value, self._widened.get(name)) for name, value in results}

    def run_for_extents(self, values: Mapping[str, Any], whole: Container[str]) -> Values:
        """The tensors that are not wanted `whole` come as an `Extent`."""
        positions = {index for index, name in enumerate(self._outputs) if name not in whole}
        results = zip(self._outputs, self._call("run_for_extents", self._feeds(values), positions), strict=True)
        return {name: convert(value, self._widened.get(name)) if name in whole else value for name, value in results}

    def hold(self, values: Mapping[str, Any]) -> bool:
        """Keep the inputs for `time`. Tells whether they, and the outputs, stay on the device."""
        return bool(self._call("hold", self._feeds(values)))

    def time(self) -> float:
        """The milliseconds of one run, until the device has finished."""
        return float(self._call("time"))

    def end_trace(self) -> Path:
        return Path(self._call("end_trace"))

    def _feeds(self, values: Mapping[str, Any]) -> Values:
        return {
            f"{name}/wide" if name in self._widened else name: convert(
                values[name], np.dtype(np.float32) if name in self._widened else dtype
            )
            for name, dtype in self._inputs.items()
        }

    def _call(self, method: str, *arguments: Any, **local: Any) -> Any:
        limit_s = loop_limit_s(on_cpu=self._device.is_cpu) if self._loops else math.inf
        try:
            runner = self._open() if self._reloads and not self._unused.acquire(blocking=False) else self._runner
            return runner.call(method, *arguments, limit_s=limit_s, **local)
        except TimeLimitError:
            raise EndlessRunError.of(self._loops, limit_s) from None
        except (BackendError, WorkerEndedError) as error:
            raise run_failure(error, self._device) from error


def _arrays(files: Weights, fed: Weights) -> Iterator[tuple[str, bool, Any]]:
    yield from ((location, True, raw_bytes(tensor)) for location, tensor in files.items())
    yield from ((name, False, tensor.numpy()) for name, tensor in fed.items())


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
