"""Generated inputs for models whose inputs depend on each other."""

import numpy as np
import pytest

import onnxlab as ol
from onnxlab.runtime.generate import generate
from tests.support.models import in_runtime, parse
from tests.support.stateful import decoder, logits_after

PAST = "past_key_values.0.key"


def generated(model, **sizes):
    return generate(model._ir, model.run, sizes)


def test_a_decoder_gets_a_prompt_with_an_empty_cache():
    feeds = generated(model := decoder())
    assert feeds[PAST].shape == (1, 0, 8)
    np.testing.assert_allclose(in_runtime(model, feeds)[0][0, 0], logits_after(feeds["input_ids"][0]), atol=1e-4)
    assert len(ol.compare(model, model.cast("float16"), steps=4).tokens) == 4


@pytest.mark.parametrize("seed", range(6))
def test_mask_and_positions_follow_from_any_two_of_the_lengths(seed):
    n, past, batch = map(int, np.random.default_rng(seed).integers(1, 9, 3))
    sizes = {"n": n, "b": batch} | ({"past": past} if seed % 2 else {"total": past + n})
    feeds = generated(decoder(), **sizes)
    assert (feeds[PAST].shape, feeds["attention_mask"].shape) == ((batch, past, 8), (batch, past + n))
    assert feeds["position_ids"].tolist() == [list(range(past, past + n))] * batch


def test_a_cache_of_a_fixed_length_lengthens_the_mask():
    feeds = generated(decoder().set_input_shapes({PAST: [1, 5, 8]}), n=2)
    assert (feeds["attention_mask"].shape, feeds["position_ids"].tolist()) == ((1, 7), [[5, 6]])


def test_a_stream_gets_the_rate_that_it_tests_for_and_a_state_of_its_batch_size():
    model = parse("""g (float[?,?] x, float[2,?,4] state, int64 sr) => (bool fast, float[2,?,4] stateN)
        <int64 rate = {16000}> { fast = Equal (sr, rate) s = ReduceSum (x) stateN = Add (state, s) }""")
    feeds = generated(model)
    assert (feeds["sr"], feeds["state"].shape) == (16000, (2, 1, 4))


def test_tokens_vary_also_if_they_are_reshaped_before_their_table():
    model = parse("""g (int64[1,64] ids) => (float[64] y) <int64[1] flat = {-1}, float[3] t = {3, 4, 5}> {
        r = Reshape (ids, flat) y = Gather (t, r) }""")
    assert set(model.run()["y"]) == {3, 4, 5}


def test_a_tested_value_on_which_the_model_fails_is_given_up():
    model = parse("""g (int64 k) => (bool special, float y) <int64 mark = {99}, float[2] t = {3, 4}> {
        special = Equal (k, mark) i = Abs (k) y = Gather (t, i) }""")
    assert model.run()["y"] == 4


def test_generated_inputs_have_the_sizes_that_the_candidate_fixes():
    model = parse("g (float[N,?] x) => (float[N,?] y) { y = Relu (x) }")
    report = ol.compare(model, model.set_input_shapes({"x": [2, 7]}))
    assert (report.ok, report.coverage.generated) == (True, 1)
    assert report.coverage.dimensions == {"N": (2, 2), "x[1]": (7, 7)}
