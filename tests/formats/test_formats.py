"""Each format against ONNX's reference evaluator, or against the list of all numbers of its type."""

import tracemalloc

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx.reference import ReferenceEvaluator

from onnxlab.formats import Fit, QuantizedFormat, float_format

T = ir.DataType
FLOATS = [T.FLOAT16, T.BFLOAT16, T.FLOAT8E4M3FN, T.FLOAT8E4M3FNUZ, T.FLOAT8E5M2, T.FLOAT8E5M2FNUZ]
STORED = [T.INT8, T.UINT8, T.INT16, T.INT4, T.UINT4, T.FLOAT8E4M3FN, T.FLOAT8E5M2]
LAYOUTS = {"tensor": ((), 1, 0), "axis": ((3,), 0, 0), "last axis": ((10,), -1, 0), "block": ((3, 3), 1, 4)}


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_float_s_range_and_steps_are_those_of_its_bit_patterns(dtype):
    patterns = np.arange(2**dtype.bitwidth, dtype=f"uint{dtype.bitwidth}").view(dtype.numpy())
    with np.errstate(invalid="ignore"):
        numbers = np.unique(patterns.astype(np.float64))
    numbers, format_ = numbers[np.isfinite(numbers)], float_format(dtype)
    positive = numbers[numbers >= 0]
    assert format_.limits() == (numbers[0], numbers[-1])
    assert np.array_equal(format_.step(positive[:-1]), np.diff(positive))
    assert np.array_equal(format_.round(positive[:-1] + np.diff(positive) / 4), positive[:-1])


@pytest.mark.parametrize("dtype", [T.FLOAT, T.DOUBLE], ids=str)
def test_a_wide_float_s_step_is_numpy_s(dtype):
    values = np.array([0, 1e-3, 1, 3e30], dtype.numpy())
    assert np.array_equal(float_format(dtype).step(values), np.spacing(values))


def test_a_float_counts_what_overflows_and_what_underflows():
    fit = float_format(T.FLOAT16).fit(np.float32([1, 7e4, -9e4, 1e-6, 1e-9, 0, np.inf, np.nan]))
    assert (fit.size, fit.peak, fit.n_over, fit.extreme, fit.n_tiny, fit.n_zero) == (8, 9e4, 2, -9e4, 2, 1)
    assert fit.clip_error == pytest.approx(np.hypot(7e4 - 65504, 9e4 - 65504) / np.hypot(7e4, 9e4))


def in_onnx(format_, values):
    layout = f"<axis = {format_.axis}, block_size = {format_.block_size}>"
    proto = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 21]>
        g (float[3,10] x) => (float[3,10] y) {{
        q = QuantizeLinear {layout} (x, s, z)  y = DequantizeLinear {layout} (q, s, z) }}""")
    proto.graph.initializer.extend(map(onnx.numpy_helper.from_array, (format_.scale, format_.zero_point), "sz"))
    return ReferenceEvaluator(proto).run(None, {"x": values})[0]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", STORED, ids=str)
def test_a_quantized_format_rounds_and_clips_as_onnx_does(dtype, layout):
    (shape, axis, block), rng = LAYOUTS[layout], np.random.default_rng(0)
    zero = np.asarray(rng.integers(0, 4, shape) if dtype.is_integer() else np.zeros(shape)).astype(dtype.numpy())
    format_ = QuantizedFormat(dtype, np.asarray(rng.uniform(0.01, 0.02, shape), np.float32), zero, axis, block)
    low, high = (in_onnx(format_, np.full((3, 10), end, np.float32)) for end in (-1e6, 1e6))
    assert np.allclose(np.broadcast_arrays(*format_.limits((3, 10)), low)[:2], [low, high])
    values = rng.uniform(low, high).astype(np.float32)
    assert format_.fit(values).n_over == 0
    assert (np.abs(in_onnx(format_, values) - values) <= 0.501 * format_.step(values)).all()
    values[0, 0], values[1, 1], values[2, 9] = 1e-9, 2 * high[1, 1], 9 * high[2, 9]
    rounded, fit = in_onnx(format_, values), format_.fit(values)
    assert np.array_equal(format_.round(values), rounded)
    assert (fit.n_over, fit.extreme, fit.n_zero) == (2, values[2, 9], np.count_nonzero(rounded == 0))
    assert fit.limits == pytest.approx((low[2, 9], high[2, 9]))
    assert fit.clip_error == pytest.approx(np.linalg.norm(values - values.clip(low, high)) / fit.norm, 1e-4)


def test_a_quantized_fit_finds_the_extreme_of_a_large_tensor_in_little_memory():
    values = np.ones((2000, 1000), np.float32)
    values[3, 3], values[1000, 500], values[1999, 0] = 3, -9, 4
    tracemalloc.start()
    fit = QuantizedFormat(T.INT8, np.array(1 / 64, np.float32), np.array(0, np.int8)).fit(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (fit.n_over, fit.extreme, fit.limits) == (3, -9, (-2, 127 / 64))
    assert peak < values.nbytes / 2


@pytest.mark.parametrize("values", [np.ones((2, 5), np.float32), np.ones(3, np.float32), np.ones((2, 3), int), [1.0]])
def test_what_a_format_cannot_hold_has_an_empty_fit(values):
    assert QuantizedFormat(T.INT8, np.ones(3, np.float32), np.zeros(3, np.int8)).fit(values) == Fit()
