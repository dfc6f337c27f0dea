"""ONNX Runtime's execution providers, by their short names."""

import contextlib
import importlib
import io
import re
from functools import cache
from typing import Any

CPU_PROVIDER = "CPUExecutionProvider"
CUDA_PROVIDER = "CUDAExecutionProvider"
NVIDIA = ("cuda", "tensorrt")

WEBGPU_OPTIONS = (
    "dawnBackendType",
    "dawnProcTable",
    "defaultBufferCacheMode",
    "deviceId",
    "enableGraphCapture",
    "enableInt64",
    "enablePIXCapture",
    "enableRobustness",
    "forceCpuNodeNames",
    "kvCacheQuantizationBits",
    "maxNumPendingDispatches",
    "maxStorageBufferBindingSize",
    "multiRotaryCacheConcatOffset",
    "powerPreference",
    "preferredLayout",
    "preserveDevice",
    "queryResolveBufferCacheMode",
    "sessionBufferPoolGenerations",
    "storageBufferCacheMode",
    "uniformBufferCacheMode",
    "validationMode",
    "webgpuDevice",
    "webgpuInstance",
)
"""Those of the plugin 0.4. It passes over a misspelt one without a word, where CUDA and TensorRT refuse it."""


def short_name(provider: str) -> str:
    return provider.lower().removesuffix("executionprovider")


def installed() -> dict[str, str]:
    """The providers of this build, and the plugins that have been registered."""
    import onnxruntime as ort

    names = [*ort.get_available_providers(), *(adapter.ep_name for adapter in ort.get_ep_devices())]
    return {short_name(name): name for name in names}


def known() -> dict[str, str]:
    """Also the providers that only another build has."""
    import onnxruntime as ort

    return {short_name(name): name for name in ort.get_all_providers()} | installed()


def adapters(provider: str) -> list[Any]:
    """The hardware that a provider has found."""
    import onnxruntime as ort

    return [adapter for adapter in ort.get_ep_devices() if adapter.ep_name == provider]


def plugin_path(provider: str) -> str:
    """The library of a provider that is a plugin. Empty for a built-in one."""
    return next(filter(None, (adapter.ep_metadata.get("library_path") for adapter in adapters(provider))), "")


@cache
def register_plugin(kind: str) -> None:
    import onnxruntime as ort

    plugin = importlib.import_module(f"onnxruntime_ep_{kind}")
    ort.register_execution_provider_library(f"onnxlab.{kind}", plugin.get_library_path())


@cache
def load_cuda_libraries() -> tuple[str, ...]:
    """Gives the names of those that do not load. The system's loader does not look in pip's NVIDIA packages."""
    import onnxruntime as ort

    with contextlib.redirect_stdout(io.StringIO()) as said:  # It tells of a failure in no other way.
        ort.preload_dlls()
    return tuple(
        dict.fromkeys(re.findall(r"^Failed to load (?:.*?[/\\])??([^/\\]+?): ", said.getvalue(), re.MULTILINE))
    )


def is_emulated(provider: str) -> bool:
    """Whether a software driver stands in for a GPU."""
    return short_name(provider) == "webgpu" and [a.device.type.name for a in adapters(provider)[:1]] == ["CPU"]
