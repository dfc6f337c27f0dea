import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from onnxlab.draw.numbers import brief_shape, compact
from onnxlab.draw.spread import spread_of, spread_picture


@given(arrays(st.sampled_from(["float16", "float32", "int8", "int32", "bool"]), st.integers(1, 200)))
def test_the_figures_are_numpy_s(array):
    spread, wide = spread_of(array, None), array.astype(np.float64)
    finite = wide[np.isfinite(wide)]
    assert sum(spread.bins) == finite.size
    assert [spread.counts[what] for what in ("zeros", "NaN", "inf")] == [
        (wide == 0).sum(),
        np.isnan(wide).sum(),
        np.isinf(wide).sum(),
    ]
    assert spread_picture(spread)
    if finite.size:
        assert (spread.low, spread.high) == (finite.min(), finite.max())
        assert (spread.mean, spread.deviation) == pytest.approx(
            (finite.mean(), finite.std()), abs=1e-6 * np.ptp(finite)
        )
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):
            half = finite.astype(np.float16)
        assert spread.counts["too large for float16"] == np.isinf(half).sum()
        assert spread.counts["too small for float16"] == ((half == 0) & (finite != 0)).sum()


def test_a_sample_reaches_both_ends():
    spread = spread_of(np.arange(100_000.0), 640)
    assert (spread.read, spread.low, spread.high) == (640, 0, 99_999)


def test_short_forms():
    values = [0, 0.25, 3e-4, 12.5, 999.9, 12_400, 345_000, -2e6, 3e38, float("inf")]
    assert " ".join(map(compact, values)) == "0 0.25 3e-4 12.5 1k 12k 345k -2M 3e38 inf"
    assert brief_shape(("batch_size", "input_height", "input_width", "n + 100", None, 3), 5) == "batch×ih×iw×?×?×3"
