"""The cause of each confirmed fault, with the figures that show it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from onnxlab.errors import RunError
from onnxlab.graph.walk import constant_of, name_of, read_values
from onnxlab.precision.measure import relative_error
from onnxlab.precision.suspects import Evidence, Operand, Suspect
from onnxlab.precision.sweep import Row
from onnxlab.reports.findings import Finding
from onnxlab.runtime.session import Values
from onnxlab.runtime.slices import run_part

_CANCELLATION = 8
_LEAST_SHARE = 1 / 3


def explain(evidence: Evidence, suspects: Sequence[Suspect]) -> list[Finding]:
    bench = evidence.bench
    rounding = [s.row for s in suspects if s.kind == "rounding" and s.symptoms and s.row.pair.narrow]
    inputs = {row.pair.tensor: list(dict.fromkeys(_float_inputs(evidence, row))) for row in rounding}
    # A node with several inputs needs their values, to try which one causes its error.
    names = [name for tensor, each in inputs.items() if len(each) > 1 for name in (tensor, *(o.name for o in each))]
    names = [name for name in dict.fromkeys(names) if name in evidence.rows]
    values = bench.reference_feeds | (run_part(bench.reference, names, bench.reference_feeds) if names else {})
    causal = {row.pair.tensor: _causal_input(evidence, row, inputs[row.pair.tensor], values) for row in rounding}
    return [_cause(evidence, suspect, causal.get(suspect.row.pair.tensor)) for suspect in suspects]


def _float_inputs(evidence: Evidence, row: Row) -> Iterator[Operand]:
    """Those that rounding can change. A constant such as 2 is exact."""
    bench = evidence.bench
    for value in (value for node in row.pair.origin for value in read_values(node)):
        name = name_of(value)
        if name in evidence.rows and evidence.rows[name].fit.size:
            yield Operand("input", name, evidence.rows[name].fit)
        elif (fit := bench.format.fit(bench.reference_feeds.get(name))).size:
            yield Operand("input", name, fit)
        elif (tensor := constant_of(value)) is not None and (fit := bench.format.fit(array := tensor.numpy())).size:
            yield from [Operand("constant", name, fit)] if relative_error(array, bench.format.round(array)) else ()


def _causal_input(evidence: Evidence, row: Row, inputs: Sequence[Operand], values: Values) -> Operand | None:
    """The input whose rounding alone makes most of the node's error. If no fed input does, a constant is left."""
    if len(inputs) < 2:
        return next(iter(inputs), None)
    bench, tensor, errors = evidence.bench, row.pair.tensor, dict[Operand, float]()
    for operand in (operand for operand in inputs if operand.role == "input"):
        with suppress(RunError):
            given = values | {operand.name: bench.format.round(values[operand.name])}
            errors[operand] = relative_error(values[tensor], run_part(bench.reference, [tensor], given)[tensor])
    constant = max((each for each in inputs if each.role == "constant"), key=lambda each: each.fit.peak, default=None)
    worst = max(errors, key=errors.__getitem__, default=None)
    return worst if worst is not None and errors[worst] >= _LEAST_SHARE * row.made else constant


def _cause(evidence: Evidence, suspect: Suspect, causal: Operand | None) -> Finding:
    row, type_ = suspect.row, evidence.bench.format
    kind, figures = "", dict[str, Any](error=row.made, n_inf=row.agreement.n_inf, n_nan=row.agreement.n_nan)
    if not suspect.symptoms:
        kind, figures = _amplification(evidence, suspect)
    elif suspect.edits:
        kind = "edit" if evidence.bench.shown is evidence.bench.model else "optimizer_edit"
        figures["changes"] = suspect.edits
    elif suspect.kind in ("quantization", "clipping"):
        kind, more = _quantization(suspect)
        figures |= more | {"effect": suspect.effect}
    elif evidence.has_body(row) and suspect.operand is None and not (row.fit.n_over or row.fit.n_tiny):
        kind = "whole_body"
    elif suspect.kind in ("overflow", "underflow"):
        kind, figures = suspect.kind, _out_of_range(evidence, suspect)
    elif not row.pair.narrow:
        kind = "other_kernel"
    elif suspect.kind == "decision" or causal is None:
        kind, figures["format"] = "near_boundary" if suspect.kind == "decision" else "inner_rounding", type_.name
    else:
        peak = causal.fit.peak
        cancels = row.pair.op in ("Sub", "Add", "Sum") and peak > _CANCELLATION * row.fit.peak
        kind = "cancellation" if cancels else "input_rounding"
        figures |= {"role": causal.role, "tensor": causal.name, "peak": peak, "result_peak": row.fit.peak}
        figures |= {"format": type_.name, "step": float(type_.step(peak))}
    return Finding(kind, row.pair.node, **figures)


def _quantization(suspect: Suspect) -> tuple[str, dict[str, Any]]:
    row = suspect.row
    if row.has_mask:
        return "quantized_mask", {"mask": -row.fit.peak}
    if suspect.kind == "quantization" or row.clipping is None:
        return "quantization", {}
    tensor, format_, fit = row.clipping
    figures = {"role": "result" if tensor == row.pair.tensor else "input", "tensor": tensor, "format": format_}
    range_ = {"extreme": fit.extreme, "low": fit.limits[0], "high": fit.limits[1]}
    return "clipping", {**figures, **range_, "n_over": fit.n_over, "size": fit.size}


def _out_of_range(evidence: Evidence, suspect: Suspect) -> dict[str, Any]:
    type_ = evidence.bench.format
    role, tensor, fit = suspect.operand or ("result", suspect.row.pair.tensor, suspect.row.fit)
    figures: dict[str, Any] = {"role": role, "tensor": tensor, "format": type_.name, "size": fit.size}
    if suspect.kind == "overflow":
        return figures | {"peak": fit.peak, "limit": type_.max, "n_over": fit.n_over}
    figures |= {"least": fit.least, "n_zero": fit.n_zero, "n_tiny": fit.n_tiny, "then": None}
    # The later node at which the underflow becomes visible.
    row = next((row for row, suffered in suspect.symptoms if suffered and math.isinf(row.suffered)), None)
    if row is not None and row.pair.dtype.is_floating_point():
        value = "NaN" if row.gives_nan else "inf"
        figures["then"] = Finding("then_non_finite", row.pair.node, op=row.pair.op, value=value)
    return figures | {"smallest": type_.smallest, "smallest_normal": type_.smallest_normal}


def _amplification(evidence: Evidence, suspect: Suspect) -> tuple[str, dict[str, Any]]:
    found, figures = suspect.row.agreement, dict[str, Any](incoming=evidence.incoming(suspect.row))
    if (later := suspect.reshaped) is not None:
        return "decides_shape", figures | {"later": later.pair.node, "later_op": later.pair.op}
    if found.n_nan or found.n_inf:
        value = "NaN" if found.n_nan else "inf"
        return "first_non_finite", figures | {"value": value, "number": found.n_nan or found.n_inf}
    if math.isinf(found.error):
        return "other_shape", figures
    return "inherited_decision" if suspect.kind == "decision" else "amplification", figures | {"error": found.error}
