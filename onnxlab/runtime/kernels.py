"""The types for which ONNX Runtime's CPU provider has kernels."""

from functools import cache
from typing import Any

import onnx_ir as ir

_FLOAT16, _BFLOAT16, _DOUBLE = ir.DataType.FLOAT16, ir.DataType.BFLOAT16, ir.DataType.DOUBLE
_REDUCTIONS = ("add", "mul", "min", "max")
_FAILING_REDUCTIONS = {
    ("ScatterElements", _FLOAT16): ("add", "mul"),
    ("ScatterElements", _BFLOAT16): _REDUCTIONS,
    ("ScatterND", _FLOAT16): _REDUCTIONS,
    ("ScatterND", _BFLOAT16): _REDUCTIONS,
}


def fails_when_run(node: ir.Node, dtype: ir.DataType) -> bool:
    """Whether the node's kernel is registered for `dtype`, and yet raises for it, as a run of ONNX's tests shows."""
    if node.domain:
        return False
    if (failing := _FAILING_REDUCTIONS.get((node.op_type, dtype))) and (given := node.attributes.get("reduction")):
        return given.is_ref() or given.value in failing
    return dtype is _DOUBLE and node.op_type in ("GRU", "LSTM")


@cache
def cpu_kernel_types(domain: str, op: str, opset: int, variable: str) -> frozenset[str] | None:
    """The types that some kernel of `op` takes for a type variable. `None` if the kernels do not say."""
    kernels = [kernel for kernel in _cpu_kernels().get((domain, op), []) if kernel.version_range[0] <= opset]
    newest = max((kernel.version_range[0] for kernel in kernels), default=0)
    constraints = [kernel.type_constraints for kernel in kernels if kernel.version_range[1] >= newest]
    return frozenset(type_ for constraint in constraints for type_ in constraint.get(variable, ())) or None


@cache
def _cpu_kernels() -> dict[tuple[str, str], list[Any]]:
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_opkernel_def

    kernels: dict[tuple[str, str], list[Any]] = {}
    for kernel in get_all_opkernel_def():
        if kernel.provider == "CPUExecutionProvider":
            kernels.setdefault((kernel.domain, kernel.op_name), []).append(kernel)
    return kernels
