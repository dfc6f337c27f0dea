"""The sentences for culprits and risks."""

import math

from onnxlab.reports.messages.templates import Figures, Sentences

_SUBJECTS = {"result": "its result", "input": "its input {tensor!r}", "constant": "its constant {tensor!r}"}
_REACH = "reaches {peak:amount} and {format} ends at {limit:amount}"
_STEPS = " reaches {peak:amount}, where {format} moves in steps of {step:amount}"
_ALONE = " That alone makes an error of {effect:error} at the outputs."
_INCOMING = "its inputs arrive with an error of {incoming:error}"
_FAULTS = {
    "overflow": "overflows",
    "underflow": "underflows",
    "rounding": "amplifies rounding errors",
    "decision": "decides differently",
    "quantization": "loses accuracy to quantization",
    "clipping": "clips",
    "edit": "differs from the reference",
    "near_overflow": "is close to overflowing",
    "harmless_overflow": "overflows, which on these inputs does little harm",
}


def _at_node(f: Figures) -> str:
    """With the module, where the name does not tell it, as in PyTorch's newer exports."""
    module = " in /{scope:path}" if f["scope"] and "/" not in f["node"] else ""
    return "{node} ({op}" + module + ") {cause}{inside:each}"


def _layers(f: Figures) -> str:
    owners = "{modules:owners} " if all(f["modules"]) and len(f["modules"]) <= 3 else ""
    container = "layers" if f["container"].lower() in ("", "h", "layer") else "{container}"
    return owners + "{ops:list} in " + container + " {layers:ranges}"


def _overflow(f: Figures) -> str:
    fate = "were clamped" if f["role"] == "constant" else "became inf"
    number = " {n_over:,} of {size:,} values " + fate + "." if f["size"] > 1 else ""
    return f"overflows: {_SUBJECTS[f['role']]} {_REACH}.{number}{_fused(f)}"


def _fused(f: Figures) -> str:
    return "{fused}" if f.get("fused") else ""


def _sum_overflow(f: Figures) -> str:
    reach = _REACH if f["peak"] is not None else "passes {limit:amount}, where {format} ends"
    return "overflows: CUDA stores its sum of {count:,} values in {format}. That sum " + reach + "." + _fused(f)


def _underflow(f: Figures) -> str:
    start = "underflows: " + _SUBJECTS[f["role"]]
    if f["role"] == "constant" and f["n_zero"] == f["size"] == 1:
        return start + " is {least:amount}, and was raised to {smallest:amount}, where {format} begins.{then}"
    if f["n_zero"]:
        limit, number = "has nothing between 0 and {smallest:amount}.", " {n_zero:,} of {size:,} values became 0."
    else:
        limit, number = "loses digits below {smallest_normal:amount}.", " {n_tiny:,} of {size:,} values lie there."
    return start + " goes down to {least:amount} and {format} " + limit + (number if f["size"] > 1 else "") + "{then}"


def _then_non_finite(f: Figures) -> str:
    if f["op"] != "Div":
        return " Then {node} ({op}) gives {value} for them."
    return " Then {node} ({op}) divides " + ("0 by 0" if f["value"] == "NaN" else "by 0") + ", which gives {value}."


def _damage(f: Figures) -> str:
    """What a node gives on the reference's own inputs."""
    if not math.isinf(f["error"]):
        return "makes an error of {error:error}"
    found = [text for key, text in (("n_inf", "{n_inf:,} inf"), ("n_nan", "{n_nan:,} NaN")) if f[key]]
    return "gives " + (" and ".join(found) or "another shape, or numbers where the reference has inf or NaN")


