"""A model as ONNX Runtime's optimizer leaves it."""

import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import onnx_ir as ir

from onnxlab.graph.load import load
from onnxlab.runtime.program import Program

_SAVED = "session.optimized_model_external_initializers"


def save_optimized(options: Any, folder: Path) -> None:
    """Make a session write its graph. The weights go beside it, since a protobuf would copy them, and ends at 2 GB."""
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    options.add_session_config_entry(f"{_SAVED}_file_name", "weights")
    options.add_session_config_entry(f"{_SAVED}_min_size_in_bytes", "1024")


def optimized(program: Program, outputs: Collection[str]) -> ir.Model:
    """Raises `RunError` for a device that compiles nodes into something of its own."""
    import onnxruntime as ort

    def configure(options: Any) -> None:
        # The last level lays images out anew, which would leave no tensor between two convolutions to compare.
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        save_optimized(options, Path(folder))

    # Windows cannot delete the weights while they are open.
    with tempfile.TemporaryDirectory(prefix="onnxlab-", ignore_cleanup_errors=True) as folder:
        program.session(outputs, configure=configure)
        return load(Path(folder) / "optimized.onnx")
