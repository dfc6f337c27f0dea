"""Find the nodes that cause the error at the outputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from onnxlab.accuracy.causes import causes_of
from onnxlab.accuracy.fault_candidates import FaultCandidate, Measurements
from onnxlab.accuracy.fault_injection import inject_faults, most_trials
from onnxlab.accuracy.keep import amplifies, most_kept, nodes_to_keep
from onnxlab.accuracy.layerwise import Row, measure_layers
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.reports.findings import Culprit, Finding
from onnxlab.runtime.progress import Progress, stage
from onnxlab.runtime.session import Values

_UNDONE = 4


@dataclass(frozen=True)
class Diagnosis:
    """The measurements of one sample, and the faults that experiments confirmed."""

    rows: list[Row]
    culprits: list[Culprit]
    shown: dict[str, float | None]
    """By node, its own error for a picture: with what a culprit does to it, and `None` where it does no harm."""
    notes: list[Finding]
    routes: dict[str, list[str]]
    """By a culprit's node, the paired tensors that carry its error to an output."""
    stepwise: float
    """The error of the run that the rows describe."""
    with_operand: set[str]
    """The culprits that read a constant or an input that does not fit."""
    diffuse: set[str]
    """The culprits whose `keep` is most of the model, because they only amplify what all nodes before them add up."""
    unfused: Values
    """The reference's outputs in the run that the rows describe."""


def diagnose(models: ModelPair, error: float, progress: Progress) -> Diagnosis:
    """`error` is that of the optimized run on this sample."""
    evaluator, notes = models.evaluator, []
    rows, expected, found = measure_layers(models, stage(progress, 0.15, 0.7, "Measuring every tensor"))
    stepwise = evaluator.error(expected, found) if found else math.inf
    if (stepwise <= evaluator.tolerance) != (error <= evaluator.tolerance) or math.isinf(stepwise) != math.isinf(error):
        notes.append(Finding("unfused_error", error=stepwise))
    errors = {name: evaluator.output_error(name, expected, found.get(name)) for name in evaluator.outputs}
    measurements = Measurements(models, rows, errors)
    faults, confirmed = measurements.faults(), []
    cleared = faults
    if error > evaluator.tolerance:
        confirmed = _confirmed(
            measurements, faults, error, stage(progress, 0.7, 0.95, "Testing which faults reach an output")
        )
        cleared = [fault for fault in faults if fault.effect < evaluator.tolerance / 10 and fault not in confirmed]
        if (untried := sum(not _is_slight(s, measurements) for s in faults) - most_trials(measurements)) > 0:
            notes.append(Finding("untried", number=untried))
        explained = math.hypot(*(fault.effect for fault in confirmed))
        if confirmed and explained < error / 3 < math.inf:
            notes.append(Finding("partly_explained", error=explained))
        if not confirmed:
            notes.append(Finding("spread" if stepwise > evaluator.tolerance else "fusion_error"))
    progress(0.95, "Finding what must stay float32")
    culprits = []
    for fault, cause, keep in zip(
        confirmed, causes_of(measurements, confirmed), nodes_to_keep(measurements, confirmed), strict=True
    ):
        pair, scope = fault.row.pair, models.scope_of(fault.row.pair)
        culprits.append(Culprit(node=pair.node, kind=fault.kind, op=pair.op, scope=scope, cause=cause, keep=keep))
    harmless = {symptom.row.pair.tensor for fault in cleared for symptom in fault.symptoms if not symptom.from_inputs}
    damaged = {symptom.row.pair.tensor: symptom.size for fault in confirmed for symptom in fault.symptoms}
    shown: dict[str, float | None] = {}
    for tensor, row in rows.items():
        if tensor in harmless and tensor not in damaged:
            shown.setdefault(row.pair.node, None)
        elif (size := damaged.get(tensor, row.made)) >= (shown.get(row.pair.node) or 0):
            shown[row.pair.node] = size
    routes = {fault.row.pair.node: measurements.route(fault) for fault in confirmed}
    with_operand = {fault.row.pair.node for fault in confirmed if fault.operand is not None}
    amplifiers = (c for c, s in zip(culprits, confirmed, strict=True) if amplifies(measurements, s))
    diffuse = {culprit.node for culprit in amplifiers if len(culprit.keep) > most_kept(measurements)}
    return Diagnosis(list(rows.values()), culprits, shown, notes, routes, stepwise, with_operand, diffuse, expected)


def _is_slight(fault: FaultCandidate, measurements: Measurements) -> bool:
    """Rounding within the tolerance matters only if a later node amplifies it, and then that node is named."""
    return fault.kind == "rounding" and fault.row.made < measurements.models.evaluator.tolerance


def _confirmed(
    measurements: Measurements, faults: list[FaultCandidate], error: float, step: Callable[[float], None]
) -> list[FaultCandidate]:
    """The worst first, and one for a node."""

    def confirm(slight: bool) -> list[FaultCandidate]:
        """Those that break the tolerance by themselves, or make half of the error."""
        tried = [fault for fault in faults if _is_slight(fault, measurements) == slight][: most_trials(measurements)]
        if tried:
            inject_faults(measurements, tried, step)
        harmful = [fault for fault in tried if fault.effect > min(measurements.models.evaluator.tolerance, error / 2)]
        # A change that a later one undoes, as when a scale moves between two layers, does far more harm alone.
        harmful = [s for s in harmful if s.kind not in ("edit", "quantization") or s.effect <= _UNDONE * error]
        # An experiment that ends in inf where the candidate does not shows a risk, and not what went wrong here.
        return sorted(harmful, key=lambda s: (math.isinf(s.effect) and not math.isinf(error), -s.effect))

    confirmed = confirm(slight=False)
    explained = bool(confirmed) and (math.isinf(confirmed[0].effect) or not math.isinf(error))
    if not explained and (amplifier := measurements.amplifier()) is not None:
        # Inputs that are wholly wrong already make it a consequence of the other faults.
        confirmed.insert(0 if measurements.incoming(amplifier.row) < 1 else len(confirmed), amplifier)
    by_node: dict[str, FaultCandidate] = {}
    for fault in confirmed or confirm(slight=True):
        by_node.setdefault(fault.row.pair.node, fault)
    return list(by_node.values())