# Each follows the node's name and operator.
CAUSES: Sentences = {
    "overflow": _overflow,
    "underflow": lambda f: _underflow(f) + _fused(f),
    "sum_overflow": _sum_overflow,
    "count_overflow": lambda f: (
        "overflows: CUDA divides its sum by the count in {format}. The count is {count:,} and {format} ends at "
        "{limit:amount}, so the mean becomes 0 or NaN." + _fused(f)
    ),
    "running_sum": "loses its smaller terms: CUDA keeps the running sum in {format}, and that drifts or stalls. The "
    "true sum" + _STEPS + ". That becomes an error of {error:error}.",
    "clipping": lambda f: (
        "clips: " + _SUBJECTS[f["role"]] + " reaches {extreme:amount}, and the range of its {format} quantization is "
        "{low:amount} to {high:amount}. {n_over:,} of {size:,} values were clipped." + _ALONE
    ),
    "quantization": lambda f: f"loses accuracy to quantization: on the reference's own inputs it {_damage(f)}.{_ALONE}",
    "quantized_mask": "loses accuracy to quantization: its result holds an attention mask of {mask:amount}, which "
    "makes the quantization scale too large." + _ALONE,
    "edit": lambda f: "differs from the reference: {changes:list}. On the same inputs it " + _damage(f) + ".",
    "optimizer_edit": lambda f: (
        "is rewritten by the optimizer: {changes:list}. On the same inputs it " + _damage(f) + "."
    ),
    "whole_body": lambda f: f"goes wrong in its body as a whole: given the right inputs, it {_damage(f)}.",
    "other_kernel": lambda f: f"computes differently from the reference: on the same inputs it {_damage(f)}.",
    "near_boundary": lambda f: (
        "decides differently: its input lies so near a boundary that rounding it to {format} changes "
        + ("the shape of its result." if math.isinf(f["error"]) else "its result, with an error of {error:error}.")
    ),
    "cancellation": lambda f: (
        "cancels nearly equal numbers: " + _SUBJECTS[f["role"]] + _STEPS + ", and its result is at most "
        "{result_peak:amount}. The rounding becomes an error of {error:error}."
    ),
    "input_rounding": lambda f: (
        "amplifies rounding: " + _SUBJECTS[f["role"]] + _STEPS + ". That becomes an error of {error:error}."
    ),
    "inner_rounding": lambda f: (
        "loses accuracy while it computes in {format}: it "
        + _damage(f)
        + ", which no single input's rounding explains."
    ),
    "decides_shape": f"decides differently: {_INCOMING}, and some fall on the other side of a boundary. "
    "Then {later} ({later_op}) gives another shape.",
    "first_non_finite": "gives the first {value}, in {number:count value}, because " + _INCOMING + ".",
    "other_shape": f"gives another shape, or fails, because {_INCOMING}.",
    "inherited_decision": "decides differently: " + _INCOMING + ", and its result has an error of {error:error}.",
    "amplification": "amplifies small errors: " + _INCOMING + ", and its result has an error of {error:error}.",
    "near_overflow": f"{_FAULTS['near_overflow']}: its result {_REACH}.",
    "harmless_overflow": f"{_FAULTS['harmless_overflow']}: its result {_REACH}.",
}

PARTS: Sentences = {
    "at_node": _at_node,
    "layers": _layers,
    "repeated": lambda f: "{place} " + _FAULTS[f["fault"]] + " ({n_nodes:count node}). The worst: {worst}",
    "for_example": "For example, {node}: {reason}",
    "then_non_finite": _then_non_finite,
    "fused_away": " On CUDA, ONNX Runtime fuses this node into one {op} kernel, which does not have this fault. "
    "It shows where the pattern is not fused: with the optimizer off, or in another runtime.",
    "in_function": " It lies inside {node} ({op}).",
    "in_branch": " It lies inside {node} ({op}), in its {branch}.",
    "in_iteration": " It lies inside {node} ({op}), in iteration {iteration:,}.",
    "node": "{node} ({op})",
    "other_operator": "it has {ops:list} in place of {expected:list}",
    "missing_nodes": "the reference also runs {missing:list}",
    "added_nodes": "the reference does not run {added:list}",
    "missing_input": "its input {index} is missing",
    "added_input": "its input {index} is new",
    "other_input": "it reads {tensor!r} in place of {expected!r}",
    "other_attribute": "{change}",
    "other_weight": "its constant {tensor!r} differs ({change})",
    "other_scalar": "its constant {tensor!r} differs ({before:amount} → {after:amount})",
}
