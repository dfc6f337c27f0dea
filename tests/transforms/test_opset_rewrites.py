"""What the target opset lacks, and can say exactly in other words."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, parse


def assert_same(model, converted, **inputs):
    assert_valid(converted)
    for expected, found in zip(in_runtime(model, inputs), in_runtime(converted, inputs), strict=True):
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, atol=1e-5)


def noise(*shape):
    return np.random.default_rng(0).uniform(size=shape).astype(np.float32)


@pytest.mark.parametrize("batch", [0, 3])
@pytest.mark.parametrize(("order", "is_plain"), [("n, rest", True), ("rest, n", False)])
def test_allowzero_goes_down_with_the_same_result_for_empty_tensors_too(order, is_plain, batch):
    model = parse(f"""g (float[N,2,4] x) => (float[?,?] y) <int64[1] rest = {{8}}> {{
        n = Shape <end = 1> (x) s = Concat <axis = 0> ({order}) y = Reshape <allowzero = 1> (x, s) }}""")
    converted = model.to_opset(13)
    assert_same(model, converted, x=noise(batch, 2, 4))
    assert (not converted.select(op="Expand")) == is_plain


@settings(max_examples=40)
@given(st.lists(st.integers(0, 3), min_size=3, max_size=3), st.permutations(range(3)))
def test_allowzero_with_any_target_goes_down(shape, order):
    model = parse("g (float[a,b,c] x, int64[3] s) => (float[?,?,?] y) { y = Reshape <allowzero = 1> (x, s) }")
    assert_same(model, model.to_opset(13), x=noise(*shape), s=np.int64(shape)[list(order)])


FUNCTIONS = """
<domain: "local", opset_import: ["" : 17]> Mean <axes, keep: int = 1> (p) => (q) {
    [mean] q = ReduceMean <axes: ints = @axes, keepdims: int = @keep> (p) }
<domain: "local", opset_import: ["" : 17, "local" : 1]> Outer <along> (p) => (q) {
    q = local.Mean <axes: ints = @along> (p) }
<domain: "local", opset_import: ["" : 17]> Grow (p, axes) => (q) { q = Unsqueeze (p, axes) }"""


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize(
    "calls",
    [
        "a = local.Mean <axes = [0]> (x) b = local.Mean <axes = [0]> (x)",
        "a = local.Mean <axes = [0], keep = 0> (x) b = local.Mean <axes = [1]> (x)",
        "a = local.Outer <along = [0]> (x) b = local.Outer <along = [1]> (x)",
        "m = ReduceMax <axes = [0], keepdims = 0> (x) a = local.Grow (m, zero) b = local.Grow (m, one)",
    ],
)
def test_what_a_function_takes_from_its_calls_is_written_into_it(calls, opset):
    head = "g (float[3,3] x) => (float[?,?] y) <int64[1] zero = {0}, int64[1] one = {1}>"
    model = parse(f"{head} {{ {calls} y = Add (a, b) }} {FUNCTIONS}", 17)
    assert_same(model, model.to_opset(opset), x=noise(3, 3))


def resize(opset, shape, attributes, target):
    is_sizes = isinstance(target[0], int)
    weight = f"{'int64' if is_sizes else 'float'}[{len(target)}] t = {{{str(list(target))[1:-1]}}}"
    return parse(
        f"""g (float{list(shape)} x) => (float[?,?,?,?] y) <float[0] none = {{}}, {weight}> {{
        [up] y = Resize <{attributes}> (x, none, {"none, t" if is_sizes else "t"}) }}""".replace("'", ""),
        opset,
    )


LENGTHS = st.integers(1, 12)
MODES = st.sampled_from(["nearest", "linear", "cubic"])


@settings(max_examples=80)
@given(LENGTHS, LENGTHS, LENGTHS, LENGTHS, MODES, st.sampled_from(["not_larger", "not_smaller"]), st.data())
def test_a_policy_gives_the_same_values_or_is_refused(height, width, rows, columns, mode, policy, data):
    coordinates = data.draw(st.sampled_from(["half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"]))
    attributes = f'mode = "{mode}", axes = [2, 3], keep_aspect_ratio_policy = "{policy}"'
    attributes += f', coordinate_transformation_mode = "{coordinates}"'
    model = resize(19, (1, 2, height, width), attributes, (rows + 6, columns + 6))
    for transform in (lambda: model.to_opset(13), lambda: model.convert_resize(to="scales")):
        with contextlib.suppress(ol.TransformError):
            assert_same(model, transform(), x=noise(1, 2, height, width))


@pytest.mark.parametrize(
    ("shape", "attributes", "target"),
    [
        ((1, 1, 4, 6), 'axes = [2, 3], keep_aspect_ratio_policy = "not_larger"', (8, 50)),
        ((1, 1, 4, 7), 'axes = [2, 3], keep_aspect_ratio_policy = "not_smaller", mode = "linear"', (7, 3)),
        ((1, 1, "H", "W"), 'axes = [3], keep_aspect_ratio_policy = "not_larger"', (9,)),
        ((1, 1, "H", "W"), 'coordinate_transformation_mode = "half_pixel_symmetric"', (1.0, 1.0, 2.0, 3.0)),
        ((1, 1, 4, 6), 'coordinate_transformation_mode = "half_pixel_symmetric"', (1.0, 1.0, 1.5, 0.5)),
        ((1, 1, "H", "W"), 'coordinate_transformation_mode = "half_pixel_symmetric", mode = "linear"', (1, 1, 7, 5)),
    ],
)
def test_a_policy_or_coordinates_are_said_in_other_words(shape, attributes, target):
    model = resize(19, shape, attributes, target)
    assert_same(model, model.to_opset(13), x=noise(*(size if isinstance(size, int) else 5 for size in shape)))


SCALES = st.sampled_from([0.3, 0.5, 0.75, 1.0, 1.05, 1.2, 1.5, 2.0, 3.0, 4.0])


@settings(max_examples=120)
@given(st.integers(4, 20), st.integers(4, 20), SCALES, SCALES, st.sampled_from(["floor", "round_prefer_floor"]))
def test_tf_half_pixel_for_nn_becomes_half_pixel(height, width, a, b, rounding):
    attributes = f'coordinate_transformation_mode = "tf_half_pixel_for_nn", nearest_mode = "{rounding}"'
    model = resize(11, (1, 1, height, "W"), attributes, (1.0, 1.0, a, b))
    with contextlib.suppress(*([] if {a, b} <= {0.5, 1, 2, 3, 4} else [ol.TransformError])):
        assert_same(model, model.to_opset(13), x=noise(1, 1, height, width))


@settings(max_examples=60)
@given(st.integers(4, 9), SCALES, SCALES, st.booleans())
def test_resize_10_keeps_its_pixels_whatever_the_scales(length, a, b, is_constant):
    head = "float[1,1,H,W] x" + ("" if is_constant else ", float[4] s")
    weight = f"<float[4] s = {{1, 1, {a}, {b}}}>" if is_constant else ""
    model = parse(f"g ({head}) => (float[?,?,?,?] y) {weight} {{ y = Resize (x, s) }}", 10)
    scales = {} if is_constant else {"s": np.float32([1, 1, a, b])}
    assert_same(model, model.to_opset(13), x=noise(1, 1, length, length), **scales)
