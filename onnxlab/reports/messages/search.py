"""The sentences for the notes of a search, and for the reasons why it keeps a node in float32."""

import math

from onnxlab.reports.messages.templates import Figures, Sentences

_EXACT = "In {format}, large ones are not exact."


def _derived(f: Figures) -> str:
    longer = ", up to {longest:g} times as long" if f["longest"] > 1 else ""
    ways = {"longer": f["stretch"] > 1, "shorter": f["stretch"] < 1, "louder": f["gain"] > 1, "quieter": f["gain"] < 1}
    how = ", ".join(way for way, holds in ways.items() if holds) or "reordered"
    start = "On {number:count derived input} that the search never used" + longer
    return start + ", the error is at most {error:error}" + (f", on a {how} one." if f["error"] else ".")


SEARCH_NOTES: Sentences = {
    "shares": lambda f: (
        "{weights:percent} of the weights are {format}"
        + ("." if f["arithmetic"] is None else ", and {arithmetic:percent} of the arithmetic.")
    ),
    "casts_added": "{number:count Cast} added.",
    "held_out": "On the {number:,} of {total:,} samples held out of the search, the error is {error:error}.",
    "derived": _derived,
    "nothing_held_out": "No other inputs could be derived from the sample, so the fix was validated on that alone.",
    "weights_stored": "The weights of {number:count kept node} are stored in {format} all the same.",
    "cannot_cast": "At this opset, {ops:list} cannot compute in {format}.",
    "sample_joined": "Sample {index} was held out, had an error of {error:error}, and so joined the search.",
    "tolerance_missed": "No trial met the tolerance. This is the nearest.",
    "out_of_time": "The time ran out. A longer search may find a better fix.",
    "interrupted": "The search was interrupted. A longer search may find a better fix.",
    "unprepared": "The search ended before it had measured the tensors' ranges, so nothing is known of other inputs.",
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
    "sum_too_large": lambda f: "On CUDA it holds its {what} in {format}, and that" + _too_large(f),
    "before_decision": lambda f: (
        "It leads to {node!r} ({op}), where the least error can cause a jump. One such jump "
        + (
            "gives an output another shape, or no number."
            if math.isinf(f["error"])
            else "makes an error of {error:error}."
        )
    ),
    "grows_with_input": "It computes with the input {tensor!r}, a position or a count. " + _EXACT,
    "grows_as_count": "It computes with a count from {node!r} ({op}), which grows with the input. " + _EXACT,
    "growing_angle": "It leads to the angle of {node!r} ({op}), which grows with the input, and any error with it.",
    "coordinates": "It computes the places at which {node!r} ({op}) samples. In a large image, {format} misses them.",
    "open_sum": "It sums along an open dimension. On a longer input that can pass the end of {format}.",
    "grows_as_sum": "It computes with {node!r} ({op}), which sums along an open dimension. "
    "On a longer input that can pass the end of {format}.",
    "over_tolerance": lambda f: (
        _with(f)
        + (
            "an output is ruined: NaN, inf or another shape."
            if math.isinf(f["error"])
            else "the error grows by {error:error}."
        )
    ),
    "within_budget": lambda f: (
        "Kept in float32 to stay within the tolerance. " + _with(f) + "the error grows by {error:error}."
    ),
    "between_casts": "It would be alone between two Casts.",
    "in_kept_node": "It lies inside {node!r}, which must stay float32.",
    "in_keep": "It is in `keep`.",
    "fused": "ONNX Runtime fuses it with {node!r} into one {kernel}.",
    "body_kept": "All nodes of its body are kept.",
    "not_tried": "It was not tried by itself.",
}
