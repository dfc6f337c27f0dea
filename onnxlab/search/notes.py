"""The notes on a fix: what it gains, what it was validated on, and what limited the search."""

from collections.abc import Iterator

from onnxlab.graph.walk import all_nodes
from onnxlab.reports.findings import Finding
from onnxlab.runtime.profiling.result import Profile
from onnxlab.runtime.stopping import OutOfTimeError
from onnxlab.search.schemes.cast import CastScheme
from onnxlab.search.search import Search
from onnxlab.search.validation import Validation
from onnxlab.transforms.dequantize.forms import is_quantized


def held_out_errors(search: Search, validation: Validation) -> dict[int, float]:
    errors = validation.evaluation.errors
    return {sample: errors[sample] for sample in search.held_out.samples if sample in errors}


def input_notes(search: Search, validation: Validation) -> Iterator[Finding]:
    held = held_out_errors(search, validation)
    n_given, variants = search.evaluator.samples.n_given, search.held_out.variants
    if given := [error for sample, error in held.items() if sample < n_given]:
        yield Finding("held_out", number=len(given), total=n_given, error=max(given))
    if derived := [sample for sample in held if sample in variants]:
        worst = max(derived, key=held.__getitem__)
        figures = {"error": held[worst], "stretch": variants[worst].stretch, "gain": variants[worst].gain}
        yield Finding(
            "derived", number=len(derived), longest=max(variants[each].stretch for each in derived), **figures
        )
    if not held and search.is_prepared:
        yield Finding("nothing_held_out")
    for sample, error in search.held_out.joined.items():
        if sample < n_given:
            yield Finding("sample_joined", index=sample, error=error)


def search_notes(search: Search, validation: Validation) -> Iterator[Finding]:
    if not search.stopped and min(search.validated.values()) > search.evaluator.tolerance < validation.bound:
        yield Finding("tolerance_missed")
    if search.stopped is not None:
        yield Finding("out_of_time" if isinstance(search.stopped, OutOfTimeError) else "interrupted")
    nodes = search.scheme.model._catalog.nodes
    if refused := [c.node for c in validation.model.changes if c.kind == "unsupported_type" and c.node in nodes]:
        ops = tuple(dict.fromkeys(search.scheme.model._catalog.node(name).op_type for name in refused))
        yield Finding("cannot_cast", *refused, ops=ops, format=search.scheme.precision)
    if not search.is_prepared:
        yield Finding("unprepared")
    if isinstance(search.scheme, CastScheme) and any(map(is_quantized, all_nodes(search.evaluator.model))):
        yield Finding("already_quantized")


def speed_note(original: Profile, fixed: Profile) -> Finding:
    before, after = (int((each.nodes.device == "cpu").sum()) for each in (original, fixed))
    times = {"latency_ms": fixed.latency_ms, "original_ms": original.latency_ms}
    return Finding("latency", device=fixed.device, **times, cpu_kernels=after, original_cpu_kernels=before)
