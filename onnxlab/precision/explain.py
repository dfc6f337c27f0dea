"""A finding as a sentence that a student understands."""

import math

from onnxlab.draw.numbers import amount, error_text
from onnxlab.precision.suspects import Evidence, Suspect
from onnxlab.precision.sweep import Row

_CANCELLATION = 8


def explain(evidence: Evidence, suspect: Suspect) -> str:
    pair = suspect.row.pair
    if not suspect.symptoms:
        cause = _amplifies(evidence, suspect)
    elif suspect.edit and evidence.bench.shown is not evidence.bench.model:
        cause = f"is rewritten by the optimizer: {suspect.edit}. On the same inputs it {_damage(suspect.row)}."
    elif suspect.edit:
        cause = f"is not the reference's: {suspect.edit}. On the same inputs it {_damage(suspect.row)}."
    elif suspect.kind in ("quantization", "clipping"):
        cause = _quantized(suspect)
    elif (
        evidence.has_body(suspect.row)
        and suspect.operand is None
        and not (suspect.row.fit.n_over or suspect.row.fit.n_tiny)
    ):
        cause = _inside(suspect.row)
    elif suspect.kind in ("overflow", "underflow"):
        cause = _out_of_range(evidence, suspect) + _consequence(suspect)
    else:
        cause = _inexact(evidence, suspect)
    return f"{evidence.bench.title(pair)} {cause}"


def _damage(row: Row) -> str:
    if math.isinf(row.made):
        if row.agreement.n_inf or row.agreement.n_nan:
            return "gives inf or NaN"
        return "gives another shape, or numbers where the reference has inf or NaN"
    return f"makes an error of {error_text(row.made)}"


def _quantized(suspect: Suspect) -> str:
    cut, alone = suspect.row.clipping, f"That alone makes an error of {error_text(suspect.effect)} at the outputs."
    if suspect.row.has_mask:
        mask = f"its result holds a mask of {amount(-suspect.row.fit.peak)}, which leaves no steps for the other values"
        return f"loses accuracy to quantization: {mask}. {alone}"
    if suspect.kind == "quantization" or cut is None:
        return f"loses accuracy to quantization: on the reference's own inputs it {_damage(suspect.row)}. {alone}"
    subject = "its result" if cut.tensor == suspect.row.pair.tensor else f"its input {cut.tensor!r}"
    return (
        f"clips: {subject} reaches {amount(cut.fit.extreme)}, and its integers stand for "
        f"{amount(cut.fit.limits[0])} to {amount(cut.fit.limits[1])}. "
        f"{cut.fit.n_over:,} of {cut.fit.size:,} values were cut off. {alone}"
    )


def _inside(row: Row) -> str:
    found = row.agreement
    tallies = [f"{number:,} {word}" for word, number in (("inf", found.n_inf), ("NaN", found.n_nan)) if number]
    damage = " and ".join(tallies) or f"an error of {error_text(row.made)}"
    return f"goes wrong in its body as a whole: given the right inputs, it gives {damage}."


def _out_of_range(evidence: Evidence, suspect: Suspect) -> str:
    type_, operand = evidence.bench.format, suspect.operand
    fit = suspect.row.fit if operand is None else operand.fit
    subject = "its result" if operand is None else f"its {operand.role} {operand.name!r}"
    share = f"of {fit.size:,} values"
    if suspect.kind == "overflow":
        fate = "were clamped" if operand is not None and operand.role == "constant" else "became inf"
        tally = f" {fit.n_over:,} {share} {fate}." if fit.size > 1 else ""
        return f"overflows: {subject} reaches {amount(fit.peak)} and {type_.name} ends at {amount(type_.max)}.{tally}"
    if operand is not None and operand.role == "constant" and fit.n_zero == fit.size == 1:
        raised = f"was raised to {amount(type_.smallest)}, where {type_.name} begins"
        return f"underflows: {subject} is {amount(fit.least)}, and {raised}."
    if fit.n_zero:
        limit, tally = f"has nothing between 0 and {amount(type_.smallest)}", f" {fit.n_zero:,} {share} became 0."
    else:
        limit, tally = f"loses digits below {amount(type_.smallest_normal)}", f" {fit.n_tiny:,} {share} lie there."
    return f"underflows: {subject} goes down to {amount(fit.least)} and {type_.name} {limit}.{tally * (fit.size > 1)}"


def _consequence(suspect: Suspect) -> str:
    """Where an underflow turns into something that can be seen."""
    row = next((row for row, suffered in suspect.symptoms if suffered and math.isinf(row.suffered)), None)
    if row is None or suspect.kind != "underflow" or not row.pair.dtype.is_floating_point():
        return ""
    if row.pair.op == "Div":
        act = "divides 0 by 0, which gives NaN" if row.gives_nan else "divides by 0, which gives inf"
    else:
        act = f"gives {'NaN' if row.gives_nan else 'inf'} for them"
    return f" Then {row.pair.node} ({row.pair.op}) {act}."


def _inexact(evidence: Evidence, suspect: Suspect) -> str:
    row, type_ = suspect.row, evidence.bench.format
    error = f"an error of {error_text(row.made)}"
    if not row.pair.narrow:
        return f"computes differently from the reference: on the same inputs it {_damage(row)}."
    if suspect.kind == "decision":
        extent = "the shape of its result" if math.isinf(row.made) else f"its result, with {error}"
        return (
            f"decides differently: its input lies so near a boundary that rounding it to {type_.name} changes {extent}."
        )
    peak = evidence.input_peak(row)
    steps = f"reach {amount(peak)}, where {type_.name} moves in steps of {amount(float(type_.step(peak)))}"
    if row.pair.op in ("Sub", "Add", "Sum") and peak > _CANCELLATION * row.fit.peak:
        return (
            f"cancels nearly equal numbers: its inputs {steps}, and its result is at most {amount(row.fit.peak)}. "
            f"Their rounding becomes {error}."
        )
    return f"amplifies rounding: its inputs {steps}. That becomes {error}."


def _amplifies(evidence: Evidence, suspect: Suspect) -> str:
    row = suspect.row
    found, incoming = row.agreement, f"an error of {error_text(evidence.incoming(row))}"
    if (later := suspect.reshaped) is not None:
        return (
            f"decides differently: its inputs arrive with {incoming}, and some fall on the other side of a boundary. "
            f"Then {later.pair.node} ({later.pair.op}) gives another shape."
        )
    if found.n_nan or found.n_inf:
        word, number = ("NaN", found.n_nan) if found.n_nan else ("inf", found.n_inf)
        return f"gives the first {word}, in {number:,} values, because its inputs arrive with {incoming}."
    if math.isinf(found.error):
        return f"gives another shape, or fails, because its inputs arrive with {incoming}."
    result = error_text(found.error)
    if suspect.kind == "decision":
        return f"decides differently: its inputs arrive with {incoming}, which gives its result one of {result}."
    return f"amplifies small errors: its inputs arrive with {incoming}, and its result has one of {result}."
