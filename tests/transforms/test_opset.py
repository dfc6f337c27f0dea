import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import assert_valid, cases, header, in_runtime, names, parse, sample

RUNNABLE = range(7, 27)


def assert_same(model, converted, inputs=None):
    assert_valid(converted)
    inputs = inputs or sample(model)
    for expected, found in zip(in_runtime(model, inputs), in_runtime(converted, inputs), strict=True):
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, atol=1e-5)


def opset_of(model):
    return next(entry.version for entry in model.to_proto().opset_import if not entry.domain)


def resize(opset, shape, scales, mode, source="weight", attributes=""):
    """Upsample or Resize as `opset` writes it, with its scales from a weight, a Constant, a product or an input."""
    values, size = "{1, 1, " + ", ".join(map(str, scales)) + "}", ",".join(map(str, shape))
    weights = f"float[4] w = {values}, float one = {{1}}, float[0] roi = {{}}"
    made = {
        "weight": "",
        "constant": f"s = Constant <value = float[4] {values}> ()",
        "product": "s = Mul (w, one)",
        "input": "",
    }
    s = "w" if source == "weight" else "s"
    if opset < 9:
        call = f'Upsample <mode = "{mode}", scales = [1.0, 1.0, {float(scales[0])}, {float(scales[1])}]> (x)'
    else:
        operands = f"x, {s}" if opset < 11 else f"x, roi, {s}" if opset < 13 else f"x, , {s}"
        call = f'{"Upsample" if opset < 10 else "Resize"} <mode = "{mode}"{attributes}> ({operands})'
    inputs = f"float[{size}] x" + ", float[4] s" * (source == "input")
    return parse(f"g ({inputs}) => (float[?,?,?,?] y) <{weights}> {{ {made[source]} [resize] y = {call} }}", opset)


@pytest.mark.parametrize("case", cases("resize"), ids=lambda case: case.stem)
def test_a_known_resize_trap_converts_or_is_refused(case):
    model, expected = ol.load(case), header(case)
    if expected.get("expect") == "refusal":
        with pytest.raises(ol.TransformError, match=r"Resize 'resize' uses antialias=1.* Convert to opset 18 or later"):
            model.to_opset(int(expected["target_opset"]))
    else:
        assert_same(model, model.to_opset(int(expected["target_opset"])))


@pytest.mark.parametrize("source", ["weight", "constant", "product"])
@pytest.mark.parametrize(("scale", "mode", "oldest"), [(2, "nearest", 7), (0.5, "linear", 10)])
def test_resize_10_goes_to_every_opset_and_back(scale, mode, oldest, source):
    model = resize(10, (1, 16, 32, 32), (scale, scale), mode, source)
    for opset in RUNNABLE[oldest - 7 :]:
        converted = model.to_opset(opset)
        assert opset_of(converted) == opset
        assert_same(model, converted)
        assert_same(model, converted.to_opset(10))


@pytest.mark.parametrize("scales", [(0.6, 0.6), (1.7, 2), (0.7, 1.5)])
def test_scales_that_come_at_run_time_round_as_they_did(scales):
    model = resize(10, (1, 2, 7, 9), scales, "nearest", "input")
    assert_same(model, model.to_opset(18), sample(model) | {"s": np.float32([1, 1, *scales])})


def test_the_default_nearest_of_a_whole_scale_goes_down_for_any_size():
    model = resize(18, (1, 2, "H", "W"), (2, 3), "nearest")
    assert_same(model, model.to_opset(7), {"x": np.arange(70, dtype=np.float32).reshape(1, 2, 5, 7)})


@pytest.mark.parametrize(("mode", "cause"), [("cubic", "mode='cubic'"), ("linear", "'half_pixel'")])
def test_what_resize_10_lacks_is_named(mode, cause):
    with pytest.raises(ol.TransformError, match=f"Resize 'resize' uses .*{cause}"):
        resize(13, (1, 16, 32, 32), (0.5, 0.5), mode).to_opset(10)


@settings(max_examples=250)
@given(st.data())
def test_any_resize_keeps_its_values_in_any_opset_or_is_refused(data):
    def pick(*choices):
        return data.draw(st.sampled_from(choices))

    source, target = pick(7, 9, 10, 11, 13, 18, 19), pick(7, 8, 9, 10, 11, 12, 13, 18, 19, 26)
    factors = (1, 1.1, 1.5, 2, 3) + (0.4, 0.5, 0.75) * (source >= 10)
    convention = pick("asymmetric", "asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners")
    rounding = pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
    attributes = f', coordinate_transformation_mode = "{convention}", nearest_mode = "{rounding}"' * (source >= 11)
    shape, scales = (1, 2, pick(3, 5, 8, 11), pick(4, 7, 32)), (pick(*factors), pick(*factors))
    model = resize(
        source,
        shape,
        scales,
        pick("nearest", "linear"),
        pick("weight", "constant", "product") if source > 8 else "weight",
        attributes,
    )
    try:
        converted = model.to_opset(target)
    except ol.TransformError as error:
        assert "'resize'" in str(error)
        assert target < source or "less than a pixel" in str(error)
    else:
        assert_same(model, converted)


