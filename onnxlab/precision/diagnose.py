"""Find the nodes that cause the error at the outputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from onnxlab.precision.bench import Bench
from onnxlab.precision.experiment import most_trials, try_suspects
from onnxlab.precision.explain import explain
from onnxlab.precision.keep import nodes_to_keep
from onnxlab.precision.suspects import Evidence, Suspect
from onnxlab.precision.sweep import Row, sweep
from onnxlab.reports.findings import Culprit, Finding
from onnxlab.runtime.progress import Progress, stage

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
    handed: set[str]
    """The culprits that read a constant or an input that does not fit."""


def diagnose(bench: Bench, error: float, progress: Progress) -> Diagnosis:
    """`error` is that of the optimized run on this sample."""
    judge, notes = bench.judge, []
    rows, expected, found = sweep(bench, stage(progress, 0.15, 0.7, "Measuring every tensor"))
    stepwise = judge.error(expected, found) if found else math.inf
    if (stepwise <= judge.tolerance) != (error <= judge.tolerance) or math.isinf(stepwise) != math.isinf(error):
        notes.append(Finding("unfused_error", error=stepwise))
    errors = {name: judge.output_error(name, expected, found.get(name)) for name in judge.outputs}
    evidence = Evidence(bench, rows, errors)
    suspects, guilty = evidence.suspects(), []
    cleared = suspects
    if error > judge.tolerance:
        guilty = _guilty(evidence, suspects, error, stage(progress, 0.7, 0.95, "Testing which faults reach an output"))
        cleared = [suspect for suspect in suspects if suspect.effect < judge.tolerance / 10 and suspect not in guilty]
        if (untried := sum(not _is_slight(s, evidence) for s in suspects) - most_trials(evidence)) > 0:
            notes.append(Finding("untried", number=untried))
        explained = math.hypot(*(suspect.effect for suspect in guilty))
        if guilty and explained < error / 3 < math.inf:
            notes.append(Finding("partly_explained", error=explained))
        if not guilty:
            notes.append(Finding("spread" if stepwise > judge.tolerance else "fusion_error"))
    progress(0.95, "Finding what must stay float32")
    culprits = []
    for suspect, cause, keep in zip(guilty, explain(evidence, guilty), nodes_to_keep(evidence, guilty), strict=True):
        pair, scope = suspect.row.pair, bench.scope_of(suspect.row.pair)
        culprits.append(Culprit(node=pair.node, kind=suspect.kind, op=pair.op, scope=scope, cause=cause, keep=keep))
    harmless = {symptom.row.pair.tensor for suspect in cleared for symptom in suspect.symptoms if not symptom.suffered}
    struck = {symptom.row.pair.tensor: symptom.size for suspect in guilty for symptom in suspect.symptoms}
    shown: dict[str, float | None] = {}
    for tensor, row in rows.items():
        if tensor in harmless and tensor not in struck:
            shown.setdefault(row.pair.node, None)
        elif (size := struck.get(tensor, row.made)) >= (shown.get(row.pair.node) or 0):
            shown[row.pair.node] = size
    routes = {suspect.row.pair.node: evidence.route(suspect) for suspect in guilty}
    handed = {suspect.row.pair.node for suspect in guilty if suspect.operand is not None}
    return Diagnosis(list(rows.values()), culprits, shown, notes, routes, stepwise, handed)


def _is_slight(suspect: Suspect, evidence: Evidence) -> bool:
    """Rounding within the tolerance matters only if a later node amplifies it, and then that node is named."""
    return suspect.kind == "rounding" and suspect.row.made < evidence.bench.judge.tolerance


def _guilty(evidence: Evidence, suspects: list[Suspect], error: float, step: Callable[[float], None]) -> list[Suspect]:
    """The worst first, and one for a node."""

    def confirm(slight: bool) -> list[Suspect]:
        """Those that break the tolerance by themselves, or make half of the error."""
        tried = [suspect for suspect in suspects if _is_slight(suspect, evidence) == slight][: most_trials(evidence)]
        if tried:
            try_suspects(evidence, tried, step)
        confirmed = [suspect for suspect in tried if suspect.effect > min(evidence.bench.judge.tolerance, error / 2)]
        # A change that a later one undoes, as when a scale moves between two layers, does far more harm alone.
        confirmed = [s for s in confirmed if s.kind not in ("edit", "quantization") or s.effect <= _UNDONE * error]
        # An experiment that ends in inf where the candidate does not shows a risk, and not what went wrong here.
        return sorted(confirmed, key=lambda s: (math.isinf(s.effect) and not math.isinf(error), -s.effect))

    guilty = confirm(slight=False)
    explained = bool(guilty) and (math.isinf(guilty[0].effect) or not math.isinf(error))
    if not explained and (amplifier := evidence.amplifier()) is not None:
        # Inputs that are wholly wrong already make it a consequence of the other faults.
        guilty.insert(0 if evidence.incoming(amplifier.row) < 1 else len(guilty), amplifier)
    by_node: dict[str, Suspect] = {}
    for suspect in guilty or confirm(slight=True):
        by_node.setdefault(suspect.row.pair.node, suspect)
    return list(by_node.values())
