"""Whether plain ONNX Runtime survives loading a model, tried in a process of its own.

Version 1.32 widens float16 weights on the CPU and then lays convolutions out a second time, which can end in a
segmentation fault where float16 and float32 are mixed. onnxlab's own sessions leave that widening out.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import onnx_ir as ir

from onnxlab.graph.save import save
from onnxlab.graph.walk import all_nodes, is_op

CRASH_NOTE = (
    "Plain ONNX Runtime crashes while it optimizes this model for the CPU. "
    "Load it there with graph_optimization_level set to ORT_ENABLE_EXTENDED."
)

_LOAD = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1], providers=['CPUExecutionProvider'])"


def crashes_plain_runtime(model: ir.Model) -> bool:
    if not any(is_op(node, "Conv") for node in all_nodes(model)):
        return False
    with tempfile.TemporaryDirectory(prefix="onnxlab-") as folder:
        path = save(model, Path(folder) / "model.onnx", None)
        status = subprocess.run([sys.executable, "-c", _LOAD, path], capture_output=True, check=False).returncode
    return status not in (0, 1)  # Python exits with 1 after an exception, which is no crash.
