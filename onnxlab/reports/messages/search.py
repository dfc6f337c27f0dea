"""The sentences for the notes of a search, and for the reasons why it keeps a node in float32."""

from onnxlab.reports.messages.templates import Figures, Sentences

SEARCH_NOTES: Sentences = {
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
    "headroom_unchecked": "Headroom was not checked, nor which branches never run.",
    "already_quantized": "The model is quantized. To find the layers to dequantize, pass its float original as "
    "`reference`.",
    "not_validated": "Its error would be {error:error}, but a model that does not load cannot be validated.",
    "latency": "A run on {device} takes {latency_ms:duration}, with {cpu_kernels:count kernel} on the CPU. "
    "The original takes {original_ms:duration}, with {original_cpu_kernels:,}.",
}


def _too_large(f: Figures) -> str:
    near = "and {format} ends at {limit:amount}"
    near = near if f["peak"] > f["limit"] else "within a factor of {headroom:amount} of where {format} ends"
    return " reaches {peak:amount}, " + near + "."


def _with(f: Figures) -> str:
    return "With it and {others:count node} near it in {format}, " if f["others"] else "With it in {format}, "


REASONS: Sentences = {
    "culprit": "{culprit}",
    "with_culprit": "It must stay float32 with {node!r} ({fault}). {effect}",
    "result_too_large": lambda f: "Its result" + _too_large(f),
    "input_too_large": lambda f: "Its input {tensor!r}" + _too_large(f),
    "carries_too_large": lambda f: "It carries {tensor!r}, which" + _too_large(f),
    "never_ran": "No sample enters the {attribute} of {node!r}, so it was never tried in {format}.",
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
