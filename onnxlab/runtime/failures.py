"""Turn what ONNX Runtime raises into an error that names the node, the cause and the way out."""

import re
import traceback
from collections.abc import Callable, Sequence
from functools import wraps
from typing import ParamSpec, TypeVar

import onnx

from onnxlab.draw.markup import first
from onnxlab.draw.profiles import byte_size
from onnxlab.errors import OnnxLabError, RunError
from onnxlab.runtime.devices import Device
from onnxlab.runtime.messages import plain
from onnxlab.runtime.session_cache import forget_all
from onnxlab.runtime.worker.client import WorkerEndedError

_P = ParamSpec("_P")
_T = TypeVar("_T")

_NO_MEMORY = re.compile(
    "Failed to allocate memory|is smaller than requested bytes"  # The arena, on the host and on CUDA.
    "|bad_alloc|bad allocation"  # C++, by GCC's and by Microsoft's library.
    "|CUDA failure 2:|out of memory|_ALLOC(?:ATION)?_FAILED|OUT_OF_(?:DEVICE|HOST)_MEMORY"  # cuBLAS, cuDNN, Vulkan.
)
# WebGPU only logs that a buffer could not be made. These are what the kernel then trips over.
_TOO_LARGE_FOR_WEBGPU = re.compile("narrowing_error|Too many storage buffers|exceeds the max buffer size")
_BYTES = re.compile(r"requested (?:buffer of size|bytes of) (\d+)")
_RUNNING = re.compile(r"while running (\S+) node\. Name:'(.*?)' Status")
_NO_KERNEL = re.compile(
    r"(?:Could not find an implementation|Provider type) for ([\w.]+)(?:\(\d+\))? node with name '(.*)'"
)
# cuDNN and cuFFT are loaded only when the first kernel needs them.
_MISSING_PART = re.compile("Failed to get a WebGPU|Failed to load library|is unavailable for CUDA Execution Provider")


class OutOfMemoryError(RunError):
    """The model or one of its tensors does not fit."""


class NoKernelError(RunError):
    """No provider computes an operator in the types that it has."""


class CrashError(RunError):
    """ONNX Runtime ended its process."""


class EndlessRunError(RunError):
    """A run with a Loop passed its time limit."""

    @classmethod
    def of(cls, loops: Sequence[str], seconds: float) -> "EndlessRunError":
        which = f"Loop {loops[0]!r}" if len(loops) == 1 else f"One of the Loops {first(list(map(repr, loops)), 3)}"
        return cls(f"{which} did not end within {seconds:.1f} seconds. Check the values that its condition compares.")


def load_failure(error: Exception, device: Device, graph: onnx.GraphProto) -> OnnxLabError:
    if isinstance(error, WorkerEndedError):
        return _ended(error, device, "loading the model")
    if _is_memory(error, device):
        return _no_memory(error, device, "loading the model")
    if found := _NO_KERNEL.search(str(error)):
        op, name = found.groups()
        where = "the CPU" if device.is_cpu else f"{device.name}, nor on the CPU"
        types = _types_of(graph, name)
        can_widen = name and (not types or {"float16", "bfloat16", "float64"} & {*types})
        remedy = f"Compute it in float32, with model.cast('float32', [{name!r}])" if can_widen else "Change its types"
        return NoKernelError(
            f"{op} {name!r} has no kernel for {' with '.join(types) or 'its types'} on {where}. "
            f"{remedy}, or choose another device."
        )
    if not device.is_cpu and (_MISSING_PART.search(str(error)) or "CUDA failure" in str(error)):
        return device.failure(plain(error))
    return RunError(f"ONNX Runtime cannot load the model on {device.name}: {plain(error)}")


def run_failure(error: Exception, device: Device) -> OnnxLabError:
    if isinstance(error, WorkerEndedError):
        return _ended(error, device, "running the model")
    if not device.is_cpu and _MISSING_PART.search(str(error)):
        return device.failure(plain(error))
    if not _is_memory(error, device):
        return RunError(f"The model failed to run on {device.name}: {plain(error)}")
    nodes = _RUNNING.findall(str(error))  # An If or a Loop comes before the node inside it.
    return _no_memory(error, device, "running {} {!r}".format(*nodes[-1]) if nodes else "running the model")


def frees_sessions(work: Callable[_P, _T]) -> Callable[_P, _T]:
    """A notebook holds on to the last error, whose frames would keep the very sessions that filled the memory."""

    @wraps(work)
    def guarded(*arguments: _P.args, **keywords: _P.kwargs) -> _T:
        try:
            return work(*arguments, **keywords)
        except OutOfMemoryError as error:
            each: BaseException | None = error
            while each is not None:
                traceback.clear_frames(each.__traceback__)
                each = each.__cause__
            raise

    return guarded


def _ended(error: WorkerEndedError, device: Device, doing: str) -> RunError:
    if error.is_memory:
        return _no_memory(error, device, doing)
    return CrashError(
        f"ONNX Runtime crashed on {device.name} while {doing} ({error}). Nothing here is lost, since it has a process "
        "of its own. See model.check(), and extract parts of the model to find the node."
    )


def _is_memory(error: Exception, device: Device) -> bool:
    text = str(error)
    too_large = device.kind == "webgpu" and _TOO_LARGE_FOR_WEBGPU.search(text)
    return bool(_NO_MEMORY.search(text) or too_large)


def _no_memory(error: Exception, device: Device, doing: str) -> OutOfMemoryError:
    forget_all()
    size = _BYTES.search(str(error))
    cause = f"it asked for {byte_size(int(size[1]))} more" if size else plain(error).split("Status Message: ")[-1]
    if _TOO_LARGE_FOR_WEBGPU.search(cause):
        cause = "a tensor is larger than the device's buffers"
    other = "" if device.is_cpu else ", cast to float16, run on the CPU"
    return OutOfMemoryError(
        f"Out of memory on {device.name} while {doing}: {cause.rstrip('.') or 'an allocation failed'}. "
        f"The model is unchanged, and kept sessions were freed. Use smaller inputs{other}, or extract a part."
    )


def _types_of(graph: onnx.GraphProto, name: str) -> list[str]:
    infos = (*graph.input, *graph.value_info, *graph.output)
    known = {info.name: info.type.tensor_type.elem_type for info in infos}
    known |= {weight.name: weight.data_type for weight in graph.initializer}
    codes = (known.get(value) for node in graph.node if node.name == name for value in (*node.input, *node.output))
    return list(dict.fromkeys(onnx.helper.tensor_dtype_to_np_dtype(code).name for code in codes if code))
