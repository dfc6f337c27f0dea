"""A few cases on a published model. `benchmarks/precision.py` runs many more."""

import random

import pytest

import onnxlab as ol
from tests.support.models import distance, in_runtime, names
from tests.support.planted import places, plant
from tests.support.real import INT8_MINILM, inputs_of

pytestmark = pytest.mark.download

INPUTS = {name: value[:1, 84:104] for name, value in inputs_of("minilm").items()}


def test_faults_planted_at_seeded_places_come_first(real):
    model = real("minilm")
    faulty, planted = model, {}
    for node, kind in zip(random.Random(1).sample(places(model), 2), ("overflow", "underflow"), strict=True):
        faulty, planted[kind] = plant(faulty, node, kind, INPUTS)
    first, second = ol.compare(faulty, faulty.cast("float16"), INPUTS).culprits[:2]
    assert {first.kind, second.kind} == set(planted)
    assert first.node in planted[first.kind]
    assert second.node in planted[second.kind]


def test_the_ranking_of_int8_layers_is_that_of_quantizing_each_alone(real):
    model = real("minilm")
    twin = ol.load(INT8_MINILM)
    report = ol.compare(model, twin, INPUTS)
    ranked, (expected,) = [culprit.node for culprit in report.culprits], in_runtime(model, INPUTS)
    layers = {*ranked, *names(twin.select(op="MatMulInteger"))}
    alone = (twin.dequantize(layers - {node}, reference=model) for node in (ranked[0], ranked[9], ranked[-1]))
    first, tenth, last = (distance(expected, in_runtime(each, INPUTS)[0]) for each in alone)
    assert "Matched 491 of the reference's 491 tensors." in report.notes
    assert first > tenth > last > report.tolerance
