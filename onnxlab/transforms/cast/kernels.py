"""The nodes of a cast model that ONNX Runtime's CPU provider cannot run. It makes up only for float16."""

from collections.abc import Iterable, Iterator

import onnx_ir as ir

from onnxlab.graph.elements import dtype_name
from onnxlab.graph.walk import bodies, name_of
from onnxlab.infer.dtypes import infer_types
from onnxlab.runtime.kernel_probe import lacks_cpu_kernel
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.changes import Change


def missing_kernels(model: ir.Model, nodes: Iterable[ir.Node], dtype: ir.DataType) -> Iterator[Change]:
    types = infer_types(model, signature)
    verdicts: dict[object, bool] = {}
    for node in nodes:
        if any(bodies(node)) or node.op_identifier() in model.functions:
            continue
        kind = node.op_identifier(), tuple(value and types.get(value) for value in (*node.inputs, *node.outputs))
        if kind not in verdicts:
            verdicts[kind] = lacks_cpu_kernel(node, types, model.opset_imports)
        if verdicts[kind]:
            message = f"ONNX Runtime's CPU provider has no {dtype_name(dtype)} kernel for {node.op_type}."
            yield Change(name_of(node), True, message, "no_cpu_kernel", {"op": node.op_type})
