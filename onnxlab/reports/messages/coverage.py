"""The sentences for what the samples tried, and for how far the reference is from itself."""

from onnxlab.reports.messages.templates import Figures, Sentences


def _samples(f: Figures) -> str:
    own = "{generated:count generated sample}" if f["generated"] else "{given:count given sample}"
    derived = ", and on {derived:,} more that onnxlab derived" if f["derived"] else ""
    skipped = " On {skipped:,} of them the reference gives nothing to compare." if f["skipped"] else ""
    return "Tried on " + own + derived + "." + skipped


def _range(f: Figures) -> str:
    spec = "," if isinstance(f["low"], int) else "amount"
    low, high = "{low:" + spec + "}", "{high:" + spec + "}"
    return "{name} " + (f"only at {low}" if f["low"] == f["high"] else f"from {low} to {high}")


COVERAGE: Sentences = {
    "samples_tried": _samples,
    "sizes_tried": "Open dimensions: {ranges:list}.",
    "values_tried": "Input values: {ranges:list}.",
    "range": _range,
    "branch": "the {attribute} of {node!r}",
    "branches_never_ran": "No sample enters {branches:list}, so {n_nodes:count node} never ran.",
    "outputs_never_compared": "Never compared, since the reference gives no number there: {outputs:list}.",
    "outputs_ignored": "Left out by `outputs`: {outputs:list}.",
    "on_sample": " That is on the sample at index {index}.",
    "no_small_fix": " No small set of nodes near it fixes that: the error builds up over the {number:,} that lead "
    "to it. autocast searches for a fix.",
    "spread_on_worst": "On the worst sample no node stands out: the error is spread over many of them.",
    "overflows_unexamined": "On other samples that fail, {n_nodes:count more result} overflowed, such as that of "
    "{node} at index {index}. Fix the findings first, then compare again.",
    "bodies_left_out": "The table leaves out {number:,} of the subgraphs and functions, which have smaller errors.",
    "noise_floor": "No other device can be expected to meet the tolerance of {tolerance:amount}: the reference "
    "differs from itself by {error:error} when ONNX Runtime's optimizer is off.{cause}",
    "sensitive_node": " {node} ({op}) makes it so sensitive: its inputs differ by {incoming:error}, and its result "
    "by {error:error}.",
}
