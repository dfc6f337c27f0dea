"""Find out by experiment whether a fault reaches an output: inject it, and nothing else, into the reference."""

import math
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np

from onnxlab.accuracy.fault_candidates import FaultCandidate, Measurements, Symptom
from onnxlab.errors import RunError
from onnxlab.formats.arrays import Array
from onnxlab.runtime.partition import OverridableSession, run_part

_TRIALS = (16, 256)
_WORK = 2**34
_MOST_SYMPTOMS = 4
_FAULT_BYTES = 2**27


def most_trials(measurements: Measurements) -> int:
    """Each costs a run of the reference, so a small model gets more. A count, so that each machine finds the same."""
    values = sum(row.fit.size for row in measurements.rows.values())
    return max(_TRIALS[0], min(_WORK // max(values, 1), _TRIALS[1]))


def inject_faults(measurements: Measurements, faults: Sequence[FaultCandidate], step: Callable[[float], None]) -> None:
    """Set the `effect` of each fault."""
    groups: list[dict[FaultCandidate, list[Symptom]]] = []
    held = 0
    for fault in faults:
        symptoms = sorted(fault.symptoms, key=measurements.likelihood, reverse=True)[:_MOST_SYMPTOMS]
        totals = list(accumulate(4 * symptom.row.fit.size for symptom in symptoms))
        symptoms = symptoms[: max(1, bisect(totals, 2 * _FAULT_BYTES))]  # Each takes four such tensors to compute.
        size = totals[len(symptoms) - 1] if symptoms else 0
        if not groups or held + size > _FAULT_BYTES:
            groups.append({})
            held = 0
        groups[-1][fault], held = symptoms, held + size
    for done, _ in enumerate(trial for group in groups for trial in _try(measurements, group)):
        step(done / len(faults))


def _try(measurements: Measurements, chosen: Mapping[FaultCandidate, Sequence[Symptom]]) -> Iterator[None]:
    """Yields before each trial, so that the caller can show progress."""
    models, evaluator = measurements.models, measurements.models.evaluator
    injected = _faulty_values(measurements, [symptom for symptoms in chosen.values() for symptom in symptoms])
    board = OverridableSession(
        models.reference, evaluator.wanted, {name: value for (name, _), value in injected.items()}
    )
    expected = board.run(models.reference_feeds, {})
    for fault, symptoms in chosen.items():
        yield
        # Where a node has a fault of its own and one from its inputs, the second includes the first.
        keys = sorted((symptom.row.pair.tensor, symptom.from_inputs) for symptom in symptoms)
        try:
            found = board.run(models.reference_feeds, {key[0]: injected[key] for key in keys if key in injected})
        except RunError:
            fault.effect = math.inf
        else:
            fault.effect = evaluator.error(expected, found)


def _faulty_values(measurements: Measurements, symptoms: Sequence[Symptom]) -> dict[tuple[str, bool], Array]:
    """The faulty values again. Holding them all through the layerwise pass would have cost too much memory."""
    models = measurements.models
    pairs = list(dict.fromkeys(symptom.row.pair for symptom in symptoms))
    names = dict.fromkeys(name for pair in pairs for name in (pair.tensor, *pair.sources))
    expected = run_part(models.reference, names, models.reference_feeds)
    alone = models.isolated(pairs, expected)
    affected = list(dict.fromkeys(symptom.row.pair for symptom in symptoms if symptom.row.from_inputs))
    in_range_values = models.isolated(affected, expected, in_range=True) if affected else {}
    expected = {pair.tensor: expected[pair.tensor] for pair in affected}
    injected: dict[tuple[str, bool], Array] = {}
    for row, from_inputs in symptoms:
        if (name := row.pair.tensor) not in alone:
            continue
        value = in_range_values[name] if name in in_range_values and not from_inputs else alone[name]
        if (
            from_inputs
            and name in in_range_values
            and value.shape == in_range_values[name].shape == expected[name].shape
        ):
            value = np.where(value == in_range_values[name], expected[name], value.astype(expected[name].dtype))
        injected[name, from_inputs] = value
    return injected
