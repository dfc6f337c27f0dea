"""Where the time goes: whole runs, and the runtime's kernels under the names of the model's own nodes."""

from onnxlab.runtime.profiling.measure import profile
from onnxlab.runtime.profiling.result import Profile

__all__ = ["Profile", "profile"]
