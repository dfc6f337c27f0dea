"""Devices by name. A device that is missing is an error, never a quiet run on the CPU."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from onnxlab.errors import DeviceError, suggestion

_PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
    "webgpu": "WebGpuExecutionProvider",
}
_CUDA_REMEDY = (
    "With an NVIDIA card, run `pip uninstall onnxruntime onnxruntime-gpu`, then "
    '`pip install "onnxruntime-gpu[cuda,cudnn]"`, and restart Python.'
)
_WEBGPU_REMEDY = "It needs `pip install onnxruntime-ep-webgpu`, and a Vulkan, Metal or Direct3D driver."


@dataclass(frozen=True)
class Device:
    kind: str
    index: int = 0

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.index}" if self.index else self.kind

    @property
    def provider(self) -> str:
        return _PROVIDERS[self.kind]

    def attach(self, options: Any, *, tf32: bool) -> list[Any] | None:
        """Set up `options` for this device. Gives the `providers` to create the session with."""
        if self.kind == "cpu":
            return [self.provider]
        if self.kind == "webgpu":
            options.add_provider_for_devices(_webgpu_adapters()[:1], {})
            return None
        cuda = (_PROVIDERS["cuda"], {"device_id": self.index, "use_tf32": int(tf32)})
        return [cuda] if self.kind == "cuda" else [(self.provider, {"device_id": self.index}), cuda]

    def failure(self, cause: str) -> DeviceError:
        remedy = _WEBGPU_REMEDY if self.kind == "webgpu" else _CUDA_REMEDY
        return DeviceError(f"Device {self.name!r} is not available: {cause}. {remedy}")


CPU = Device("cpu")


def find_device(name: str) -> Device:
    """The device called `cpu`, `cuda`, `cuda:1`, `tensorrt` or `webgpu`; or for `gpu`, the first that is there."""
    if name == "gpu":
        failures = []
        for kind in ("cuda", "webgpu"):
            try:
                return find_device(kind)
            except DeviceError as error:
                failures.append(str(error))
        raise DeviceError("No GPU is available. " + " ".join(failures))
    parts = re.fullmatch(r"(cpu|webgpu)|(cuda|tensorrt)(?::(\d+))?", name) if isinstance(name, str) else None
    if parts is None:
        known = [*_PROVIDERS, "gpu"]
        raise DeviceError(
            f"Unknown device {name!r}: use one of {', '.join(known)}.{suggestion(str(name).lower(), known)}"
        )
    device = Device(parts[1] or parts[2], int(parts[3] or 0))
    if device.kind == "webgpu" and not _webgpu_adapters():
        raise device.failure("its provider found no adapter")
    if device.kind in ("cuda", "tensorrt"):
        _load_cuda(device)
    return device


@cache
def _load_cuda(device: Device) -> None:
    import onnxruntime as ort

    if device.provider not in ort.get_available_providers():
        raise device.failure(f"this build of ONNX Runtime has no {device.provider}")
    ort.preload_dlls()


@cache
def _webgpu_adapters() -> list[Any]:
    import onnxruntime as ort

    def adapters() -> list[Any]:
        return [adapter for adapter in ort.get_ep_devices() if adapter.ep_name == _PROVIDERS["webgpu"]]

    if not adapters():  # The program around us may have registered the plugin already.
        try:
            import onnxruntime_ep_webgpu as plugin

            ort.register_execution_provider_library("onnxlab.webgpu", plugin.get_library_path())
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise Device("webgpu").failure(str(error)) from error
    return adapters()
