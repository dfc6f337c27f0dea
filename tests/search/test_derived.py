"""Inputs that are derived from a sample are other inputs of its kind."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onnxlab.search.derived import Deriver, Variant
from tests.support.models import parse
from tests.support.stateful import decoder

VARIANTS = st.builds(Variant, st.integers(0, 99), st.sampled_from([0.5, 1, 2, 4]), st.sampled_from([0.25, 1, 1.4]))


def derive(inputs, sample, variant):
    model = parse(f"g ({inputs}) => (float y) {{ y = Constant <value_float = 1.0> () }}")
    return Deriver(model._ir, ()).derive({name: np.asarray(value) for name, value in sample.items()}, variant)


@settings(derandomize=True, max_examples=40)
@given(VARIANTS, st.integers(0, 9), st.integers(1, 9))
def test_a_decoder_s_mask_and_positions_follow_its_cache(variant, past, new):
    cache = "past_key_values.0.key"
    sample = {"input_ids": np.arange(new)[None] % 3 + 5, "attention_mask": np.ones((1, past + new), np.int64)}
    sample |= {"position_ids": past + np.arange(new)[None], cache: np.ones((1, past, 8), np.float32)}
    other = Deriver(decoder()._ir, [cache]).derive(sample, variant)
    past, new = other[cache].shape[1], other["input_ids"].shape[1]
    assert other["attention_mask"].tolist() == [[1] * (past + new)]
    assert other["position_ids"].tolist() == [list(range(past, past + new))]
    assert set(other["input_ids"].ravel()) <= {5, 6, 7}


@settings(derandomize=True, max_examples=20)
@given(VARIANTS)
def test_phonemes_keep_their_ends_their_pads_their_length_and_the_settings(variant):
    ids = [1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]
    sample = {"ids": [ids], "lengths": [15], "scales": np.float32([0.6, 1, 0.8])}
    other = derive("int64[batch,n] ids, int64[batch] lengths, float[3] scales", sample, variant)
    (tokens,) = other["ids"]
    assert other["lengths"].tolist() == [len(tokens)] == [int(15 * variant.stretch)]
    assert (tokens[0], tokens[-1], tokens[1:-1:2].any()) == (1, 2, False)
    assert all(20 <= token <= 120 for token in tokens[2:-1:2])
    np.testing.assert_allclose(other["scales"], sample["scales"], rtol=0.1)


@pytest.mark.parametrize(("stretch", "sides"), [(0.5, (16, 32)), (1, (32, 64)), (2, (64, 128)), (4, (64, 128))])
@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_an_image_keeps_its_batch_its_colours_and_its_type(stretch, sides, dtype):
    noise = np.random.default_rng(0).uniform(0, 20, (1, 3, 32, 64))
    image = np.add(noise, np.reshape([0, 100, 200], (3, 1, 1))).astype(dtype)
    other = derive(f"{dtype.removesuffix('32')}[?,?,?,?] x", {"x": image}, Variant(0, stretch, 0.5))["x"]
    assert (other.shape, other.dtype) == ((1, 3, *sides), dtype)
    np.testing.assert_allclose(other.mean((0, 2, 3)), [5, 55, 105], atol=1.5)
