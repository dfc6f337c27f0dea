"""Compare two versions of a model."""

from dataclasses import asdict

from onnxlab.draw.numbers import count
from onnxlab.model import Model, Source, load
from onnxlab.precision.bench import Bench
from onnxlab.precision.caveats import caveats
from onnxlab.precision.diagnose import Diagnosis, diagnose
from onnxlab.precision.judge import Judge, Metric
from onnxlab.precision.report import Report
from onnxlab.precision.samples import Inputs
from onnxlab.runtime.devices import DeviceSpec, find_device
from onnxlab.runtime.failures import frees_sessions
from onnxlab.runtime.program import Program
from onnxlab.runtime.progress import Progress, reporting, stage

_COLUMNS = [
    "tensor",
    "node",
    "made",
    "inherited",
    "error",
    "max_abs",
    "cosine",
    "min",
    "max",
    "n_inf",
    "n_nan",
    "n_flushed",
]


@frees_sessions
def compare(
    reference: Source,
    candidate: Source,
    inputs: Inputs | None = None,
    *,
    device: DeviceSpec = "cpu",
    reference_device: DeviceSpec = "cpu",
    tolerance: float = 1e-2,
    metric: Metric | None = None,
    progress: Progress | bool = True,
) -> Report:
    """Measure how far `candidate` is from `reference`, and name the nodes that cause it.

    Args:
        reference: The model that is right, or anything that `load` takes.
        candidate: Another version of it, with the same inputs and outputs.
        inputs: One sample, or an iterable of mappings or `.npz` paths. Seeded ones are generated without it.
        device: Where the candidate runs. On the CPU, 16-bit results are rounded as on a GPU.
        reference_device: Where the reference runs.
        tolerance: The largest error that is `ok`.
        metric: Replaces the relative error: `metric(reference_outputs, candidate_outputs)`, lower is better.
        progress: `False` for no bar, or a function that takes the fraction done and a text.
    """
    reference, candidate = load(reference), load(candidate)
    target = find_device(device)
    with reporting(progress) as report:
        report(0.0, "Loading both models")
        judge = Judge(reference._ir, inputs, find_device(reference_device), tolerance, metric)
        program = Program(candidate._ir, target, comparable=True)
        verdict = judge.verdict(candidate._ir, program, stage(report, 0.05, 0.15, "Running both models"))
        limits = list(caveats(judge, verdict.sample, candidate._ir, program))
        judge.release()
        diagnosis = diagnose(Bench(judge, candidate._ir, program, verdict.sample), verdict.error, report)
    notes = [verdict.symptom, *diagnosis.notes, *limits]
    if len(judge.samples) > 1:
        notes.append(f"Of {count(len(judge.samples), 'sample')}, the one at index {verdict.sample} is the worst.")
    return _report(verdict.error, judge.tolerance, diagnosis, tuple(filter(None, notes)), candidate)


def _report(error: float, tolerance: float, diagnosis: Diagnosis, notes: tuple[str, ...], candidate: Model) -> Report:
    import pandas as pd

    records = [
        {"tensor": r.pair.tensor, "node": r.pair.node, "made": r.made, "inherited": r.inherited, **asdict(r.agreement)}
        for r in diagnosis.rows
    ]
    return Report(
        error, tolerance, diagnosis.culprits, pd.DataFrame(records, columns=_COLUMNS), notes, candidate, diagnosis.shown
    )
