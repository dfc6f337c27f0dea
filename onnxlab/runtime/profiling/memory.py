"""The bytes that kernels move, and those that are alive at once."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import onnx_ir as ir

from onnxlab.runtime.profiling.kernels import Call

_VIEWS = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity")
_PICKS = ("Gather", "GatherElements", "GatherND", "Slice")
_BITS = {dtype.name: dtype.bitwidth for dtype in ir.DataType if dtype.name not in ("UNDEFINED", "STRING")}


def moved_bytes(call: Call) -> float:
    """Each input and weight read once, and each output written once. NaN for strings and sequences."""
    kernel, inputs, outputs = call.kernel, call.tensors("input"), call.tensors("output")
    written = sum(_size(*tensor) for tensor in outputs)
    if kernel.bodies or "Sequence" in kernel.op or len(outputs) != len(kernel.outputs):
        return math.nan
    if kernel.op in _VIEWS:
        return 0
    if kernel.op in ("Shape", "Size"):
        return written
    if kernel.op in _PICKS:
        return 2 * written + sum(_size(*tensor) for tensor in inputs[1:])
    if len(inputs) == len(kernel.inputs):
        return written + sum(_size(*tensor) for tensor in inputs)
    # The trace leaves out the weights that a kernel has repacked.
    weights = sum(_size(ir.DataType(weight.dtype).name, weight.dims) for weight in kernel.weights)
    return written + int(call.args["activation_size"]) + weights


def peak_bytes(calls: Sequence[Call], inputs: Mapping[str, int] = {}, outputs: Collection[str] = ()) -> int:
    """The most that is alive while one of `calls` runs, if each tensor is freed after its last reader."""
    last = {name: step for step, call in enumerate(calls) for name in call.kernel.reads()}
    last |= dict.fromkeys((*inputs, *outputs), len(calls))
    buffers: dict[str, list[int]] = {}  # The size, and the step after which it is freed.
    changes, inner = Counter({0: sum(inputs.values())}), [0] * len(calls)
    for step, call in enumerate(calls):
        kernel = call.kernel
        if call.inner:
            # Each turn of a Loop runs the same kernels. The last is the largest where something grows.
            inner[step] = peak_bytes(list({turn.kernel: turn for turn in call.inner}.values()))
        for name, tensor in zip(kernel.outputs, call.tensors("output"), strict=False):
            if kernel.op in _VIEWS:
                buffers[name] = buffers.get(kernel.inputs[0], [0, step])
            else:
                buffers[name] = [0 if math.isnan(size := _size(*tensor)) else int(size), step]
                changes[step] += buffers[name][0]
            buffers[name][1] = max(buffers[name][1], last.get(name, step))
    for size, end in {id(buffer): buffer for buffer in buffers.values()}.values():
        changes[end + 1] -= size
    alive, peak = 0, changes[0]
    for step, call in enumerate(calls):
        alive += changes[step]
        # An If's results are those of its branch, so they do not count twice.
        shared = min(inner[step], int(call.args["output_size"])) if call.kernel.op == "If" else 0
        peak = max(peak, alive + inner[step] - shared)
    return peak


def _size(type_: str, dims: Sequence[int]) -> float:
    bits = _BITS.get(type_.upper().partition("X")[0] if type_[-2:] in ("x2", "x4") else type_.upper())
    return math.nan if bits is None else math.ceil(math.prod(dims) * bits / 8)