@pytest.mark.parametrize(
    ("source", "target", "body"),
    [
        (11, 13, "y = Softmax <axis = 1> (x)"),
        (13, 11, "y = LogSoftmax <axis = 1> (x)"),
        (17, 11, "y = LayerNormalization (x, w, w)"),
        (20, 9, "y = Gelu (x)"),
        (23, 13, "y = RMSNormalization (x, w)"),
        (10, 18, "y = Clip <max = 0.5> (x)"),
        (18, 7, "m = ReduceMean (x, last) y = Sub (x, m)"),
        (18, 13, "a, b = Split <axis = 1, num_outputs = 2> (x) y = Concat <axis = -2> (b, a)"),
        (15, 13, "s = Shape <start = 1> (x) y = Expand (x, s)"),
    ],
)
def test_an_operator_whose_meaning_or_form_changed_keeps_its_values_and_its_name(source, target, body):
    weights = "float[4] w = {1, 2, 3, 4}, int64[1] last = {-1}"
    model = parse(f"g (float[2,3,4] x) => (float[2,3,4] y) <{weights}> {{ {body} }}", source)
    converted = model.to_opset(target)
    assert_same(model, converted)
    assert set(names(model.nodes)) <= set(names(converted.nodes))
    assert {change.node for change in converted.changes} == set(names(model.nodes))


def test_old_broadcasting_comes_up_from_opset_6():
    model = parse(
        "g (float[2,3,4] x) => (float[2,3,4] y) <float[3] b = {1, 2, 3}> { y = Add <broadcast = 1, axis = 1> (x, b) }",
        6,
    )
    converted, inputs = model.to_opset(13), sample(model)
    assert_valid(converted)
    np.testing.assert_array_equal(in_runtime(converted, inputs)[0], inputs["x"] + np.float32([[1], [2], [3]]))


def test_subgraphs_and_functions_are_converted_too():
    model = parse(
        """g (float[2,3,4] x, bool c) => (float[2,3,4] y) {
        y = If (c) <then_branch = a () => (float[2,3,4] p) { p = local.F (x) },
                    else_branch = b () => (float[2,3,4] q) { q = Clip <min = 0.5> (x) }> }
        <domain: "local", opset_import: ["" : 10]> F (u) => (v) { v = Softmax (u) }""",
        10,
    )
    for condition in (True, False):
        assert_same(model, model.to_opset(18), sample(model) | {"c": np.array(condition)})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("y = Trilu (x)", "an operator that opset 13 lacks"),
        ("y = ReduceSum (x, k)", "at run time"),
        ("y = Relu (x)", "takes float16"),
    ],
)
def test_what_an_older_opset_cannot_say_is_refused_at_its_node(body, cause):
    with pytest.raises(ol.TransformError, match=f"'culprit'.*{cause}"):
        parse(f"g (int32[1,1] x, int64[1] k) => (int32[1,1] y) {{ [culprit] {body} }}").to_opset(11)


@pytest.mark.parametrize("opset", [6, 99, "13", 13.0])
def test_an_opset_out_of_range_is_refused(opset, unet):
    with pytest.raises(ol.InputError, match="from 7 to"):
        unet.model.to_opset(opset)


def test_a_layer_norm_stays_accurate_far_from_zero_and_loads_after_a_round_trip():
    graph = "g (float[2,4] x) => (float[2,4] y) <float[4] w = {1, 2, 3, 4}> { y = LayerNormalization (x, w, w) }"
    model, inputs = parse(graph, 17), {"x": np.float32([[4096, 4097, 4099, 4100], [1, 2, 3, 5]])}
    assert_same(model, model.to_opset(13), inputs)
    for half in (model.cast("float16").to_opset(13), model.to_opset(13).cast("float16")):
        assert in_runtime(half.to_opset(18), inputs)[0][1] == pytest.approx(in_runtime(model, inputs)[0][1], abs=1e-2)


def test_an_operator_of_opset_4_comes_up():
    model = parse("g (float[2,3] x) => (float[3,2] y) { r = Reshape <shape = [3, 2]> (x) y = Relu (r) }", 4)
    np.testing.assert_array_equal(in_runtime(model.to_opset(18), sample(model))[0], sample(model)["x"].reshape(3, 2))


@pytest.mark.parametrize(
    ("source", "body"),
    [
        (29, 'y = ScatterElements <reduction = "mean"> (x, k, x)'),
        (29, 'y = ScatterND <reduction = "mean"> (x, k, x)'),
        (18, 'y = ScatterElements <reduction = "max"> (x, k, x)'),
        (18, 'y = ScatterND <reduction = "min"> (x, k, x)'),
        (19, 'y = Pad <mode = "wrap"> (x, pads)'),
        (19, 'y = Resize <coordinate_transformation_mode = "half_pixel_symmetric"> (x, , scales)'),
    ],
)
def test_a_choice_that_the_older_opset_lacks_is_refused(source, body):
    weights = "int64[1,1] k = {0}, int64[4] pads = {0, 0, 0, 0}, float[2] scales = {1, 1.5}"
    with pytest.raises(ol.TransformError, match=f"which opset {source - 1} lacks"):
        parse(f"g (float[1,1] x) => (float[1,1] y) <{weights}> {{ {body} }}", source).to_opset(source - 1)


@pytest.mark.parametrize(("source", "target", "mode"), [(10, 13, "cubic"), (10, 9, "cubic"), (7, 13, "bilinear")])
def test_an_old_resize_with_a_mode_that_its_opset_lacks_is_refused(source, target, mode):
    with pytest.raises(ol.TransformError, match=f"'resize' uses mode='{mode}'"):
        resize(source, (1, 1, 4, 4), (2, 2), mode).to_opset(np.int64(target))


@pytest.mark.parametrize("body", ["y = Softmax <axis = 5> (x)", "y, z = Split <axis = 3, num_outputs = 2> (x)"])
def test_an_invalid_node_in_the_way_is_named(body):
    with pytest.raises(ol.TransformError, match="'culprit'"):
        parse(f"g (float[2,2] x) => (float[2,2] y) {{ [culprit] {body} }}").to_opset(10)
