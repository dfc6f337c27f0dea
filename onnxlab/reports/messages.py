"""The sentence for each kind of finding. All wording of `compare` and of the search's results is here.

A sentence is a template over the finding's figures and `{node}`, its first node; or a function of the figures that
chooses one. A name from a model is only ever a value, and never a part of a template.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from string import Formatter
from typing import Any

from onnxlab.draw.markup import first
from onnxlab.draw.numbers import amount, count, duration, error_text, percent
from onnxlab.runtime.generate import GENERATED_NOTE

_Figures = Mapping[str, Any]
_Sentences = dict[str, str | Callable[[_Figures], str]]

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


def sentence(kind: str, nodes: Sequence[str], figures: _Figures) -> str:
    template = SENTENCES[kind]
    values = {"node": nodes[0] if nodes else "", "n_nodes": len(nodes), **figures}
    return _Writer().vformat(template if isinstance(template, str) else template(values), (), values)


class _Writer(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        name, _, noun = format_spec.partition(" ")
        if name == "count":
            return count(value, noun)
        return "" if value is None else _SPECS[name](value) if name in _SPECS else format(value, format_spec)


def _listed(items: Sequence[str], most: int = 4) -> str:
    """`a`, `a and b`, or `a, b and c`."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if 1 < len(items) <= most else first(items, most)


def _ranges(numbers: Sequence[int]) -> str:
    """`2 to 11, 14 and 15`."""
    runs = ([str(n) for _, n in run] for _, run in groupby(enumerate(numbers), lambda item: item[1] - item[0]))
    parts = [part for run in runs for part in ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else run)]
    return _listed(parts, len(parts))


_SPECS: dict[str, Callable[[Any], str]] = {
    "amount": amount,
    "error": error_text,
    "percent": percent,
    "duration": duration,
    "ranges": _ranges,
    "path": "/".join,
    "sentences": " ".join,
    "list": lambda items: _listed(list(map(str, items))),
    "each": lambda items: "".join(map(str, items)),
    "owners": lambda modules: _listed(sorted(f"{'/'.join(module)}'s" for module in modules)),
}


def _at_node(f: _Figures) -> str:
    """With the module, where the name does not tell it, as in PyTorch's newer exports."""
    module = " in /{scope:path}" if f["scope"] and "/" not in f["node"] else ""
    return "{node} ({op}" + module + ") {cause}{inside:each}"


def _layers(f: _Figures) -> str:
    owners = "{modules:owners} " if all(f["modules"]) and len(f["modules"]) <= 3 else ""
    container = "layers" if f["container"].lower() in ("", "h", "layer") else "{container}"
    return owners + "{ops:list} in " + container + " {layers:ranges}"


def _overflow(f: _Figures) -> str:
    fate = "were clamped" if f["role"] == "constant" else "became inf"
    number = " {n_over:,} of {size:,} values " + fate + "." if f["size"] > 1 else ""
    return f"overflows: {_SUBJECTS[f['role']]} {_REACH}.{number}"


def _underflow(f: _Figures) -> str:
    start = "underflows: " + _SUBJECTS[f["role"]]
    if f["role"] == "constant" and f["n_zero"] == f["size"] == 1:
        return start + " is {least:amount}, and was raised to {smallest:amount}, where {format} begins.{then}"
    if f["n_zero"]:
        limit, number = "has nothing between 0 and {smallest:amount}.", " {n_zero:,} of {size:,} values became 0."
    else:
        limit, number = "loses digits below {smallest_normal:amount}.", " {n_tiny:,} of {size:,} values lie there."
    return start + " goes down to {least:amount} and {format} " + limit + (number if f["size"] > 1 else "") + "{then}"


def _then_non_finite(f: _Figures) -> str:
    if f["op"] != "Div":
        return " Then {node} ({op}) gives {value} for them."
    return " Then {node} ({op}) divides " + ("0 by 0" if f["value"] == "NaN" else "by 0") + ", which gives {value}."


def _damage(f: _Figures) -> str:
    """What a node gives on the reference's own inputs."""
    if not math.isinf(f["error"]):
        return "makes an error of {error:error}"
    found = [text for key, text in (("n_inf", "{n_inf:,} inf"), ("n_nan", "{n_nan:,} NaN")) if f[key]]
    return "gives " + (" and ".join(found) or "another shape, or numbers where the reference has inf or NaN")


