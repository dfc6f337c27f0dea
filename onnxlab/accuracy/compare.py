"""Compare two versions of a model."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from functools import partial

from onnxlab.accuracy.calibration import Calibration, calibrate, every_run
from onnxlab.accuracy.coverage import coverage
from onnxlab.accuracy.evaluation import Aggregate, Evaluation
from onnxlab.accuracy.evaluator import Metric, OutputEvaluator
from onnxlab.accuracy.examination import examine
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.accuracy.noise_floor import noise_floor
from onnxlab.accuracy.notes import limit_notes
from onnxlab.accuracy.report import Report
from onnxlab.accuracy.samples import Inputs
from onnxlab.accuracy.shares import scope_shares
from onnxlab.accuracy.steps import Stepping
from onnxlab.accuracy.table import table
from onnxlab.formats import HALF_TYPES
from onnxlab.model import Source, load
from onnxlab.reports.findings import Finding
from onnxlab.runtime.devices import DeviceSpec, find_device
from onnxlab.runtime.failures import frees_sessions
from onnxlab.runtime.generate import fixed_sizes
from onnxlab.runtime.probes import has_bodies
from onnxlab.runtime.program import Program
from onnxlab.runtime.progress import Progress, reporting, stage
from onnxlab.runtime.random_ops import drawing_like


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
    outputs: str | Iterable[str] | None = None,
    aggregate: Aggregate = "max",
    steps: int | None = None,
    state: Mapping[str, str] | None = None,
    executor: Executor | None = None,
    optimize: bool = True,
    reference_optimize: bool = True,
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
        outputs: Names or globs of the outputs that count. All by default.
        aggregate: How the errors of the samples combine: `max`, `mean`, or a quantile such as 0.95.
        steps: Run so many steps, in which each model reads back its own cache or state.
        state: For `steps`, the output that has each state input's next value, where names and shapes do not tell.
        executor: Runs the samples on its workers. The worst one is then examined here.
        optimize: Whether ONNX Runtime's optimizer may rewrite the candidate.
        reference_optimize: The same for the reference. With `False`, one model twice shows what the optimizer does.
        progress: `False` for no bar, or a function that takes the fraction done and a text.
    """
    reference, candidate = load(reference), load(candidate)
    target, model = find_device(device), drawing_like(reference._ir, candidate._ir)
    with reporting(progress) as report, ExitStack() as stack:
        report(0.0, "Loading both models")
        evaluator = OutputEvaluator(
            reference._ir,
            inputs,
            find_device(reference_device),
            tolerance,
            metric,
            outputs=outputs,
            aggregate=aggregate,
            stepping=Stepping.of(reference._ir, steps, state),
            executor=executor,
            optimizer=reference_optimize,
            sizes=fixed_sizes(reference._ir, model),
        )
        stack.enter_context(evaluator.loop_limit.applied())
        program = Program(model, target, comparable=True, optimizer=optimize)
        evaluation = evaluator.evaluate(model, program, stage(report, 0.05, 0.15, "Running both models"))
        evaluator.require_numbers(evaluation)
        worst = evaluation.worst
        assert worst is not None
        limits = list(limit_notes(evaluator, worst.sample, model, program))
        expected = evaluator.expected(worst.sample) if steps is None else evaluator.run(worst.feeds)
        evaluator.release()
        calibration = _calibrated(evaluator, evaluation, program, report)
        covered = coverage(evaluator, evaluation, calibration)
        found, samples = examine(evaluator, evaluation, calibration, model, program, report), evaluator.samples
        models, deep = found.models, found.worst
        floor = noise_floor(models.evaluator, 0, expected, deep.diagnosis.unfused)
        notes = [floor.finding, worst.symptom, *evaluation.notes(), *found.notes, covered.note, *limits]
        notes.append(_matched(models, len(deep.lines)))
        if len(samples) > 1:
            file = samples.file_of(worst.sample)
            notes.append(Finding("worst_sample", total=len(samples), index=worst.sample, file=file))
        shares = None
        if min(found.error, deep.diagnosis.stepwise) > evaluator.tolerance and not deep.diagnosis.culprits:
            shares = scope_shares(deep.spread_in, stage(report, 0.95, 1, "Measuring each scope's share"))
    return Report(
        error=evaluation.error,
        tolerance=evaluator.tolerance,
        culprits=found.culprits,
        tensors=table(deep.lines),
        note_data=tuple(filter(None, notes)),
        risks=found.risks,
        sample=worst.sample,
        worst_output=worst.output,
        errors=evaluation.table(by_step=steps is not None),
        tokens=evaluation.token_table(),
        coverage=covered,
        noise_floor=floor.error,
        _candidate=candidate,
        _made=found.shown,
        _routes=found.routes,
        _shares=shares,
        _sites=found.sites,
        _places={line.row.pair.tensor: line.path for line in deep.lines},
        _whole=models,
        _models=deep.spread_in,
    )


def _calibrated(
    evaluator: OutputEvaluator, evaluation: Evaluation, program: Program, progress: Progress
) -> Calibration | None:
    """`None` where the layerwise pass shows all that it would."""
    can_overflow = len(evaluation.rows) > 1 and not program.dtypes.isdisjoint(HALF_TYPES)
    if not can_overflow and not has_bodies(evaluator.model):
        return None
    check = partial(progress, 0.15, "Measuring how large each tensor gets")
    try:
        return calibrate(evaluator.model, evaluator.program, every_run(evaluator, list(evaluation.errors)), check)
    finally:
        evaluator.release()


def _matched(models: ModelPair, n_rows: int) -> Finding:
    matching = models.matching
    figures = {"matched": len(matching.pairs), "total": matching.total, "by_structure": matching.by_structure}
    return Finding(
        "matched", **figures, inside=n_rows - len(matching.pairs), optimized=models.shown is not models.model
    )
