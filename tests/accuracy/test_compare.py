import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import (
    CASES,
    cases,
    distance,
    header,
    in_reference,
    in_runtime,
    loads,
    note_kinds,
    parse,
    sample,
)

SQUARE = parse("g (float[N] x) => (float[N] y) { [square] s = Mul (x, x) [root] y = Sqrt (s) }")
HALF = SQUARE.cast("float16")


@pytest.mark.parametrize("case", cases("precision"), ids=lambda case: case.stem)
def test_a_known_fault_is_blamed_on_its_cause_and_keep_fixes_it(case):
    model, expected = ol.load(case), header(case)
    report = ol.compare(model, model.cast("float16"), sample(model))
    if not expected["culprits"]:
        assert report.ok
        assert not report.culprits
        return
    culprit = report.culprits[0]
    assert not report.ok
    assert culprit.node in expected["culprits"].split("|")
    assert culprit.kind == expected["kind"]
    assert ol.compare(model, model.cast("float16", keep=culprit.keep), sample(model)).ok


def test_a_finding_is_a_sentence_with_the_numbers():
    (culprit,) = ol.compare(SQUARE, HALF, np.float32([1, 313, 400])).culprits
    assert culprit.message == (
        "square (Mul) overflows: its result reaches 160,000 and float16 ends at 65,504. 2 of 3 values became inf."
    )
    assert culprit.keep == ("square", "root")


def test_the_error_is_the_relative_norm_that_true_float16_gives():
    inputs = {"x": np.random.default_rng(0).uniform(1, 9, 100).astype(np.float32)}
    expected = distance(in_runtime(SQUARE, inputs)[0], in_reference(HALF, inputs)[0])
    assert ol.compare(SQUARE, HALF, inputs).error == pytest.approx(expected, rel=1e-6)


def test_the_table_separates_error_made_from_error_inherited():
    table = ol.compare(SQUARE, HALF, np.float32([1, 400])).tensors.set_index("node")
    assert {"tensor", "made", "inherited", "max_abs", "cosine", "min", "max", "n_inf", "n_nan", "n_flushed"} <= {*table}
    assert (table.made["square"], table.n_inf["square"]) == (math.inf, 1)
    assert table.made["root"] < 1e-3
    assert table.inherited["root"] == math.inf


def test_independent_faults_are_all_listed():
    model = parse("""g (float[8] x) => (float[8] y, float[8] z) <float big = {1000}, float small = {1e-4}> {
        a = Mul (x, big) [over] b = Mul (a, a) y = Log (b)
        c = Mul (x, small) [under] d = Mul (c, c) z = Log (d) }""")
    report = ol.compare(model, model.cast("float16"), sample(model))
    assert {culprit.node: culprit.kind for culprit in report.culprits} == {"over": "overflow", "under": "underflow"}


@settings(max_examples=12)
@given(st.integers(0, 7), st.sampled_from([(3e2, "overflow"), (1e-5, "underflow")]))
def test_a_fault_planted_anywhere_in_a_chain_comes_first(place, fault):
    (factor, kind), lines = fault, []
    for index in range(8):
        plain = f"t{index + 1} = Sigmoid (t{index})"
        planted = (
            f"a = Mul (t{index}, k) b = Add (a, k) [planted] c = Mul (b, b) d = Sqrt (c) t{index + 1} = Div (d, k)"
        )
        lines.append(planted if index == place else plain if index < place else f"t{index + 1} = Neg (t{index})")
    model = parse(f"g (float[16] t0) => (float[16] t8) <float k = {{{factor}}}> {{ {' '.join(lines)} }}")
    culprit = ol.compare(model, model.cast("float16"), sample(model)).culprits[0]
    assert (culprit.node, culprit.kind) == ("planted", kind)


def test_the_worst_of_many_samples_counts_also_from_a_generator():
    samples = [{"x": [1.0, 2.0]}, {"x": [1.0, 2.0, 400.0]}, {"x": [3.0]}]
    for inputs in (samples, iter(samples)):
        report = ol.compare(SQUARE, HALF, inputs)
        assert report.error == math.inf
        assert "Of 3 samples, the one at index 1 is the worst." in report.notes


def test_a_metric_replaces_the_error():
    report = ol.compare(SQUARE, HALF, [1.0, 400.0], metric=lambda a, b: float(abs(a["y"][0] - b["y"][0])))
    assert (report.error, report.ok, report.culprits) == (0, True, [])


def test_random_operators_draw_the_same_on_both_sides():
    model = parse("g (float[64] x) => (float[64] y) { n = RandomNormalLike (x) y = Add (x, n) }")
    assert ol.compare(model, model.cast("float16")).error < 1e-3


