import numpy as np
import pytest

import onnxlab as ol
from tests.support.bodies import PLACES, in_body
from tests.support.models import assert_valid, parse, reason_kinds


@pytest.mark.parametrize("place", PLACES)
def test_headroom_holds_inside_a_body(place):
    fix = ol.autocast(in_body(place), [{"x": [250.0, 1.0]}, {"x": [1.0, 1.0]}])
    assert fix.ok
    assert (reason_kinds(fix)["square"], reason_kinds(fix)["root"]) == ("result_too_large", "input_too_large")
    assert_valid(fix.model)
    np.testing.assert_allclose(fix.model.run([300.0, 1.0])["y"], [300, 1], rtol=1e-3)


def test_a_loop_that_carries_a_large_value_in_its_first_turn_is_kept():
    model = parse("""g (float[2] x) => (float[2] y) <int64 turns = {2}> {
      [repeat] y = Loop (turns, , x) <body = b (int64 i, bool k, float[2] v) => (bool d, float[2] o) {
        d = Identity (k)  less = Constant <value_float = 1.0> ()  s = Sub (v, less)  r = Relu (s)
        f = Constant <value_float = 60000.0> ()  one = Min (r, less)  gone = Sub (less, one)  o = Mul (gone, f)
      }>
    }""")
    assert reason_kinds(ol.autocast(model, [0.0, 0.5]))["repeat"] == "carries_too_large"


def test_a_branch_that_never_ran_keeps_its_weights_and_its_results_in_float32():
    model = parse("""g (float[2] x, bool c) => (float[2] y) <float[2] used = {2, 3}, float[2] unused = {1001.1, 3}> {
      y = If (c) <then_branch = a () => (float[2] p) { [tried] p = Mul (x, used) },
                  else_branch = b () => (float[2] q) { [untried] q = Mul (x, unused) }>
    }""")
    x = np.array([300, 1], np.float32)
    fix = ol.autocast(model, {"x": x, "c": True})
    assert reason_kinds(fix) == {"untried": "never_ran"}
    assert fix.weight_share == 0.5
    assert_valid(fix.model)
    np.testing.assert_array_equal(fix.model.run({"x": x, "c": False})["y"], x * np.float32([1001.1, 3]))
