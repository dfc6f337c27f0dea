"""The patterns that ONNX Runtime fuses into one kernel, found by asking its optimizer."""

from itertools import dropwhile

import onnx_ir as ir

from onnxlab.errors import RunError
from onnxlab.graph.copy import working_copy
from onnxlab.graph.walk import all_nodes, is_op, name_of
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.profiling.mapping import CONVERSIONS, map_kernels
from onnxlab.runtime.profiling.source import Source
from onnxlab.runtime.profiling.tracing import optimized_plan

# The optimizer moves these through other nodes, which fuses nothing.
_MOVED = (*CONVERSIONS, "Shape", "Slice")
# On CUDA, no value inside these overflows. FastGelu and QuickGelu compute as the nodes that they replace.
_WITHOUT_OVERFLOW = ("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization", "Gelu", "BiasGelu")
_WITH_SUM = ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "EmbedLayerNormalization")
_MOST_VALUES = 2**16
INNER_OPS = ("ReduceMean", "Sub", "Pow", "Add", "Sqrt", "Reciprocal", "Div", "Mul", "Erf")
"""What those patterns are made of."""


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


def patterns_without_overflow(model: ir.Model) -> list[tuple[str, list[str]]]:
    """Those whose CUDA kernel has no 16-bit value that can overflow: its operator, and the tensors up to its result.

    CUDA fuses them in float16 as the CPU does in float32. A bias or a residual that is added first is left out, since
    that sum is still a 16-bit value.
    """
    nodes = {name_of(node): (index, node) for index, node in enumerate(all_nodes(model))}
    found = []
    for names, op in fused_patterns(_without_matrices(model)).items():
        if op in (*_WITHOUT_OVERFLOW, *_WITH_SUM):
            ordered = (node for _, node in sorted(nodes[name] for name in names) if is_op(node, *INNER_OPS))
            found.append((op, [name_of(node.outputs[0]) for node in dropwhile(lambda n: is_op(n, "Add"), ordered)]))
    return found


def _without_matrices(model: ir.Model) -> ir.Model:
    """Large weights become inputs, which the optimizer need not load. They decide nothing about a norm."""
    copy = working_copy(model, RunError)
    for name, weight in list(copy.graph.initializers.items()):
        if (tensor := weight.const_value) is not None and tensor.size > _MOST_VALUES:
            del copy.graph.initializers[name]
            weight.const_value, weight.type, weight.shape = (
                None,
                ir.TensorType(tensor.dtype),
                ir.Shape(tensor.shape.numpy()),
            )
            copy.graph.inputs.extend(() if weight.is_graph_input() else [weight])
    return copy
