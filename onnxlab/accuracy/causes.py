"""The cause of each confirmed fault, with the figures that show it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import onnx_ir as ir

from onnxlab.accuracy.fault_candidates import FaultCandidate, Measurements, Operand
from onnxlab.accuracy.layerwise import Row
from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.errors import RunError
from onnxlab.graph.walk import constant_of, name_of, read_values
from onnxlab.infer.type_text import element
from onnxlab.reports.findings import Finding
from onnxlab.runtime import half_kernels
from onnxlab.runtime.fusions import INNER_OPS, patterns_without_overflow
from onnxlab.runtime.partition import run_part
from onnxlab.runtime.session import Values

_CANCELLATION = 8
_LEAST_SHARE = 1 / 3
_HIDDEN = ("sum", "count")


def causes_of(measurements: Measurements, faults: Sequence[FaultCandidate]) -> list[Finding]:
    models = measurements.models
    rounding = [s.row for s in faults if s.kind == "rounding" and s.symptoms and s.row.pair.narrow]
    inputs = {row.pair.tensor: list(dict.fromkeys(_float_inputs(measurements, row))) for row in rounding}
    tried = [row.pair.tensor for row in rounding if _needs_trial(row, inputs[row.pair.tensor])]
    names = [name for tensor in tried for name in (tensor, *(operand.name for operand in inputs[tensor]))]
    names = [name for name in dict.fromkeys(names) if name in measurements.rows]
    values = models.reference_feeds | (run_part(models.reference, names, models.reference_feeds) if names else {})
    causal = {row.pair.tensor: _causal_input(measurements, row, inputs[row.pair.tensor], values) for row in rounding}
    fused = _fused_away(measurements, faults)
    return [_cause(measurements, fault, causal.get(fault.row.pair.tensor), fused.get(fault)) for fault in faults]


def _needs_trial(row: Row, inputs: Sequence[Operand]) -> bool:
    """Whether the error has several possible causes: two inputs, or one and the roundings inside the kernel."""
    return len(inputs) + (row.pair.op in half_kernels.OPS) > 1


def _fused_away(measurements: Measurements, faults: Sequence[FaultCandidate]) -> dict[FaultCandidate, Finding]:
    """The faults of range in a value that only an unfused run stores. CUDA fuses only a pattern of one type."""
    inner = [f for f in faults if f.kind in ("overflow", "underflow") and f.row.pair.op in INNER_OPS]
    inner = [f for f in inner if f.row.pair.narrow and (f.operand is None or f.operand.role in _HIDDEN)]
    try:
        patterns = patterns_without_overflow(measurements.models.evaluator.model) if inner else []
    except RunError:
        return {}

    def is_narrow(tensor: str) -> bool:
        return element(measurements.models.candidate.types.get(tensor)) is ir.DataType.FLOAT16

    found = {}
    for fault in inner:
        for op, tensors in patterns:
            if fault.row.pair.tensor in tensors[:-1] and all(map(is_narrow, tensors[:-1])):
                found[fault] = Finding("fused_away", op=op)
    return found


def _float_inputs(measurements: Measurements, row: Row) -> Iterator[Operand]:
    """Those that rounding can change. A constant such as 2 is exact."""
    models = measurements.models
    for value in (value for node in row.pair.origin for value in read_values(node)):
        name = name_of(value)
        if name in measurements.rows and measurements.rows[name].fit.size:
            yield Operand("input", name, measurements.rows[name].fit)
        elif (fit := models.format.fit(models.reference_feeds.get(name))).size:
            yield Operand("input", name, fit)
        elif (tensor := constant_of(value)) is not None and (fit := models.format.fit(array := tensor.numpy())).size:
            yield from [Operand("constant", name, fit)] if relative_error(array, models.format.round(array)) else ()


def _causal_input(measurements: Measurements, row: Row, inputs: Sequence[Operand], values: Values) -> Operand | None:
    """The input whose rounding alone makes most of the node's error. If no fed input does, a constant is left."""
    if not _needs_trial(row, inputs):
        return next(iter(inputs), None)
    models, tensor, errors = measurements.models, row.pair.tensor, dict[Operand, float]()
    for operand in (operand for operand in inputs if operand.role == "input"):
        with suppress(RunError):
            given = values | {operand.name: models.format.round(values[operand.name])}
            errors[operand] = relative_error(values[tensor], run_part(models.reference, [tensor], given)[tensor])
    constant = max((each for each in inputs if each.role == "constant"), key=lambda each: each.fit.peak, default=None)
    worst = max(errors, key=errors.__getitem__, default=None)
    return worst if worst is not None and errors[worst] >= _LEAST_SHARE * row.made else constant


