"""Whether plain ONNX Runtime survives loading a model, tried in a process of its own.

Version 1.32 widens float16 weights on the CPU and then optimizes a second time. That ends in a segmentation fault if it
has half fused a Transpose into a MatMul. `cast` writes no such pair, but other converters do, so onnxlab's own
sessions leave the widening out.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnx_ir as ir

from onnxlab.graph.save import save
from onnxlab.graph.walk import all_nodes, constant_of, is_op

CRASH_NOTE = (
    "Plain ONNX Runtime crashes while it optimizes this model for the CPU. "
    "Load it there with graph_optimization_level set to ORT_ENABLE_EXTENDED."
)

_LOAD = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1], providers=['CPUExecutionProvider'])"


def crashes_plain_runtime(model: ir.Model) -> bool:
    """Tried only for a model that has the known pattern."""
    return any(transposed_products(model)) and crashes_on_loading(model)


def crashes_on_loading(model: ir.Model) -> bool:
    with tempfile.TemporaryDirectory(prefix="onnxlab-") as folder:
        path = save(model, Path(folder) / "model.onnx", None)
        status = subprocess.run([sys.executable, "-c", _LOAD, path], capture_output=True, check=False).returncode
    return status not in (0, 1)  # Python exits with 1 after an exception, which is no crash.


def transposed_products(model: ir.Model) -> Iterator[tuple[ir.Node, ir.Node]]:
    """Each Transpose that moves the first of three or more axes back, with a MatMul that it leads to."""
    for product in (node for node in all_nodes(model) if is_op(node, "MatMul")):
        for value in product.inputs:
            node = None if value is None else value.producer()
            while node is not None and (value := _passed_on(node)) is not None:
                node = value.producer()
            perm = node.attributes.get("perm") if node is not None and is_op(node, "Transpose") else None
            if (
                node is not None
                and perm is not None
                and not perm.is_ref()
                and len(perm.value) > 2
                and perm.value[0] == 1
            ):
                yield node, product


def _passed_on(node: ir.Node) -> ir.Value | None:
    """The input of a node that the optimizer removes, steps over, or takes into the MatMul as its scale."""
    if is_op(node, "Cast", "Identity", "Dropout"):
        return next(iter(node.inputs), None)
    inputs = [value for value in node.inputs if value is not None] if is_op(node, "Mul", "Div") else []
    varying = [value for value in inputs if (tensor := constant_of(value)) is None or tensor.size > 1]
    return varying[0] if len(varying) == 1 else None
