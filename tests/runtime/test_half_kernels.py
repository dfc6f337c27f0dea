"""A faithful run against NumPy transcriptions of the arithmetic of ONNX Runtime's CUDA kernels."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onnxlab.runtime.half_kernels import hidden_peaks
from tests.runtime.test_emulation import DTYPES, PLACES, only, placed
from tests.support.models import in_runtime, parse

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
REDUCTIONS = ["ReduceSum", "ReduceMean", "ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp"]


def type_of(x):
    return x.dtype.name.replace("float32", "float")


def open_shape(x):
    return type_of(x) + (f"[{','.join(f'D{axis}' for axis in range(x.ndim))}]" if x.ndim else "")


def reduction(op, x, axes, opset=18, keepdims=0):
    listed = ", ".join(map(str, axes))
    weights, call = "", f"<keepdims = {keepdims}> (x)"
    if axes and opset >= (13 if op == "ReduceSum" else 18):
        weights, call = f"<int64[{len(axes)}] axes = {{{listed}}}>", f"<keepdims = {keepdims}> (x, axes)"
    elif axes:
        call = f"<keepdims = {keepdims}, axes = [{listed}]> (x)"
    return parse(f"g ({open_shape(x)} x) => ({type_of(x)}[] y) {weights} {{ y = {op} {call} }}", opset)


def power_of_two(number):
    return 1 << (max(1, number) - 1).bit_length()


def sum_of_rows(matrix):
    (m, n), total = matrix.shape, np.zeros(matrix.shape[1], matrix.dtype)
    width = power_of_two(min(n, 32))
    height = power_of_two(min(512 // width, m // 4))
    blocks = max(1, min(512 // max(1, min(n // width, 512)), m // height // 4))
    parts = np.zeros((blocks, n))
    np.add.at(parts, np.arange(m) // height % blocks, matrix.astype(np.float64))
    for part in parts:
        total += part.astype(matrix.dtype)
    return total


def on_cuda(op, x, axes):
    axes, half = tuple(axis % x.ndim for axis in axes) or tuple(range(x.ndim)), x.dtype.type
    order = [axis in axes for axis in range(x.ndim) if x.shape[axis] > 1]
    count = math.prod(x.shape[axis] for axis in axes)
    if op == "ReduceLogSumExp":
        powers = np.exp((x - x.max(axes, keepdims=True)).astype(np.float64)).astype(half)
        return np.log(powers.astype(np.float64).sum(axes).astype(half)) + x.max(axes)
    terms = x * x if op == "ReduceSumSquare" else x
    exact = terms.astype(np.float64).sum(axes)
    is_rows = order == sorted(order, reverse=True)
    total = sum_of_rows(terms.reshape(count, -1)).reshape(exact.shape) if is_rows else exact.astype(half)
    if op == "ReduceMean":
        return total / half(count) if is_rows or order == sorted(order) else (exact / count).astype(half)
    return np.log(total) if op == "ReduceLogSum" else total


@settings(max_examples=60)
@given(st.data(), st.sampled_from(REDUCTIONS), st.sampled_from([9, 11, 13, 18]), st.integers(0, 1))
def test_a_reduction_computes_as_its_kernel_whatever_the_shape_and_the_opset(data, op, opset, keepdims):
    shape = data.draw(st.lists(st.sampled_from([1, 1, 3, 20, 41]), min_size=1, max_size=3))
    axes = sorted(data.draw(st.sets(st.integers(0, len(shape) - 1))))
    dtype = DTYPES[data.draw(st.sampled_from(list(DTYPES))) if opset >= 13 else "float16"]
    # Whole numbers times a power of two, whose float32 sum is the same in any order.
    x = (np.random.default_rng(0).integers(1, 16, shape) * data.draw(st.sampled_from([2**-4, 8, 512]))).astype(dtype)
    found, expected = only(reduction(op, x, axes, opset, keepdims), x), on_cuda(op, x, axes)
    assert found.shape == x.sum(tuple(axes) or None, keepdims=bool(keepdims)).shape
    np.testing.assert_array_equal(found.astype(np.float32).ravel(), np.ravel(expected).astype(np.float32))


@pytest.mark.parametrize("opset", [7, 18])
@pytest.mark.parametrize(
    ("shape", "axes", "value", "mean"),
    [
        ((2, 768), [-1], 100, np.inf),
        ((2, 768), [1], 100, np.inf),
        ((1, 768, 2), [1], 100, np.inf),
        ((2, 768, 2), [1], 100, 100),
        ((1, 3, 256, 256), [2, 3], 0.25, 0),
    ],
)
def test_a_mean_stores_its_sum_and_its_count_unless_cudnn_computes_it(shape, axes, value, mean, opset):
    x = np.full(shape, value, np.float16)
    assert set(only(reduction("ReduceMean", x, axes, opset), x).flat) == {mean}


def test_the_blocks_of_a_long_sum_of_rows_add_up_in_16_bits():
    x = np.ones(2**20, DTYPES["bfloat16"])
    assert only(reduction("ReduceSum", x, []), x) == on_cuda("ReduceSum", x, []) == 2**19


@pytest.mark.parametrize("op", REDUCTIONS[:4])
@pytest.mark.parametrize(("shape", "axes"), [((0, 3), [1]), ((0, 3), [0]), ((3, 0), [-1]), ((), [])])
def test_an_empty_tensor_or_a_scalar_is_reduced_as_in_float32(op, shape, axes):
    x = np.ones(shape, np.float32)
    (expected,) = in_runtime(reduction(op, x, axes), {"x": x})
    found = only(reduction(op, x.astype(np.float16), axes), x)
    np.testing.assert_array_equal(found.astype(np.float32), expected, strict=True)


def test_axes_may_come_at_run_time_and_be_none():
    model = parse("""g (float16[A,B] x, int64[N] axes) => (float16[C,D] y) {
        y = ReduceMean <noop_with_empty_axes = 1> (x, axes) }""")
    x = np.full((2, 768), 100, np.float16)
    means = [only(model, {"x": x, "axes": np.array(axes, np.int64)}) for axes in ([1], [0], [])]
    assert [(mean.shape, mean.max()) for mean in means] == [((2, 1), np.inf), ((1, 768), 100), ((2, 768), 100)]


@given(st.data(), st.lists(st.sampled_from([0, 1, 2, 30]), min_size=1, max_size=3), st.booleans(), st.booleans())
def test_a_cumulative_sum_rounds_after_each_addition(data, shape, exclusive, reverse):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    x = np.random.default_rng(0).normal(3, 5, shape).astype(np.float16)
    call = f"CumSum <exclusive = {exclusive:d}, reverse = {reverse:d}> (x, axis)"
    model = parse(f"g ({open_shape(x)} x, int32 axis) => ({open_shape(x)} y) {{ y = {call} }}", 11)
    rows = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
    expected, total = np.empty_like(rows), np.zeros(rows.shape[1:], np.float16)
    for index, row in enumerate(rows):
        expected[index], total = total if exclusive else total + row, total + row
    expected = np.moveaxis(expected[:: -1 if reverse else 1], 0, axis)
    np.testing.assert_array_equal(only(model, {"x": x, "axis": np.int32(axis)}), expected, strict=True)


@pytest.mark.parametrize("place", PLACES)
def test_a_running_sum_stalls_and_a_mean_overflows_wherever_the_node_is(place):
    running = placed(place, "axis = Constant <value_int = 0> () y = CumSum (x, axis)", "float16")
    assert only(running, [1.0] + [2**-11] * 9)[-1] == (10 if place == "loop" else 1)
    assert np.isinf(only(placed(place, "m = ReduceMean (x) y = Add (x, m)", "float16"), [100] * 768)).all()


def test_a_sum_of_several_tensors_rounds_after_each():
    model = parse("g (float16[2] a, float16[2] b, float16[2] c) => (float16[2] y) { y = Sum (a, b, c) }")
    a, b, c = np.float16([[6e4, 2048], [6e4, 1], [-6e4, 1]])
    assert only(model, {"a": a, "b": b, "c": c}).tolist() == (a + b + c).tolist() == [np.inf, 2048]


@pytest.mark.parametrize(
    ("equation", "steps"),
    [
        ("ij,jk,kl->li", ["ij,jk->ik", "ik,kl->li"]),
        ("ij, jk, kl", ["ij,jk->ik", "ik,kl->il"]),
        ("...j,...j,...j->...", ["ij,ij->ij", "ij,ij->i"]),
        ("ij,ik->ik", ["ij->i", "i,ik->ik"]),
        ("ij,jk->ik", ["ij,jk->ik"]),
    ],
)
def test_an_einsum_stores_each_pairwise_product(equation, steps):
    rng, names = np.random.default_rng(0), "abc"[: equation.count(",") + 1]
    inputs = {name: (rng.integers(-900, 900, (4, 4)) / 64).astype(np.float16) for name in names}
    declared = ", ".join(f"float16[4,4] {name}" for name in names)
    model = parse(f'g ({declared}) => (float16[] y) {{ y = Einsum <equation = "{equation}"> ({", ".join(names)}) }}')
    pending = list(inputs.values())
    for step in steps:
        taken = step.count(",") + 1
        pending[:taken] = [np.einsum(step, *(each.astype(np.float64) for each in pending[:taken])).astype(np.float16)]
    np.testing.assert_array_equal(only(model, inputs), pending[0], strict=True)


@pytest.mark.parametrize("op", REDUCTIONS)
@pytest.mark.parametrize(("count", "value"), [(100, 2), (40_000, 2), (70_000, 0.5)])
def test_the_hidden_peaks_foretell_the_overflows_that_the_result_does_not(op, count, value):
    x = np.full((2, count), value, np.float32)
    (exact,) = in_runtime(reduction(op, x, [-1]), {"x": x})
    peaks = [exact.max(), *hidden_peaks(op, count, exact.max()).values()]
    assert (max(peaks) <= 65504) == np.allclose(on_cuda(op, x.astype(np.float16), [-1]), exact, rtol=1e-2)
