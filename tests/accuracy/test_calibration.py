import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onnxlab.accuracy.calibration import Branch, calibrate
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.program import Program
from tests.support.bodies import PLACES, in_body
from tests.support.models import parse


def calibrated(model, *samples):
    feeds = (each if isinstance(each, dict) else {"x": np.array(each, np.float32)} for each in samples)
    return calibrate(model._ir, Program(model._ir, CPU, comparable=True), enumerate(feeds))


@pytest.mark.parametrize("place", PLACES)
@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.integers(1, 1000), min_size=1, max_size=4), min_size=1, max_size=4))
def test_a_peak_inside_a_body_is_the_largest_over_all_samples(place, samples):
    peaks = [max(sample) ** 2 for sample in samples]
    assert calibrated(in_body(place), *samples).peaks["p"] == (max(peaks), np.argmax(peaks), False)


def test_a_peak_in_a_loop_comes_from_any_turn_and_leaves_out_what_is_not_finite():
    model = parse("""g (float[N] x) => (float[N] y) <int64 turns = {3}, float half = {0.5}> {
      y = Loop (turns, , x) <body = b (int64 i, bool k, float[N] v) => (bool d, float[N] o) {
        d = Identity (k)  o = Mul (v, half)
      }>
    }""")
    assert calibrated(model, [], [np.nan, 2, -8, np.inf]).peaks["o"] == (4, 1, True)


def test_only_a_branch_that_no_sample_enters_never_ran():
    model = in_body("if_in_function_in_loop")
    assert calibrated(model, [1], [2]).never_ran == {Branch("choose", "else_branch"): ("negate",)}
    assert calibrated(model, [1], [-2]).never_ran == {}


def test_a_loop_without_a_turn_never_ran_nor_did_what_only_it_calls():
    seen = calibrated(in_body("if_in_function_in_loop", turns=0), [1])
    assert list(seen.never_ran) == [Branch("repeat", "body")]
    assert {"call", "choose", "square", "negate"} <= set(seen.never_ran["repeat", "body"])
    assert "p" not in seen.peaks


def test_a_map_over_an_empty_sequence_never_ran():
    model = parse("""g (seq(float[N]) x) => (seq(float[N]) y) {
      [map] y = SequenceMap (x) <body = m (float[N] v) => (float[N] o) { [negate] o = Neg (v) }>
    }""")
    assert calibrated(model, {"x": []}).never_ran == {Branch("map", "body"): ("negate",)}


def test_samples_are_not_held(monkeypatch):
    monkeypatch.setattr("onnxlab.runtime.observer._NODES", 1)
    model, seen, alive = in_body("if"), [], []

    def samples():
        for position in range(12):
            seen.append(weakref.ref(x := np.full(4, position, np.float32)))
            alive.append(sum(ref() is not None for ref in seen))
            yield 100 + position, {"x": x}

    assert calibrate(model._ir, Program(model._ir, CPU), samples()).peaks["y"] == (11, 111, False)
    assert max(alive) <= 4
