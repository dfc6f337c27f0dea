import numpy as np
import pytest

import onnxlab as ol
from tests.support.bodies import PLACES, in_body
from tests.support.models import note_kinds, parse


def norms(number):
    """Each value of `x` has a square and a root of its own."""
    parts = " ".join(f"[square{i}] s{i} = Mul (x{i}, x{i}) r{i} = Sqrt (s{i})" for i in range(number))
    names = [", ".join(f"{letter}{i}" for i in range(number)) for letter in "xr"]
    graph = f"{names[0]} = Split <num_outputs = {number}> (x) {parts} y = Sum ({names[1]})"
    return parse(f"g (float[{number}] x) => (float[1] y) {{ {graph} }}")


@pytest.mark.parametrize("place", PLACES)
def test_a_risk_in_a_body_is_seen_on_a_sample_that_is_not_the_worst(place):
    model = in_body(place)
    report = ol.compare(model, model.cast("float16"), [{"x": [-3.3, 1.0]}, {"x": [1.0, 224.0]}])
    assert report.sample == 0
    assert [(r.node, r.kind, r.peak, r.sample) for r in report.risks] == [("square", "near_overflow", 224**2, 1)]


def test_a_sample_that_fails_for_another_cause_gives_its_own_culprit():
    model = norms(2)
    samples = [{"x": x} for x in ([1.0, 1.0], [300.0, 1.0], [400.0, 1.0], [1.0, 500.0])]
    report = ol.compare(model, model.cast("float16"), samples)
    assert [(culprit.node, culprit.sample) for culprit in report.culprits] == [("square0", 1), ("square1", 3)]
    assert report._values("square1")[1] == 500**2
    assert not report.risks
    keep = [node for culprit in report.culprits for node in culprit.keep]
    assert ol.compare(model, model.cast("float16", keep=keep), samples).ok


def test_a_finite_error_is_examined_beside_an_overflow():
    model = parse("""g (float[1] x, float[1] z) => (float[1] y) {
      [square] s = Mul (x, x)  r = Sqrt (s)  [wave] w = Sin (z)  y = Mul (r, w)
    }""")
    report = ol.compare(model, model.cast("float16"), [{"x": [1.0], "z": [3000.9]}, {"x": [300.0], "z": [1.0]}])
    assert [(culprit.node, culprit.sample) for culprit in report.culprits] == [("square", 1), ("wave", 0)]


def test_only_a_few_samples_are_examined_and_no_other_overflow_is_called_harmless():
    model = norms(6)
    report = ol.compare(model, model.cast("float16"), [{"x": 1 + 299 * row} for row in np.eye(6)])
    assert [culprit.sample for culprit in report.culprits] == [0, 1, 2, 3]
    assert [note.nodes for note in report.note_data if note.kind == "overflows_unexamined"] == [("square4", "square5")]
    assert not report.risks


def test_one_sample_of_a_model_without_bodies_takes_no_further_pass(monkeypatch):
    monkeypatch.delattr("onnxlab.accuracy.compare.calibrate")
    report = ol.compare(model := norms(2), model.cast("float16"), [224.0, 1.0])
    assert [risk.node for risk in report.risks] == ["square0"]
    assert "overflows_unexamined" not in note_kinds(report)


@pytest.mark.parametrize(("length", "is_small"), [(10, True), (60, False)])
def test_keep_is_empty_where_the_error_builds_up_over_the_whole_model(length, is_small):
    steps = " ".join(f"v{i + 1} = Add (v{i}, k)" for i in range(length))
    model = parse(f"g (float[1] v0) => (float[1] y) <float k = {{0.1}}> {{ {steps} [wave] y = Sin (v{length}) }}")
    inputs = [512.0]
    (culprit,) = ol.compare(model, model.cast("float16"), inputs).culprits
    assert culprit.node == "wave"
    if is_small:
        assert ol.compare(model, model.cast("float16", keep=culprit.keep), inputs).ok
    else:
        assert (culprit.keep, [remark.kind for remark in culprit.remarks]) == ((), ["no_small_fix"])
