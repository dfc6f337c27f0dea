"""The sentences for the notes of a comparison."""

from onnxlab.reports.messages.templates import Sentences
from onnxlab.runtime.generate import GENERATED_NOTE

NOTES: Sentences = {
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
        + (" The table also has {inside:,} inside subgraphs and functions." if f["inside"] else "")
    ),
    "samples_skipped": "{number:,} of {total:count sample} skipped, the first at index {index}: the reference's own "
    "outputs are NaN, inf or empty there, so nothing can be compared.",
    "aggregated": lambda f: (
        ("The error is the mean" if f["aggregate"] == "mean" else "The error is the {aggregate:g} quantile")
        + " over {total:count sample}. The worst has {worst:error}."
    ),
    "steps": lambda f: (
        "Over {number:count step}, the error goes from {first:error} to {last:error}"
        + ("." if f["step"] == f["number"] - 1 else ", and is largest at step {step}, with {worst:error}.")
    ),
    "divergence": "The KL divergence of the next token is {mean:error} on average, and {worst:error} at most.",
    "token_differs": "The first token that differs is at step {step} of sample {sample}: {candidate} in place of "
    "{reference}. In all, {number:,} of {total:,} differ.",
    "same_tokens": "Both models choose the same token each time ({total:count token}).",
    "worst_sample": lambda f: (
        "Of {total:count sample}, the one at index {index}" + (", {file}," if f["file"] else "") + " is the worst."
    ),
}
