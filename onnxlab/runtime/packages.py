"""The installed builds and plugins of ONNX Runtime, and what to install or remove."""

from importlib.metadata import distributions

_PLUGIN = "onnxruntime-ep-"
_FOR_CUDA = '"onnxruntime-gpu[cuda,cudnn]"'


def _names() -> dict[str, bool]:
    """Each of ONNX Runtime's packages, and whether it installs the `onnxruntime` module."""
    named = (((found.name or "").lower().replace("_", "-"), found) for found in distributions())
    return {
        name: any(file.as_posix() == "onnxruntime/__init__.py" for file in found.files or ())
        for name, found in named
        if name.startswith(("onnxruntime", "ort-nightly"))
    }


def _builds() -> list[str]:
    return sorted(name for name, is_build in _names().items() if is_build)


def plugins() -> list[str]:
    """The short names of the providers that are installed as plugins."""
    return sorted(name.removeprefix(_PLUGIN).replace("-", "_") for name in _names() if name.startswith(_PLUGIN))


def _replace(builds: list[str], wanted: str) -> str:
    # Removing only one of two builds deletes files that the other needs.
    return f"`pip uninstall -y {' '.join(builds or ['onnxruntime'])}`, then `pip install {wanted}`, and restart Python."


def conflict() -> str:
    """What to do about builds that are installed over each other. Empty if there is only one."""
    builds = _builds()
    if len(builds) < 2:
        return ""
    wanted = _FOR_CUDA if "onnxruntime-gpu" in builds else builds[-1]
    return f"{' and '.join(builds)} are installed together, and overwrite each other. Run {_replace(builds, wanted)}"


def remedy(kind: str) -> str:
    """How to get the device of this kind to work."""
    if advice := conflict():
        return advice
    if kind == "webgpu":
        package = "" if kind in plugins() else "`pip install onnxruntime-ep-webgpu`, and "
        return f"It needs {package}a GPU with a Vulkan, Metal or Direct3D driver."
    if kind not in ("cuda", "tensorrt"):
        return "See https://onnxruntime.ai/docs/execution-providers/ for the build and the drivers that it needs."
    libraries = " TensorRT's own libraries must be on the library path too." if kind == "tensorrt" else ""
    if (builds := _builds()) == ["onnxruntime-gpu"]:
        return f"Check that `nvidia-smi` lists the card. `pip install {_FOR_CUDA}` brings CUDA and cuDNN.{libraries}"
    return f"With an NVIDIA card, run {_replace(builds, _FOR_CUDA)}{libraries}"


def runtime_version() -> str:
    """Whichever build it is that installed the module."""
    import onnxruntime as ort

    return str(ort.__version__)
