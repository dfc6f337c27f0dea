"""Each kind of finding, and which faults are listed."""

import numpy as np
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

import onnxlab as ol
from tests.support.models import distance, in_reference, parse, sample

STORIES = {
    "a large phase": (
        "g (float[4000] x) => (float[4000] y) <float start = {3000}> { p = Add (x, start) [it] y = Sin (p) }",
        None,
        "rounding",
        {"kind": "input_rounding", "step": 2, "tensor": "p"},
    ),
    "an index": (
        """g (float[4] x) => (float y) <float[4] table = {1, 2, 3, 4}> {
            a = Tanh (x) [it] i = ArgMax <keepdims = 0> (a) y = Gather (table, i) }""",
        [1, 5, 5.5, 2],
        "decision",
        {"kind": "near_boundary"},
    ),
    "a floor": (
        "g (float[2] x) => (float[2] y) { a = Sqrt (x) [it] y = Floor (a) }",
        [8.9999, 2],
        "decision",
        {"kind": "near_boundary"},
    ),
    "a probability that rounds to 1": (
        """g (float[2] x) => (float[2] y) <float one = {1}> { s = Sigmoid (x) d = Sub (one, s) [it] y = Log (d) }""",
        [9, 1],
        "rounding",
        {"kind": "first_non_finite", "value": "inf"},
    ),
    "an input": (
        "g (float[2] x) => (float[2] y) { [it] y = Log (x) }",
        [1e6, 2],
        "overflow",
        {"role": "input", "tensor": "x"},
    ),
}


@pytest.mark.parametrize("story", STORIES)
def test_the_cause_is_named_and_keep_fixes_it_in_true_float16(story):
    graph, x, kind, cause = STORIES[story]
    model = parse(graph)
    inputs = sample(model) if x is None else {"x": np.float32(x)}
    (culprit,) = ol.compare(model, model.cast("float16"), inputs).culprits
    assert (culprit.node, culprit.kind) == ("it", kind)
    assert cause.items() <= {"kind": culprit.cause.kind, **culprit.cause.figures}.items()
    fixed = model.cast("float16", keep=culprit.keep)
    assert distance(*(in_reference(each, inputs)[0] for each in (model, fixed))) < 1e-2


def test_a_decision_that_changes_a_shape_is_named():
    model = parse("""g (float[1] x) => (float[N] y) {
        a = Sqrt (x) [frames] f = Floor (a) n = Cast <to = 7> (f) y = Expand (x, n) }""")
    report = ol.compare(model, convert_float_to_float16(model.to_proto(), keep_io_types=True), [8.9999])
    assert report.notes[0] == "Output 'y' has shape [3], and should have [2]."
    assert (report.culprits[0].node, report.culprits[0].kind) == ("frames", "decision")


def test_a_fault_behind_another_is_listed_and_a_harmless_one_is_not():
    model = parse("""g (float[8] x) => (float[8] y) <float big = {1000}, float small = {1e-7}> {
        a = Mul (x, big) [first] q = Mul (a, a) r = Sqrt (q) e = Mul (r, small) [second] p = Mul (e, e) l = Log (p)
        [harmless] h = Mul (a, big) t = Tanh (h) y = Add (l, t) }""")
    nodes = {culprit.node for culprit in ol.compare(model, model.cast("float16"), sample(model)).culprits}
    assert {"first", "second"} <= nodes
    assert "harmless" not in nodes


def test_dozens_of_independent_faults_are_all_listed():
    steps = " ".join(f"[square{i}] s{i} = Mul (t{i}, t{i}) t{i + 1} = Sqrt (s{i})" for i in range(40))
    model = parse(f"g (float[1] t0) => (float[1] t40) {{ {steps} }}")
    report = ol.compare(model, model.cast("float16"), [300.0])
    assert {culprit.node for culprit in report.culprits} == {f"square{i}" for i in range(40)}
