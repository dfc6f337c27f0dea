"""Devices by name. A device that is missing is an error, never a quiet run on the CPU."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import onnx

from onnxlab.errors import DeviceError, suggestion
from onnxlab.runtime import packages, providers
from onnxlab.runtime.messages import plain
from onnxlab.runtime.providers import CPU_PROVIDER, CUDA_PROVIDER, NVIDIA, short_name

DeviceSpec: TypeAlias = str | tuple[str, Mapping[str, Any]]
"""A name such as `"cuda:1"` or `"CoreMLExecutionProvider"`, or a pair of one and its provider's options."""

USUAL = ("cpu", "cuda", "tensorrt", "webgpu")
_GPUS = ("cuda", "migraphx", "dml", "webgpu")  # Best first. TensorRT takes minutes to load a model, so must be named.
_REPLAYS = ("enable_cuda_graph", "trt_cuda_graph_enable", "enableGraphCapture")
_PROBE = """<ir_version: 8, opset_import: ["" : 17]> probe (float[1,1,2,2] x) => (float[1,1,2,2] y)
    <float[1,1,1,1] w = {2}> { c = Conv (x, w) y = Relu (c) }"""


@dataclass(frozen=True)
class Device:
    provider: str
    index: int = 0
    options: tuple[tuple[str, str], ...] = ()

    @property
    def kind(self) -> str:
        return short_name(self.provider)

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.index}" if self.index else self.kind

    @property
    def is_cpu(self) -> bool:
        return self.provider == CPU_PROVIDER

    @property
    def memory(self) -> tuple[str, int] | None:
        """The device type and id that `IOBinding` takes. `None` where tensors are handed over in the host's memory."""
        if self.kind in NVIDIA:
            return "cuda", self.index
        return ("webgpu", 0) if self.kind == "webgpu" else None

    def load(self, model: bytes, options: Any, *, tf32: bool = True, **arguments: Any) -> Any:
        """An `InferenceSession` on this device, which retries on no other. ONNX Runtime's errors pass through."""
        import onnxruntime as ort

        given: dict[str, Any] = dict(self.options)
        chain = [(self.provider, given)]
        if self.kind == "cuda":
            chain = [(self.provider, {"device_id": self.index, "use_tf32": int(tf32)} | given)]
        elif self.kind == "tensorrt":
            card = {"device_id": self.index}
            chain = [(self.provider, card | given), (CUDA_PROVIDER, card | {"use_tf32": int(tf32)})]
        elif not self.is_cpu and providers.is_plugin(self.provider):
            options.add_provider_for_devices(providers.adapters(self.provider)[:1], given)
            chain = []
        if not self.is_cpu:
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        session = ort.InferenceSession(model, options, chain or None, enable_fallback=0, **arguments)
        if self.provider not in session.get_providers():  # A library that fails to load is only a line in the log.
            absent = ", ".join(providers.load_cuda_libraries()) if self.kind in NVIDIA else ""
            raise self.failure(
                f"ONNX Runtime could not start its {self.provider}" + f" without {absent}" * bool(absent)
            )
        return session

    def failure(self, cause: str) -> DeviceError:
        return _unavailable(self.name, cause)


CPU = Device(CPU_PROVIDER)


def find_device(spec: DeviceSpec) -> Device:
    """The device that `spec` names, once a tiny model has run on it. Raises `DeviceError` with the remedy."""
    if isinstance(spec, str):
        return _find(spec, ())
    match spec:
        case (str(name), Mapping() as options):
            return _find(name, tuple(sorted((str(key), str(value)) for key, value in options.items())))
    raise DeviceError(f"`device` is {spec!r}, and must be a name such as 'cuda', or a pair of a name and its options.")