# Each follows the node's name and operator.
_CAUSES: _Sentences = {
    "overflow": _overflow,
    "underflow": _underflow,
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

_PARTS: _Sentences = {
    "at_node": _at_node,
    "layers": _layers,
    "repeated": lambda f: "{place} " + _FAULTS[f["fault"]] + " ({n_nodes:count node}). The worst: {worst}",
    "for_example": "For example, {node}: {reason}",
    "then_non_finite": _then_non_finite,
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

_NOTES: _Sentences = {
    "output_shape": "Output {output!r} has shape {shape}, and should have {expected}.",
    "output_non_finite": "Output {output!r} is {value} in {number:,} of {size:,} values.",
    "run_fails": "The candidate does not run to its end. {failure}",
    "unfused_error": "Node by node, without the optimizer's fusions, the error is {error:error}. "
    "The table and the findings describe that run.",
    "untried": "{number:count less likely fault} not tried. Fix these first, then compare again.",
    "partly_explained": "The findings make an error of about {error:error}. The rest is spread over many nodes.",
    "spread": "No node stands out: the error is spread over many of them. autocast searches for a fix.",
    "fusion_error": "No single node causes the error: it comes from the optimizer's fusions.",
    "load_fails": "It ran only with emulated float16 rounding. Without that, {failure}",
    "load_crashes": "Plain ONNX Runtime crashes while it optimizes this model for the CPU. "
    "Load it there with graph_optimization_level set to ORT_ENABLE_EXTENDED.",
    "no_bfloat16_kernels": "Plain ONNX Runtime cannot load it on the CPU, which lacks most bfloat16 kernels. "
    "Try your GPU.",
    "swapped_models": "The reference computes in 16 bits, and the candidate does not. "
    "The model that is right comes first.",
    "half_reference": "The reference computes in 16 bits too, so a fault that both have is not seen.",
    "empty_output": "The reference's output {output!r} is empty, so it proves nothing.",
    "reference_non_finite": "The reference's own output {output!r} is NaN or inf in {number:,} of {size:,} values.",
    "device": "{text}",
    "reference_device": lambda f: (
        "The reference ran on {device}." + (" {placement:sentences}" if f["placement"] else "")
    ),
    "generated_inputs": GENERATED_NOTE,
    "matched": lambda f: (
        "Matched {matched:,} of the reference's {total:count tensor}"
        + (" in the optimized candidate" if f["optimized"] else "")
        + (", {by_structure:,} of them by structure." if f["by_structure"] else ".")
    ),
    "worst_sample": lambda f: (
        "Of {total:count sample}, the one at index {index}" + (", {file}," if f["file"] else "") + " is the worst."
    ),
    "shares": lambda f: (
        "{weights:percent} of the weights are {format}"
        + ("." if f["arithmetic"] is None else ", and {arithmetic:percent} of the arithmetic.")
    ),
    "casts_added": "{number:count Cast} added.",
    "held_out": "On the {number:,} of {total:,} samples held out of the search, the error is {error:error}.",
    "one_sample": "The search saw one sample, and others may have a larger error. Pass several to be sure.",
    "sample_joined": "Sample {index} was held out, had an error of {error:error}, and so joined the search.",
    "tolerance_missed": "No trial met the tolerance. This is the nearest.",
    "out_of_time": "The time ran out. A longer search may keep fewer nodes.",
    "interrupted": "The search was interrupted. A longer search may keep fewer nodes.",
    "headroom_unchecked": lambda f: (
        "Headroom was not checked" + (": the model runs only as a whole." if f["runs_only_whole"] else ".")
    ),
    "already_quantized": "The model is quantized. To find the layers to dequantize, pass its float original as "
    "`reference`.",
    "not_validated": "Its error would be {error:error}, but a model that does not load cannot be validated.",
    "latency": "A run on {device} takes {latency_ms:duration}, with {cpu_kernels:count kernel} on the CPU. "
    "The original takes {original_ms:duration}, with {original_cpu_kernels:,}.",
}


def _too_large(f: _Figures) -> str:
    near = "and {format} ends at {limit:amount}"
    near = near if f["peak"] > f["limit"] else "within a factor of {headroom:amount} of where {format} ends"
    return " reaches {peak:amount}, " + near + "."


def _with(f: _Figures) -> str:
    return "With it and {others:count node} near it in {format}, " if f["others"] else "With it in {format}, "


# Why the search keeps a node in float32.
_REASONS: _Sentences = {
    "culprit": "{culprit}",
    "with_culprit": "It must stay float32 with {node!r} ({fault}). {effect}",
    "result_too_large": lambda f: "Its result" + _too_large(f),
    "input_too_large": lambda f: "Its input {tensor!r}" + _too_large(f),
    "shape_risk": lambda f: _with(f) + "an output would change its shape on about {chance:.0%} of such inputs.",
    "over_tolerance": lambda f: _with(f) + "the error grows by {error:error}.",
    "within_budget": lambda f: (
        "Kept in float32 to stay within the tolerance. " + _with(f) + "the error grows by {error:error}."
    ),
    "between_casts": "It would be alone between two Casts.",
    "in_kept_node": "It lies inside {node!r}, which needs float32's range.",
    "in_keep": "It is in `keep`.",
    "fused": "ONNX Runtime fuses it with {node!r} into one {kernel}.",
    "body_kept": "All nodes of its body are kept.",
    "not_tried": "It was not tried by itself.",
}

SENTENCES = _CAUSES | _PARTS | _NOTES | _REASONS