def _cause(measurements: Measurements, fault: FaultCandidate, causal: Operand | None, fused: Finding | None) -> Finding:
    row, type_ = fault.row, measurements.models.format
    kind, figures = "", dict[str, Any](error=row.made, n_inf=row.agreement.n_inf, n_nan=row.agreement.n_nan)
    if not fault.symptoms:
        kind, figures = _amplification(measurements, fault)
    elif fault.edits:
        kind = "edit" if measurements.models.shown is measurements.models.model else "optimizer_edit"
        figures["changes"] = fault.edits
    elif fault.kind in ("quantization", "clipping"):
        kind, more = _quantization(fault)
        figures |= more | {"effect": fault.effect}
    elif measurements.has_body(row) and fault.operand is None and not (row.fit.n_over or row.fit.n_tiny):
        kind = "whole_body"
    elif fault.operand is not None and fault.operand.role in _HIDDEN:
        role, _, fit = fault.operand
        kind, figures = (
            f"{role}_overflow",
            {"count": fit.size, "format": type_.name, "limit": type_.max, "fused": fused},
        )
        figures["peak"] = None if row.pair.op == "ReduceLogSumExp" else fit.peak  # Only a bound is known for that.
    elif row.pair.op == "CumSum" and row.pair.dtype is ir.DataType.FLOAT16 and _stalls(fault, causal):
        kind = "running_sum"
        figures |= {"peak": row.fit.peak, "format": type_.name, "step": float(type_.step(row.fit.peak))}
    elif fault.kind in ("overflow", "underflow"):
        kind, figures = fault.kind, _out_of_range(measurements, fault) | {"fused": fused}
    elif not row.pair.narrow:
        kind = "other_kernel"
    elif fault.kind == "decision" or causal is None:
        kind, figures["format"] = "near_boundary" if fault.kind == "decision" else "inner_rounding", type_.name
    else:
        peak = causal.fit.peak
        cancels = row.pair.op in ("Sub", "Add", "Sum") and peak > _CANCELLATION * row.fit.peak
        kind = "cancellation" if cancels else "input_rounding"
        figures |= {"role": causal.role, "tensor": causal.name, "peak": peak, "result_peak": row.fit.peak}
        figures |= {"format": type_.name, "step": float(type_.step(peak))}
    return Finding(kind, row.pair.node, **figures)


def _stalls(fault: FaultCandidate, causal: Operand | None) -> bool:
    """A sum that stalls stays finite, even where the true one is out of range."""
    return causal is None and fault.operand is None and fault.kind != "underflow" and math.isfinite(fault.row.made)


def _quantization(fault: FaultCandidate) -> tuple[str, dict[str, Any]]:
    row = fault.row
    if row.has_mask:
        return "quantized_mask", {"mask": -row.fit.peak}
    if fault.kind == "quantization" or row.clipping is None:
        return "quantization", {}
    tensor, format_, fit = row.clipping
    figures = {"role": "result" if tensor == row.pair.tensor else "input", "tensor": tensor, "format": format_}
    range_ = {"extreme": fit.extreme, "low": fit.limits[0], "high": fit.limits[1]}
    return "clipping", {**figures, **range_, "n_over": fit.n_over, "size": fit.size}


def _out_of_range(measurements: Measurements, fault: FaultCandidate) -> dict[str, Any]:
    type_ = measurements.models.format
    role, tensor, fit = fault.operand or ("result", fault.row.pair.tensor, fault.row.fit)
    figures: dict[str, Any] = {"role": role, "tensor": tensor, "format": type_.name, "size": fit.size}
    if fault.kind == "overflow":
        return figures | {"peak": fit.peak, "limit": type_.max, "n_over": fit.n_over}
    figures |= {"least": fit.least, "n_zero": fit.n_zero, "n_tiny": fit.n_tiny, "then": None}
    # The later node at which the underflow becomes visible.
    row = next((row for row, from_inputs in fault.symptoms if from_inputs and math.isinf(row.from_inputs)), None)
    if row is not None and row.pair.dtype.is_floating_point():
        value = "NaN" if row.gives_nan else "inf"
        figures["then"] = Finding("then_non_finite", row.pair.node, op=row.pair.op, value=value)
    return figures | {"smallest": type_.smallest, "smallest_normal": type_.smallest_normal}


def _amplification(measurements: Measurements, fault: FaultCandidate) -> tuple[str, dict[str, Any]]:
    found, figures = fault.row.agreement, dict[str, Any](incoming=measurements.incoming(fault.row))
    if (later := fault.reshaped) is not None:
        return "decides_shape", figures | {"later": later.pair.node, "later_op": later.pair.op}
    if found.n_nan or found.n_inf:
        value = "NaN" if found.n_nan else "inf"
        return "first_non_finite", figures | {"value": value, "number": found.n_nan or found.n_inf}
    if math.isinf(found.error):
        return "other_shape", figures
    return "inherited_decision" if fault.kind == "decision" else "amplification", figures | {"error": found.error}
