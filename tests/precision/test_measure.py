import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from onnxlab.precision.measure import quick_error, relative_error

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
        ([1, 2, 3, 4], [1, 2, 3, 9], 0.25),
        (["a", "b"], ["a", "c"], 0.5),
    ],
)
def test_the_error_is_as_the_manual_defines_it(reference, candidate, error):
    assert relative_error(np.array(reference), np.array(candidate)) == pytest.approx(error)


@given(arrays(np.float32, (2, 6), elements=st.floats(width=32)))
def test_the_quick_error_is_the_exact_one(pair):
    assert quick_error(*pair) == pytest.approx(relative_error(*pair), rel=1e-4, abs=1e-12)
