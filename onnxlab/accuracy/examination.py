"""Find the culprits and the risks: on the worst sample, and on those that may fail for another cause."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import onnx_ir as ir

from onnxlab.accuracy import other_samples
from onnxlab.accuracy.calibration import Calibration
from onnxlab.accuracy.diagnose import diagnose
from onnxlab.accuracy.evaluation import Evaluation
from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.accuracy.risks import Extreme, extremes, risks
from onnxlab.accuracy.subgraph_faults import DeepDiagnosis, Path, diagnose_subgraphs
from onnxlab.errors import RunError
from onnxlab.reports.findings import Culprit, Finding, Risk
from onnxlab.runtime.optimized import optimized
from onnxlab.runtime.program import Program
from onnxlab.runtime.progress import Progress


class Site(NamedTuple):
    """Where to compute a tensor again."""

    models: ModelPair
    path: Path
    tensor: str


@dataclass(frozen=True)
class Examination:
    models: ModelPair
    """On the worst sample."""
    error: float
    """Its error, at the outputs that `models` counts."""
    worst: DeepDiagnosis
    culprits: list[Culprit]
    risks: list[Risk]
    routes: dict[str, list[str]]
    shown: dict[str, float | None]
    sites: dict[str, Site]
    """By a culprit's node."""
    notes: list[Finding]


def examine(
    evaluator: OutputEvaluator,
    evaluation: Evaluation,
    calibration: Calibration | None,
    model: ir.Model,
    program: Program,
    progress: Progress,
) -> Examination:
    """`evaluation` is that of `model`, which runs as `program`."""
    assert evaluation.worst is not None
    sample, tolerance = evaluation.worst.sample, evaluator.tolerance
    focused, error = evaluator.focused(evaluation.worst)
    error = min(error, evaluation.error) if evaluation.error <= tolerance else error
    models, deep = _examine(focused, model, program, error, progress, table=True)
    result = Examination(models, error, deep, [], [], {}, dict(deep.diagnosis.shown), {}, list(deep.diagnosis.notes))
    _add(result, models, deep, sample, ())
    large = extremes(models, [line.row for line in deep.lines], sample, calibration)
    examined, explained = [sample], _overflowing(deep)

    def unexplained() -> list[Extreme]:
        """The tensors that overflow on a failing sample which was not examined, and on none that was."""
        failing = {index for index, each in evaluation.errors.items() if each > tolerance and index not in examined}
        return [each for each in large if each.overflows and each.sample in failing and each.tensor not in explained]

    while evaluation.error > tolerance and len(examined) <= other_samples.MOST:
        if (
            other := other_samples.next_sample(evaluation, tolerance, focused.outputs, unexplained(), examined)
        ) is None:
            break
        own, text = evaluator.only(other), f"Examining sample {other}"
        errors = zip(evaluation.columns, evaluation.rows[other, 0], strict=True)
        if counted := [each for name, each in errors if name in focused.outputs and each > tolerance]:
            own.outputs = focused.outputs
        size = max(counted or evaluation.rows[other, 0])
        pair, found = _examine(own, model, program, size, _holding(progress, text), table=False)
        _add(result, pair, found, other, (Finding("on_sample", index=other),))
        examined.append(other)
        explained |= _overflowing(found)
    if left := unexplained():
        result.notes.append(Finding("overflows_unexamined", *(each.node for each in left), index=left[0].sample))
    if result.culprits and not deep.diagnosis.culprits:
        result.notes[:] = [Finding("spread_on_worst") if note.kind == "spread" else note for note in result.notes]
    harmless = [each for each in large if not each.overflows or (each not in left and each.node not in result.sites)]
    result.risks.extend(risks(models, harmless, sample))
    return result


def _holding(progress: Progress, text: str) -> Progress:
    return lambda *_: progress(0.95, text)


def _overflowing(deep: DeepDiagnosis) -> set[str]:
    return {line.row.pair.tensor for line in deep.lines if line.row.fit.n_over}


def _add(
    result: Examination, models: ModelPair, deep: DeepDiagnosis, sample: int, remarks: tuple[Finding, ...]
) -> None:
    """The culprits that are new."""
    diagnosis = deep.diagnosis
    for culprit in diagnosis.culprits:
        node = culprit.node
        culprit = replace(culprit, sample=sample, remarks=remarks)
        if node in diagnosis.diffuse:
            culprit = replace(culprit, keep=(), remarks=(*remarks, Finding("no_small_fix", number=len(culprit.keep))))
        if node in result.sites:  # More nodes may have to stay float32 with it on this sample.
            index = next(index for index, each in enumerate(result.culprits) if each.node == node)
            first = result.culprits[index]
            result.culprits[index] = replace(first, keep=first.keep and tuple(dict.fromkeys(first.keep + culprit.keep)))
            continue
        result.culprits.append(culprit)
        result.sites[node] = Site(models, *deep.sites[node])
        result.routes[node] = [name for name in diagnosis.routes[node] if name in result.models.pairs]
        result.shown[node] = diagnosis.shown.get(node)


def _examine(
    evaluator: OutputEvaluator, model: ir.Model, program: Program, error: float, progress: Progress, *, table: bool
) -> tuple[ModelPair, DeepDiagnosis]:
    """Node by node; or, where the optimizer is in question, fused node by fused node."""
    models = ModelPair(evaluator, model, program, 0)
    diagnosis = diagnose(models, error, progress)
    in_question = diagnosis.stepwise <= evaluator.tolerance < error or not evaluator.program.optimizer
    # The Casts of an emulation leave nothing to fuse.
    if in_question and program.optimizer and not program.emulated:
        with suppress(RunError):  # A device that compiles the graph does not give it back.
            fused = optimized(program, evaluator.outputs)
            other = ModelPair(
                evaluator, fused, Program(fused, program.device, comparable=True, optimizer=False), 0, model
            )
            models, diagnosis = other, diagnose(other, error, lambda _, text: progress(0.95, text))
    return models, diagnose_subgraphs(models, diagnosis, error, table=table)
