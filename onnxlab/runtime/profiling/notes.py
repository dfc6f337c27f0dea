"""What a reader must know to trust a profile."""

from collections.abc import Iterator, Sequence

from onnxlab.draw.markup import first
from onnxlab.draw.numbers import count
from onnxlab.runtime.devices import Device
from onnxlab.runtime.profiling.mapping import COPIES
from onnxlab.runtime.profiling.table import Row

UNBOUND = "The inputs and outputs cannot be kept on the device, so the latency includes copying them."
EMULATED = "A software driver stands in for the GPU, so this says nothing about a GPU's speed."
WIDENED = "The CPU computes most float16 nodes in float32, so this says nothing about a GPU's speed."
TOO_LONG = "A run has more kernel calls than ONNX Runtime can trace, so there is only the latency."

_MOST_NAMES = 5
_MEASURABLE_MS = 2  # Below this, the cost of the call itself explains a gap.


def kernel_notes(rows: Sequence[Row], device: Device, latency_ms: float) -> Iterator[str]:
    total = sum(row.time_ms for row in rows)
    if any(row.launch_only for row in rows):
        remedy = (
            " Start Python with CUDA_LAUNCH_BLOCKING=1 to time the work."
            if any(r.device == "cuda" for r in rows)
            else ""
        )
        yield f"On a GPU, a node's time is the cost of launching its kernel. Only the latency has its work.{remedy}"
    if not device.is_cpu and (fallen := [row for row in rows if row.device == "cpu"]):
        names = list(dict.fromkeys(name for row in fallen for name in row.covers or [row.node] if name))
        yield f"{len(fallen)} of {count(len(rows), 'kernel')} ran on the CPU: {first(names, _MOST_NAMES)}."
    if copies := [row for row in rows if row.op in COPIES]:
        names = list(dict.fromkeys(row.node for row in copies if row.node))
        wait = (
            " A copy to the host also waits for the kernels before it."
            if any(r.op == COPIES[0] for r in copies)
            else ""
        )
        tensors = count(len(copies), "tensor")
        yield f"Each run copies {tensors} between host and device, for {first(names, _MOST_NAMES) or 'no node'}.{wait}"
    if unmapped := [row for row in rows if not row.node]:
        share = sum(row.time_ms for row in unmapped) / (total or 1)
        yield f"{count(len(unmapped), 'kernel')} with {share:.0%} of the time cannot be traced to a node of the model."
    if total > 1.5 * latency_ms:
        yield "The kernels' times add up to more than a run takes: tracing slows short ones, or the machine was busy."
    elif device.is_cpu and latency_ms > max(1.5 * total, _MEASURABLE_MS):
        yield "A run takes much longer than its kernels did when traced. The machine may have been busy."
