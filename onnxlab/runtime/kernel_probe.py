"""Whether ONNX Runtime's CPU provider has a kernel for a node, found by loading the node alone."""

import re
from collections.abc import Mapping

import onnx
import onnx_ir as ir

from onnxlab.errors import RunError
from onnxlab.infer.type_text import to_ir
from onnxlab.runtime.config import PARTIAL
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.failures import NoKernelError
from onnxlab.runtime.session import Session

_NO_KERNEL = re.compile("Could not find an implementation|Failed to find kernel|Type Error")


def lacks_cpu_kernel(node: ir.Node, types: Mapping[ir.Value, str], opsets: Mapping[str, int]) -> bool:
    """The table of kernels cannot say, since the runtime spells out some operators that it has none for."""
    inputs, outputs = (
        [
            onnx.ValueInfoProto(name=value.name, type=None if type_ is None else ir.serde.serialize_type(type_))
            for value in dict.fromkeys(values)
            if value is not None and value.name
            for type_ in [to_ir(types.get(value))]
        ]
        for values in (node.inputs, node.outputs)
    )
    graph = onnx.GraphProto(name="alone", node=[ir.serde.serialize_node(node)], input=inputs, output=outputs)
    imports = [onnx.helper.make_opsetid(*pair) for pair in opsets.items()]
    try:
        Session(onnx.ModelProto(ir_version=10, graph=graph, opset_import=imports), CPU, PARTIAL)
    except RunError as error:
        return isinstance(error, NoKernelError) or _NO_KERNEL.search(str(error)) is not None
    return False
