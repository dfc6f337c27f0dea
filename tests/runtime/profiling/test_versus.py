from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import parse

MODEL = parse("g (float[2] x) => (float[2] y) { s = Mul (x, x) y = Sqrt (s) }")
STEADY = (10.0, 10.1, 9.9, 10.0, 10.2, 9.8, 10.0)


@pytest.fixture(scope="module")
def timed():
    profile = MODEL.profile([1, 2], repeats=1)
    return lambda times, scale=1: replace(profile, times_ms=tuple(scale * time for time in times))


@pytest.mark.parametrize(
    ("scale", "verdict"),
    [(0.5, "second is 2.00 times as fast"), (3, "second is 3.00 times as slow"), (0.97, "within the noise")],
)
def test_the_verdict(timed, scale, verdict):
    versus = timed(STEADY).versus(timed(STEADY, scale))
    assert versus.speedup == pytest.approx(1 / scale)
    assert versus.within_noise == ("noise" in verdict)
    for shown in (str(versus), versus._repr_html_(), versus.plot().get_title("left")):
        assert verdict in shown


def test_a_slow_median_is_noise_if_some_runs_were_as_fast(timed):
    assert timed(STEADY).versus(timed((10, 25, 30, 22, 11, 28, 26))).within_noise


def test_few_repeats_prove_nothing(timed):
    versus = timed((10, 10)).versus(timed((1, 1)))
    assert versus.within_noise
    assert "too few" in str(versus)


@given(*[st.lists(st.floats(0.01, 100), min_size=5, max_size=12)] * 2)
def test_noise_does_not_depend_on_the_order_and_a_profile_equals_itself(timed, first, second):
    assert timed(first).versus(timed(second)).within_noise == timed(second).versus(timed(first)).within_noise
    assert timed(first).versus(timed(first)).within_noise


def test_the_plot_has_both_sides_and_tells_them_apart():
    first, second = MODEL.profile([1, 2]), MODEL.cast("float16").profile([1, 2])
    ax = first.versus(second).plot(by="node")
    sums = [sum(bar.get_width() for bar in side) for side in ax.containers]
    assert sums == pytest.approx([first.nodes.time_ms.sum(), second.nodes.time_ms.sum()])
    assert ["float16" in text.get_text() for text in ax.get_legend().get_texts()] == [False, True]


def test_only_a_profile_can_be_compared(timed):
    with pytest.raises(ol.InputError, match="another profile"):
        timed(STEADY).versus(MODEL)
