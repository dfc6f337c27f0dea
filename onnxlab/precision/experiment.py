"""Find out by experiment whether a fault reaches an output: inject it, and nothing else, into the reference."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from onnxlab.errors import RunError
from onnxlab.graph.weights import Array
from onnxlab.precision.suspects import Evidence, Suspect, Symptom
from onnxlab.runtime.slices import Switchboard, run_part

_TRIALS = (16, 256)
_WORK = 2**34
_MOST_SYMPTOMS = 4
_FAULT_BYTES = 2**27


def most_trials(evidence: Evidence) -> int:
    """Each costs a run of the reference, so a small model gets more. A count, so that each machine finds the same."""
    values = sum(row.fit.size for row in evidence.rows.values())
    return max(_TRIALS[0], min(_WORK // max(values, 1), _TRIALS[1]))


def try_suspects(evidence: Evidence, suspects: Sequence[Suspect], step: Callable[[float], None]) -> None:
    """Set the `effect` of each fault."""
    groups: list[dict[Suspect, list[Symptom]]] = []
    held = 0
    for suspect in suspects:
        symptoms = sorted(suspect.symptoms, key=evidence.promise, reverse=True)[:_MOST_SYMPTOMS]
        size = sum(4 * symptom.row.fit.size for symptom in symptoms)
        if not groups or held + size > _FAULT_BYTES:
            groups.append({})
            held = 0
        groups[-1][suspect], held = symptoms, held + size
    for done, _ in enumerate(trial for group in groups for trial in _try(evidence, group)):
        step(done / len(suspects))


def _try(evidence: Evidence, chosen: Mapping[Suspect, Sequence[Symptom]]) -> Iterator[None]:
    """Yields before each trial, so that the caller can show progress."""
    bench, judge = evidence.bench, evidence.bench.judge
    faults = _faults(evidence, [symptom for symptoms in chosen.values() for symptom in symptoms])
    board = Switchboard(bench.reference, judge.wanted, {name: value for (name, _), value in faults.items()})
    expected = board.run(bench.reference_feeds, {})
    for suspect, symptoms in chosen.items():
        yield
        # Where a node has a fault of its own and one from its inputs, the second includes the first.
        keys = sorted((symptom.row.pair.tensor, symptom.suffered) for symptom in symptoms)
        try:
            found = board.run(bench.reference_feeds, {key[0]: faults[key] for key in keys if key in faults})
        except RunError:
            suspect.effect = math.inf
        else:
            suspect.effect = judge.error(expected, found)


def _faults(evidence: Evidence, symptoms: Sequence[Symptom]) -> dict[tuple[str, bool], Array]:
    """The faulty values again. Holding them all through the layerwise pass would have cost too much memory."""
    bench = evidence.bench
    pairs = list(dict.fromkeys(symptom.row.pair for symptom in symptoms))
    names = dict.fromkeys(name for pair in pairs for name in (pair.tensor, *pair.sources))
    expected = run_part(bench.reference, names, bench.reference_feeds)
    alone = bench.isolated(pairs, expected)
    doubtful = list(dict.fromkeys(symptom.row.pair for symptom in symptoms if symptom.row.suffered))
    spared = bench.isolated(doubtful, expected, in_range=True) if doubtful else {}
    faults: dict[tuple[str, bool], Array] = {}
    for row, suffered in symptoms:
        if (name := row.pair.tensor) not in alone:
            continue
        value = spared[name] if name in spared and not suffered else alone[name]
        if suffered and name in spared and value.shape == spared[name].shape == expected[name].shape:
            value = np.where(value == spared[name], expected[name], value.astype(expected[name].dtype))
        faults[name, suffered] = value
    return faults