@cache
def _find(name: str, options: tuple[tuple[str, str], ...]) -> Device:
    kind, colon, index = name.partition(":")
    kind = short_name(kind)
    if colon and not (kind in NVIDIA and re.fullmatch("[0-9]+", index)):
        raise DeviceError(f"Unknown device {name!r}: only cuda and tensorrt take the number of a card, as in 'cuda:1'.")
    if options and kind in ("cpu", "gpu"):
        raise DeviceError(f"Device {kind!r} takes no options. They belong to a provider, as in ('cuda', {{...}}).")
    if kind == "gpu":
        return _best_gpu()
    for key, value in options:
        if key in _REPLAYS and value.lower() not in ("0", "false"):
            raise DeviceError(
                f"Device {name!r} cannot have {key}={value}: a captured graph is replayed on the first run's buffers, "
                "and onnxlab makes new ones for each run. Leave the option out."
            )
    for key, _ in options if kind == "webgpu" else ():
        if key not in providers.WEBGPU_OPTIONS:
            raise DeviceError(f"Device 'webgpu' has no option {key!r}.{suggestion(key, providers.WEBGPU_OPTIONS)}")
    if kind in NVIDIA and (card := dict(options).get("device_id")) is not None:
        if not re.fullmatch("[0-9]+", card) or int(index or card) != int(card):
            raise DeviceError(f"Device {name!r} cannot have device_id={card}. Name one card, as in 'cuda:1'.")
        index, options = card, tuple(pair for pair in options if pair[0] != "device_id")
    device = Device(_provider(kind, name), int(index or 0), options)
    if not device.is_cpu:
        _try(device)
    return device


def _best_gpu() -> Device:
    failures = []
    for kind in _GPUS:
        try:
            return find_device(kind)
        except DeviceError as error:
            failures += [str(error)] * (kind in USUAL)
    raise DeviceError("No GPU is available. " + " ".join(failures))


def _provider(kind: str, name: str) -> str:
    try:
        if kind not in providers.installed() and kind in packages.plugins():
            providers.register_plugin(kind)
        installed, known = providers.installed(), providers.known()
        if kind in NVIDIA and kind in installed:
            providers.load_cuda_libraries()
    except Exception as error:  # A half-overwritten package fails in any way, and so may a plugin.
        raise _unavailable(name, f"ONNX Runtime or its plugin does not load ({plain(error)})") from error
    if kind in installed:
        return installed[kind]
    if kind in packages.plugins():
        raise _unavailable(name, "its provider found no adapter")
    if kind in known:
        raise _unavailable(name, f"the installed ONNX Runtime has no {known[kind]}")
    offered = ", ".join([*USUAL, "gpu"])
    raise DeviceError(f"Unknown device {name!r}: use {offered}, or a provider.{suggestion(kind, [*known, 'gpu'])}")


def _try(device: Device) -> None:
    import onnxruntime as ort

    options, x = ort.SessionOptions(), np.array([[[[1, -1], [2, 3]]]], np.float32)
    options.log_severity_level = 4
    try:
        session = device.load(onnx.parser.parse_model(_PROBE).SerializeToString(), options)
        if device.options:  # They may suit only the user's model, which is checked when it loads.
            return
        (y,) = session.run(None, {"x": x})
    except DeviceError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no common base.
        if not device.options:
            raise device.failure(plain(error)) from error
        _try(replace(device, options=()))  # If this fails too, the options are not to blame.
        raise DeviceError(f"Device {device.name!r} refuses {dict(device.options)}: {plain(error)}") from error
    if all(part.ep_name != device.provider for part in session.get_provider_graph_assignment_info()):
        raise DeviceError(f"Device {device.name!r} runs nothing itself: it left a small convolution to another.")
    if not np.allclose(y, np.maximum(2 * x, 0), atol=0.1):
        raise device.failure("it computed a small convolution wrongly")


def _unavailable(name: str, cause: str) -> DeviceError:
    remedy = packages.remedy(short_name(name.partition(":")[0]))
    return DeviceError(f"Device {name!r} is not available: {cause.rstrip('.')}. {remedy}")
