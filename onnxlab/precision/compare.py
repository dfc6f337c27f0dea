"""Compare two versions of a model."""

from concurrent.futures import Executor
from contextlib import ExitStack, suppress

import onnx_ir as ir

from onnxlab.errors import InputError, RunError
from onnxlab.model import Source, load
from onnxlab.precision.bench import Bench
from onnxlab.precision.caveats import caveats
from onnxlab.precision.diagnose import Diagnosis, diagnose
from onnxlab.precision.inside import look_inside
from onnxlab.precision.judge import Judge, Metric
from onnxlab.precision.report import Report
from onnxlab.precision.samples import Inputs
from onnxlab.precision.shares import scope_shares
from onnxlab.precision.table import risks, table
from onnxlab.reports.findings import Finding
from onnxlab.runtime.devices import DeviceSpec, find_device
from onnxlab.runtime.failures import frees_sessions
from onnxlab.runtime.optimized import optimized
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
        executor: Runs the samples on its workers. The worst one is then examined here.
        optimize: Whether ONNX Runtime's optimizer may rewrite the candidate.
        reference_optimize: The same for the reference. With `False`, one model twice shows what the optimizer does.
        progress: `False` for no bar, or a function that takes the fraction done and a text.
    """
    if executor is not None and not isinstance(executor, Executor):
        raise InputError(
            f"`executor` is a {type(executor).__name__}, and must be a concurrent.futures.Executor. "
            "For Dask, pass client.get_executor()."
        )
    reference, candidate = load(reference), load(candidate)
    target, model = find_device(device), drawing_like(reference._ir, candidate._ir)
    with reporting(progress) as report, ExitStack() as stack:
        report(0.0, "Loading both models")
        judge = Judge(
            reference._ir, inputs, find_device(reference_device), tolerance, metric, optimizer=reference_optimize
        )
        stack.enter_context(judge.loop_limit.applied())
        program = Program(model, target, comparable=True, optimizer=optimize)
        verdict = judge.verdict(model, program, stage(report, 0.05, 0.15, "Running both models"), executor)
        limits = list(caveats(judge, verdict.sample, model, program))
        judge.release()
        samples, judge = judge.samples, judge.only(verdict.sample)
        bench, diagnosis = _examine(judge, model, program, verdict.error, report)
        notes = [verdict.symptom, *diagnosis.notes, *limits, _matched(bench)]
        if len(samples) > 1:
            file = samples.file_of(verdict.sample)
            notes.append(Finding("worst_sample", total=len(samples), index=verdict.sample, file=file))
        shares = None
        if min(verdict.error, diagnosis.stepwise) > judge.tolerance and not diagnosis.culprits:
            shares = scope_shares(bench, stage(report, 0.95, 1, "Measuring each scope's share"))
    return Report(
        error=verdict.error,
        tolerance=judge.tolerance,
        culprits=diagnosis.culprits,
        tensors=table(diagnosis.rows),
        note_data=tuple(filter(None, notes)),
        risks=risks(bench, diagnosis.rows, [culprit.node for culprit in diagnosis.culprits]),
        sample=verdict.sample,
        _candidate=candidate,
        _made=diagnosis.shown,
        _routes=diagnosis.routes,
        _shares=shares,
        _bench=bench,
    )


def _examine(
    judge: Judge, model: ir.Model, program: Program, error: float, progress: Progress
) -> tuple[Bench, Diagnosis]:
    """Node by node; or, where the optimizer is in question, fused node by fused node."""
    bench = Bench(judge, model, program, 0)
    diagnosis = diagnose(bench, error, progress)
    in_question = diagnosis.stepwise <= judge.tolerance < error or not judge.program.optimizer
    # The Casts of an emulation leave nothing to fuse.
    if in_question and program.optimizer and not program.emulated:
        with suppress(RunError):  # A device that compiles the graph does not give it back.
            fused = optimized(program, judge.outputs)
            other = Bench(judge, fused, Program(fused, program.device, comparable=True, optimizer=False), 0, model)
            bench, diagnosis = other, diagnose(other, error, lambda _, text: progress(0.95, text))
    return bench, look_inside(bench, diagnosis)


def _matched(bench: Bench) -> Finding:
    matching = bench.matching
    figures = {"matched": len(matching.pairs), "total": matching.total, "by_structure": matching.by_structure}
    return Finding("matched", **figures, optimized=bench.shown is not bench.model)
