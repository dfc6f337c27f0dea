import math
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxlab as ol

METRICS = [ol.metrics.cosine, ol.metrics.top1, ol.metrics.spectrum]


def measure(metric, a, b, **settings):
    return metric({"y": np.asarray(a, np.float32)}, {"y": np.asarray(b, np.float32)}, **settings)


def tone(hertz, phase=0.0, length=16_000):
    return np.sin(2 * np.pi * hertz * np.arange(length) / 16_000 + phase)[None]


@given(st.sampled_from(METRICS), st.integers(0, 99), st.sampled_from([0, 1e-30, 1, 1e30]))
def test_the_same_is_0_and_a_nan_or_another_shape_is_inf(metric, seed, scale):
    a = np.random.default_rng(seed).normal(size=(3, 40)) * scale
    assert measure(metric, a, a) == pytest.approx(0, abs=1e-12)
    assert measure(metric, a, a[:2]) == measure(metric, a, np.where(a == a.max(), np.nan, a)) == math.inf


def test_cosine_takes_the_worst_vector_and_ignores_its_length():
    assert measure(ol.metrics.cosine, [[1, 0], [1, 0]], [[5, 0], [1, 1]]) == pytest.approx(1 - 0.5**0.5)
    assert measure(ol.metrics.cosine, [[1, 0], [1, 0]], [[1, 0], [0, 0]]) == 1
    assert measure(ol.metrics.cosine, [[1, 0], [1, 0]], [[1, 0], [0, 0]], axis=None) == pytest.approx(1 - 0.5**0.5)


def test_top1_is_the_fraction_of_rows_with_another_winner():
    assert measure(ol.metrics.top1, [[1, 2], [3, 0], [0, -np.inf]], [[0, 9], [3, 4], [1, -np.inf]]) == 1 / 3
    with pytest.raises(ol.InputError, match="several classes"):
        measure(ol.metrics.top1, [[1], [2]], [[1], [2]])


def test_spectrum_ignores_phase_and_a_short_tail_and_hears_pitch_and_level():
    assert measure(ol.metrics.spectrum, tone(440), tone(440, phase=np.pi)) < 1e-6
    assert measure(ol.metrics.spectrum, tone(440), tone(440, length=16_010)) < 0.05
    assert measure(ol.metrics.spectrum, tone(440), tone(440, length=8_000)) == math.inf
    assert measure(ol.metrics.spectrum, tone(440).T, 0.5 * tone(440).T) == pytest.approx(0.5)
    assert measure(ol.metrics.spectrum, tone(440), tone(880)) > 1


def test_outputs_are_chosen_by_name_and_integers_are_left_out():
    a = {"logits": np.eye(2), "other": np.eye(2), "ids": np.arange(2)}
    b = a | {"other": 1 - np.eye(2)}
    assert (ol.metrics.top1(a, b), ol.metrics.top1(a, b, outputs="logits")) == (1, 0)
    with pytest.raises(ol.InputError, match="Did you mean 'logits'"):
        ol.metrics.top1(a, b, outputs="logit")


def test_compare_takes_one(block):
    metric = partial(ol.metrics.cosine, axis=None)
    half = block.model.cast("float16")
    a, b = (model.run(block.inputs)["hidden"].ravel().astype(float) for model in (block.model, half))
    expected = 1 - a @ b / np.linalg.norm(a) / np.linalg.norm(b)
    assert ol.compare(block.model, half, block.inputs, metric=metric).error == pytest.approx(expected)
