import math

import numpy as np
import onnx_ir as ir
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from onnxlab.accuracy.tensor_error import agreement, relative_error
from onnxlab.formats import float_format

NAN, INF = math.nan, math.inf


@pytest.mark.parametrize(
    ("reference", "candidate", "error"),
    [
        ([3.0, 4.0], [3.0, 5.0], 0.2),
        ([0.0, 0.0], [3.0, 4.0], 5),
        ([NAN, -INF, 2.0], [NAN, -INF, 3.0], 0.5),
        ([1.0, 2.0], [1.0, NAN], INF),
        ([1.0, INF], [1.0, -INF], INF),
        ([1.0, 2.0], [1.0], INF),
        ([1e200, 0.0], [1e200, 1e199], 0.1),
        ([1e-200, 0.0], [1e-200, 1e-201], 0.1),
        ([3j, 4], [3j, 4 + 1j], 0.2),
        ([1, 2, 3, 4], [1, 2, 3, 9], 0.25),
        (["a", "b"], ["a", "c"], 0.5),
    ],
)
def test_the_error_is_as_the_manual_defines_it(reference, candidate, error):
    assert relative_error(np.array(reference), np.array(candidate)) == pytest.approx(error)


@given(arrays(np.float32, (2, 6), elements=st.floats(width=32)))
def test_the_error_is_numpy_s_also_with_a_given_norm(pair):
    a, b = pair.astype(np.float64)
    norm = np.linalg.norm(a[np.isfinite(a)])
    assert relative_error(*pair, norm=norm) == pytest.approx(relative_error(*pair), rel=1e-4, abs=1e-12)
    if np.isfinite(pair).all():
        assert relative_error(*pair) == pytest.approx(np.linalg.norm(b - a) / (norm or 1), rel=1e-12)


@given(arrays(np.float32, (2, 6), elements=st.floats(width=32)), st.sampled_from([1, 20_000]))
def test_the_statistics_are_those_of_float64_however_the_values_fall_into_chunks(pair, repeats):
    a, b = np.repeat(pair, repeats, axis=1)
    half = float_format(ir.DataType.FLOAT16)
    fit = half.fit(a)
    found = agreement(a, b, half.smallest_normal, fit.norm)
    x, y = a.astype(np.float64), b.astype(np.float64)
    sizes = np.abs(x[np.isfinite(x)])
    assert found.error == pytest.approx(relative_error(a, b), rel=1e-3, abs=1e-12)
    assert (found.n_inf, found.n_nan) == (np.isinf(y).sum(), np.isnan(y).sum())
    assert found.n_flushed == ((y == 0) & (x != 0) & (np.abs(x) < 2**-14)).sum()
    assert (fit.peak, fit.n_over) == (sizes.max(initial=0), (sizes > 65_504).sum())
    assert fit.n_zero == ((sizes > 0) & (sizes <= 2**-25)).sum()
    if np.isfinite(pair).all() and x.any() and y.any():
        assert found.cosine == pytest.approx(x @ y / np.linalg.norm(x) / np.linalg.norm(y), abs=1e-3)
        assert (found.min, found.max) == (y.min(), y.max())
