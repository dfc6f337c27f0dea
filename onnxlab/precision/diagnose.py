"""From a verdict to its causes."""

import math
from dataclasses import dataclass

from onnxlab.draw.numbers import count, error_text
from onnxlab.precision.bench import Bench
from onnxlab.precision.experiment import MOST_SUSPECTS, try_suspects
from onnxlab.precision.explain import explain
from onnxlab.precision.keep import nodes_to_keep
from onnxlab.precision.progress import Progress, stage
from onnxlab.precision.report import Culprit
from onnxlab.precision.suspects import Evidence, Suspect
from onnxlab.precision.sweep import Row, sweep


@dataclass(frozen=True)
class Diagnosis:
    rows: list[Row]
    culprits: list[Culprit]
    harmless: set[str]
    """Tensors with a large error of their own that is known not to matter."""
    notes: list[str]


def diagnose(bench: Bench, error: float, progress: Progress) -> Diagnosis:
    """`error` is the verdict on the bench's sample."""
    judge, notes = bench.judge, []
    rows, expected, found = sweep(bench, stage(progress, 0.15, 0.7, "Measuring every tensor"))
    stepwise = judge.error(expected, found) if found else math.inf
    if (stepwise <= judge.tolerance) != (error <= judge.tolerance):
        notes.append(
            f"Node by node, without the optimizer's fusions, the error is {error_text(stepwise)}. "
            "The table and the findings describe that run."
        )
    errors = {name: judge.output_error(name, expected, found.get(name)) for name in judge.outputs}
    evidence = Evidence(bench, rows, errors)
    suspects, guilty = evidence.suspects(), []
    cleared = suspects
    if error > judge.tolerance:
        tried = suspects[:MOST_SUSPECTS]
        if tried:
            try_suspects(evidence, tried, stage(progress, 0.7, 0.95, "Trying which faults reach an output"))
        guilty = _guilty(evidence, tried, error)
        cleared = [suspect for suspect in tried if suspect not in guilty and suspect.effect < judge.tolerance / 10]
        if untried := len(suspects) - len(tried):
            notes.append(f"{count(untried, 'less likely fault')} not tried. Mend these first, then compare again.")
        if not guilty:
            notes.append("No node stands out: the error is spread over many of them. autocast searches for a fix.")
    progress(0.95, "Finding what must stay float32")
    culprits = [
        Culprit(suspect.row.pair.node, suspect.kind, explain(evidence, suspect), keep)
        for suspect, keep in zip(guilty, nodes_to_keep(evidence, guilty), strict=True)
    ]
    harmless = {symptom.row.pair.tensor for suspect in cleared for symptom in suspect.symptoms if not symptom.suffered}
    return Diagnosis(list(rows.values()), culprits, harmless, notes)


def _guilty(evidence: Evidence, tried: list[Suspect], error: float) -> list[Suspect]:
    """Those that break the tolerance by themselves, or make half of the error; the worst first, one for a node."""
    enough = min(evidence.bench.judge.tolerance, error / 2)
    confirmed = [suspect for suspect in tried if suspect.effect > enough]
    # An experiment that ends in inf where the candidate does not shows a risk, and not what went wrong here.
    confirmed.sort(key=lambda s: (math.isinf(s.effect) and not math.isinf(error), -s.effect))
    explained = bool(confirmed) and (math.isinf(confirmed[0].effect) or not math.isinf(error))
    if not explained and (amplifier := evidence.amplifier()) is not None:
        confirmed.insert(0, amplifier)
    by_node: dict[str, Suspect] = {}
    for suspect in confirmed:
        by_node.setdefault(suspect.row.pair.node, suspect)
    return list(by_node.values())
