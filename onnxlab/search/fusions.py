"""The patterns that ONNX Runtime fuses into one kernel, found by asking its optimizer."""

import onnx_ir as ir

from onnxlab.graph.walk import is_op
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.profiling.mapping import CONVERSIONS, map_kernels
from onnxlab.runtime.profiling.source import Source
from onnxlab.runtime.profiling.tracing import optimized_plan

# The optimizer moves these through other nodes, which fuses nothing.
_MOVED = (*CONVERSIONS, "Shape", "Slice")


def fused_patterns(model: ir.Model) -> dict[tuple[str, ...], str]:
    """The names of the nodes of each, and the kernel's operator. The longest come first."""
    source = Source(model)
    covers = map_kernels(source, optimized_plan(source, CPU)).covers
    patterns = {}
    for kernel, nodes in sorted(covers.items(), key=lambda item: -len(item[1])):
        computing = [node for node in nodes if not is_op(node, *_MOVED)]
        is_new = all(node.op_type != kernel.op for node in nodes)
        if len(computing) > 1 or (computing and is_new and len(nodes) > 1):
            patterns[tuple(dict.fromkeys(map(source.origin, nodes if is_new else computing)))] = kernel.op
    return patterns