def test_random_operators_draw_the_same_under_other_names_and_in_each_call_of_a_function():
    graph = """g (float[64] x) => (float[64] y) {{
        {0} = RandomNormalLike (x) {1} = RandomNormalLike (x) y = Sub ({0}, {1}) }}"""
    assert ol.compare(parse(graph.format("a", "b")), parse(graph.format("q", "p"))).error == 0
    model = parse("""g (float[64] x) => (float[64] y) { a = local.F (x) y = local.F (a) }
        <domain: "local", opset_import: ["" : 18]> F (q) => (r) { n = RandomNormalLike (q) r = Add (q, n) }""")
    assert ol.compare(model, model.cast("float16")).error < 1e-3


def test_boolean_outputs_count_the_fraction_that_differs():
    model = parse("g (float[4] x) => (bool[4] y) <float limit = {3}> { [test] y = Less (x, limit) }")
    report = ol.compare(model, model.cast("float16"), [0.5, 1.5, 2.5, 2.9999])
    assert report.error == 0.25
    assert (report.culprits[0].node, report.culprits[0].kind) == ("test", "decision")


def test_a_candidate_of_another_interface_is_refused():
    with pytest.raises(ol.InputError, match="lacks the reference's output 'y'"):
        ol.compare(SQUARE, parse("g (float[N] x) => (float[N] z) { z = Abs (x) }"))


def test_what_progress_raises_stops_the_work(block):
    fractions = []

    def progress(fraction, text):
        fractions.append(fraction)
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ol.compare(block.model, block.model.cast("float16"), block.inputs, progress=progress)
    assert fractions == sorted(fractions)


@pytest.mark.parametrize(("case", "node", "text"), [("log_power", "log", "inf"), ("harmless_mask", "causal", "")])
def test_the_picture_shows_where_a_fault_strikes_and_plays_down_a_harmless_one(case, node, text):
    model = ol.load(CASES / "precision" / f"{case}.onnxtxt")
    assert ol.compare(model, model.cast("float16"), sample(model))._overlay().paint([node])[1] == text


def test_a_report_is_true_only_if_it_is_ok():
    assert ol.compare(SQUARE, HALF, [1.0])
    assert not ol.compare(SQUARE, HALF, [400.0])


@pytest.mark.parametrize(
    ("reference", "x", "note"),
    [(HALF, [400.0, 1.0], "half_reference"), (SQUARE, [math.nan, 1.0], "reference_non_finite")],
)
def test_a_comparison_that_proves_little_says_so(reference, x, note):
    assert note in note_kinds(ol.compare(reference, HALF, {"x": x}))


def test_a_candidate_that_runs_only_under_emulation_is_pointed_out():
    model = parse("""g (float[2,4] x) => (float[2,4] y) <int64[1] last = {-1}, float16 two = {16384},
        float16 eps = {5145},
        float16[4] gain = {15360, 15360, 15360, 15360}, float16[4] bias = {0, 0, 0, 0}> {
        a = Cast <to = 10> (x) m = ReduceMean (a, last) c = Sub (a, m) p = Pow (c, two) v = ReduceMean (p, last)
        e = Add (v, eps) r = Sqrt (e) d = Div (c, r) s = Mul (d, gain) h = Add (s, bias) y = Cast <to = 1> (h) }""")
    assert ("load_fails" in note_kinds(ol.compare(model.cast("float32"), model))) == (not loads(model))


def test_a_constant_that_was_raised_is_named_as_the_cause():
    model = parse("g (float[2] x) => (float[2] y) <float tiny = {1e-12}> { y = Mul (x, tiny) }")
    (culprit,) = ol.compare(model, model.cast("float16"), [100, 200]).culprits
    assert "its constant 'tiny' is 1e-12, and was raised to 5.96e-8" in culprit.message


def test_a_metric_that_gives_no_number_is_refused():
    with pytest.raises(ol.InputError, match="one number"):
        ol.compare(SQUARE, HALF, [1.0, 2.0], metric=lambda a, b: a["y"] - b["y"])


@pytest.mark.parametrize("opset", [8, 18])
def test_tensors_too_large_for_one_piece_give_the_same_findings(opset, monkeypatch):
    model = parse("g (float[64] x) => (float[64] y) { [square] s = Mul (x, x) [root] r = Sqrt (s) y = Neg (r) }", opset)
    inputs, half = {"x": np.linspace(1, 400, 64)}, model.cast("float16")
    expected = ol.compare(model, half, inputs)
    monkeypatch.setattr("onnxlab.accuracy.layerwise._PIECE_BYTES", 1)
    monkeypatch.setattr("onnxlab.accuracy.fault_injection._FAULT_BYTES", 1)
    found = ol.compare(model, half, inputs)
    assert [(c.node, c.kind, c.keep) for c in found.culprits] == [("square", "overflow", ("square", "root"))]
    assert found.tensors.equals(expected.tensors)
