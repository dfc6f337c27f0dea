"""A model as ONNX Runtime's optimizer leaves it."""

import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import onnx_ir as ir

from onnxlab.graph.load import load
from onnxlab.runtime.config import Config
from onnxlab.runtime.program import Program


def optimized(
    program: Program, outputs: Collection[str], level: Literal["ENABLE_EXTENDED", "ENABLE_ALL"] = "ENABLE_EXTENDED"
) -> ir.Model:
    """Raises `RunError` for a device that compiles nodes into something of its own.

    The last level lays images out anew, which leaves no tensor between two convolutions to compare.
    """
    # Windows cannot delete the weights while they are open.
    with tempfile.TemporaryDirectory(prefix="onnxlab-", ignore_cleanup_errors=True) as folder:
        path = Path(folder) / "optimized.onnx"
        program.session(outputs, Config(level, save_to=str(path)))
        return load(path)
