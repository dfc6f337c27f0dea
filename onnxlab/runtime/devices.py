"""Devices by name. A device that is missing is an error, never a quiet run on the CPU."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import onnx

from onnxlab.errors import DeviceError, suggestion
from onnxlab.runtime import packages, providers
from onnxlab.runtime.backend import Loaded
from onnxlab.runtime.config import PRODUCTION, Target
from onnxlab.runtime.messages import plain
from onnxlab.runtime.providers import CPU_PROVIDER, CUDA_PROVIDER, NVIDIA, short_name
from onnxlab.runtime.runner import open_runner
from onnxlab.runtime.worker.client import BackendError, WorkerEndedError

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

    def target(self, *, tf32: bool = True) -> Target:
        given: dict[str, Any] = dict(self.options)
        if self.is_cpu:
            return Target(((self.provider, given),))
        card, environment = {"device_id": self.index}, dict(os.environ)
        cuda = card | {"use_tf32": int(tf32)}
        if self.kind == "cuda":
            return Target(((self.provider, cuda | given),), "", ("cuda", self.index), environment)
        if self.kind == "tensorrt":
            return Target(((self.provider, card | given), (CUDA_PROVIDER, cuda)), "", ("cuda", self.index), environment)
        memory = ("webgpu", 0) if self.kind == "webgpu" else None
        return Target(((self.provider, given),), providers.plugin_path(self.provider), memory, environment)

    def require_started(self, loaded: Loaded) -> None:
        if (absent := loaded.missing_libraries) is not None:
            without = f" without {', '.join(absent)}" if absent else ""
            raise self.failure(f"ONNX Runtime could not start its {self.provider}{without}")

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
            failures += [str(error)] if kind in USUAL else []
    raise DeviceError("No GPU is available. " + " ".join(failures))


def _provider(kind: str, name: str) -> str:
    try:
        if kind not in providers.installed() and kind in packages.plugins():
            providers.register_plugin(kind)
        installed, known = providers.installed(), providers.known()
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
    x = np.array([[[[1, -1], [2, 3]]]], np.float32)
    try:
        runner = open_runner(onnx.parser.parse_model(_PROBE).SerializeToString(), device.target(), PRODUCTION)
        device.require_started(runner.loaded)
        if device.options:  # They may suit only the user's model, which is checked when it loads.
            return
        (y,) = runner.call("run", {"x": x})
    except (BackendError, WorkerEndedError) as error:
        if not device.options:
            raise device.failure(plain(error)) from error
        _try(replace(device, options=()))  # If this fails too, the options are not to blame.
        raise DeviceError(f"Device {device.name!r} refuses {dict(device.options)}: {plain(error)}") from error
    if device.provider not in runner.loaded.placement:
        raise DeviceError(f"Device {device.name!r} runs nothing itself: it left a small convolution to another.")
    if not np.allclose(y, np.maximum(2 * x, 0), atol=0.1):
        raise device.failure("it computed a small convolution wrongly")


def _unavailable(name: str, cause: str) -> DeviceError:
    remedy = packages.remedy(short_name(name.partition(":")[0]))
    return DeviceError(f"Device {name!r} is not available: {cause.rstrip('.')}. {remedy}")
