"""One row for each kernel of a trace."""

import math
import os
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import onnx_ir as ir

from onnxlab.graph.scopes import Scope
from onnxlab.runtime.profiling.flops import PRODUCTS, flops
from onnxlab.runtime.profiling.kernels import Call, Kernel, Run, all_calls
from onnxlab.runtime.profiling.mapping import Mapped
from onnxlab.runtime.profiling.memory import moved_bytes
from onnxlab.runtime.profiling.shapes import Shapes
from onnxlab.runtime.profiling.source import Source

_CUDA = ("cuda", "tensorrt", "nvtensorrtrtx")
_QUEUED = (*_CUDA, "webgpu", "dml", "migraphx", "rocm", "cann")


class Row(NamedTuple):
    node: str
    op: str
    device: str
    time_ms: float
    scope: str
    covers: tuple[str, ...]
    shared: bool
    launch_only: bool
    flops: float
    bytes: float


def kernel_rows(
    source: Source, mapped: Mapped, runs: Sequence[Run], typical: Run, shapes: Shapes, scopes: Mapping[str, Scope]
) -> dict[Kernel, Row]:
    """For the kernels of the `typical` run, slowest first."""
    calls: dict[Kernel, list[Call]] = defaultdict(list)
    for call in all_calls(typical.calls):
        calls[call.kernel].append(call)
    times = _median_times(runs)
    work = {node: flops(node, shapes) for nodes in mapped.covers.values() for node in nodes}
    rows: dict[Kernel, Row] = {}
    counted: set[ir.Node] = set()
    for kernel in sorted(calls, key=times.__getitem__, reverse=True):
        nodes, cause, device = mapped.covers[kernel], mapped.serves.get(kernel, kernel), calls[kernel][0].device
        chief = _chief(mapped.covers[cause], cause, work) or mapped.beside.get(kernel)
        name = "" if chief is None else source.origin(chief)
        covers = tuple(dict.fromkeys(map(source.origin, nodes)))
        # Where several kernels do one node's work, it counts for the slowest of them, and the rest cannot be told.
        fresh = [work[node] for node in nodes if node not in counted]
        counted.update(nodes)
        is_known = bool(fresh) or (chief is not None and not nodes)
        rows[kernel] = Row(
            name,
            kernel.op if chief is not None or kernel.outputs or kernel.op.startswith("Memcpy") else "Compiled",
            device,
            times[kernel],
            "/" + "/".join(scopes.get(name, ())),
            covers,
            len(covers) > 1,
            _is_launch_only(kernel, device),
            float(sum(fresh) * len(calls[kernel])) if is_known else math.nan,
            float(sum(map(moved_bytes, calls[kernel]))),
        )
    return rows


def _median_times(runs: Sequence[Run]) -> dict[Kernel, float]:
    """Over the runs in which a kernel ran, of the milliseconds of all its calls."""
    totals: dict[Kernel, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for index, run in enumerate(runs):
        for call in all_calls(run.calls):
            totals[call.kernel][index] += call.own_time
    return {kernel: statistics.median(each.values()) / 1000 for kernel, each in totals.items()}


def _chief(nodes: Sequence[ir.Node], kernel: Kernel, work: Mapping[ir.Node, float]) -> ir.Node | None:
    def weight(node: ir.Node) -> tuple[bool, bool, float]:
        return node.op_type in PRODUCTS, node.op_type == kernel.op, math.inf if math.isnan(work[node]) else work[node]

    return max(nodes, key=weight, default=None)


def _is_launch_only(kernel: Kernel, device: str) -> bool:
    blocks = device in _CUDA and os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"
    return device in _QUEUED and not blocks and kernel.op != "MemcpyToHost"
