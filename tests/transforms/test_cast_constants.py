"""No finite constant becomes inf, and no non-zero one 0, however it reaches its reader."""

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxlab as ol
from onnxlab.transforms.cast.constants import to_float16
from tests.support.models import assert_valid, in_reference, in_runtime, names, parse, text

FEED = {"x": np.float32([1, 1]), "on": np.array([True, True])}
WAYS = {
    "Cast": "Cast <to = 1> ({})",
    "CastLike": "CastLike ({}, x)",
    "Identity": "Identity ({})",
    "Where": "Where (on, {}, x)",
    "Expand": "Expand ({}, two)",
    "Neg": "Neg ({})",
    "If": "If (yes) <then_branch = a () => (p) {{ p = Identity ({}) }}, else_branch = b () => (q) {{ q = Abs (x) }}>",
    "call": "local.same ({})",
}
SAME = '<domain: "local", opset_import: ["": 18]> same (v) => (w) { w = Identity (v) }'


def passing(number, ways):
    """`y` is `number`, up to its sign, after it has come through `ways`."""
    steps = " ".join(f"[step{i}] c{i + 1} = {WAYS[way].format(f'c{i}')}" for i, way in enumerate(ways))
    return parse(f"""g (float[2] x, bool[2] on) => (float[2] y)
        <float[2] c0 = {{{number}, {number}}}, int64[1] two = {{2}}, bool yes = {{1}}> {{
            {steps} [reader] y = Div (c{len(ways)}, x) }} {SAME}""")


def assert_keeps_its_meaning(model, cast, feed=FEED):
    assert_valid(cast)
    expected = in_runtime(model, feed)[0]
    for found in (in_reference(cast, feed)[0], cast.run(feed)["y"]):
        assert np.isfinite(found).all()
        np.testing.assert_array_equal(np.sign(found), np.sign(expected))


@pytest.mark.parametrize("number", [-3.4028234e38, 1e5, 1e-12])
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("keep", [None, "step0"])
def test_a_constant_is_clamped_on_any_way_to_its_reader(way, number, keep):
    model = passing(number, [way])
    half = model.cast("float16", keep=keep)
    assert_keeps_its_meaning(model, half)
    assert "reader" in half.select(dtype="float16")
    assert any((change.kind, change.figures.get("tensor")) == ("clamped", "c0") for change in half.changes)


@given(
    st.sampled_from([-3.4028234e38, 7e4, -1e-12, 1e-30]), st.lists(st.sampled_from(list(WAYS)), max_size=4), st.data()
)
def test_no_series_of_partial_casts_loses_a_constant(number, ways, data):
    cast = model = passing(number, ways)
    for dtype in data.draw(st.lists(st.sampled_from(["float16", "float32", "float64"]), min_size=1, max_size=3)):
        steps = [name for name in names(cast.nodes) if name in {"reader", *(f"step{i}" for i in range(4))}]
        cast = cast.cast(dtype, data.draw(st.lists(st.sampled_from(steps))))
    assert_keeps_its_meaning(model, cast)


@pytest.mark.parametrize("number", [-1e9, 1e-12])
def test_a_clamp_is_there_once_and_goes_with_its_cast(number):
    model = passing(number, ["Where"])
    half = model.cast("float16", keep="step0")
    assert names(half.cast("float16", keep="step0").nodes) == names(half.nodes)
    assert names(half.cast("float32").nodes) == names(model.nodes)
    np.testing.assert_array_equal(in_runtime(half.cast("float32"), FEED), in_runtime(model, FEED))


@pytest.mark.parametrize(
    ("opset", "source"),
    [
        (18, "k = Constant <value = int64 {100000}> () c = Cast <to = 1> (k)"),
        (18, "k = Constant <value = double {1e-12}> () c = Cast <to = 1> (k)"),
        (18, "s = Shape (x) [kept] c = ConstantOfShape <value = float[1] {-1e9}> (s)"),
        (18, "k = Constant <value = float[2] {1e-12, 1e-10}> () c = Identity (k)"),
        (18, "k = Constant <value_float = -1e9> () [kept] c = Mul (x, k)"),
        (18, "k = Constant <value_float = 1e9> () m = Neg (x) [kept] c = Mul (m, k)"),
        (18, "k = Constant <value_float = 1e-12> () z = Sub (x, x) [kept] c = Max (z, k)"),
        (18, "c = local.given <number = 1e-12> (x)"),
        (7, "z = Sub (x, x) c = Clip <min = 1e-12> (z)"),
        (7, "z = Sub (x, x) [kept] c = Clip <min = 1e-12> (z)"),
        (7, "k = Constant <value = float {-1e9}> () [kept] c = Add (x, k)"),
    ],
)
def test_a_constant_is_clamped_wherever_it_comes_from(opset, source):
    given_by_call = """<domain: "local", opset_import: ["": 18]>
        given <number> (v) => (w) { k = Constant <value_float: float = @number> () w = CastLike (k, v) }"""
    graph = f"g (float[2] x, bool[2] on) => (float[2] y) {{ {source} [reader] y = Div (c, x) }}"
    model = parse(graph + given_by_call * ("local" in source), opset)
    half = model.cast("float16", keep=model.select(name="kept"))
    assert_keeps_its_meaning(model, half)
    assert "reader" in half.select(dtype="float16")


def test_a_clamp_hides_no_overflow_of_the_data():
    model = parse("""g (float[2] x, bool[2] on) => (float[2] y) <float low = {-1e9}, float most = {3.4e38}> {
        [mask] m = Where (on, low, x) [clip] c = Clip (m, , most) y = Neg (c) }""")
    feed = {"x": np.float32([1, 1e6]), "on": np.array([True, False])}
    assert in_reference(model.cast("float16", keep=["mask", "clip"]), feed)[0].tolist() == [65504, -np.inf]


@pytest.mark.parametrize("test", ["Equal (mask, lowest)", "Less (mask, far)"])
@pytest.mark.parametrize("keep", [None, "test", "mask"])
def test_a_comparison_with_a_constant_that_does_not_fit_gives_the_same_answer(test, keep):
    model = parse(f"""g (float[2] x, bool[2] on) => (float[2] y)
        <float lowest = {{-3.4028234e38}}, float far = {{-1e30}}> {{
            [mask] mask = Where (on, lowest, x)  [test] off = {test}  shown = Not (off)  flag = Cast <to = 1> (shown)
            y = Mul (mask, flag) }}""")
    feed = {"x": np.float32([1, 2]), "on": np.array([True, False])}
    assert in_reference(model.cast("float16", keep=keep), feed)[0].tolist() == [0, 2]


@pytest.mark.parametrize(
    "layer",
    [
        "b = DequantizeLinear <axis = 0> (wide, small)",
        "b = DequantizeLinear <axis = 0> (narrow, small)",
        "s = Mul (root, root) b = DequantizeLinear (narrow, s)",
        "b = local.expand (narrow, small)",
        "t = MatMulInteger (row, square) f = Cast <to = 1> (t) s = Mul (root, root) b = Mul (f, s)",
        "b = Div (small, mixed)",
    ],
)
def test_a_scale_that_does_not_fit_stays_float32(layer):
    model = parse(
        f"""g (float[2] x) => (float[2] y) <int32[2] wide = {{25000000, 5000000}}, int8[2] narrow = {{100, 120}},
            uint8[2] row = {{255, 255}}, uint8[2,2] square = {{255, 255, 255, 255}}, float[2] small = {{2e-8, 1e-7}},
            float root = {{1e-4}}, float[2] mixed = {{1e-9, 1e-4}}> {{ {layer} [last] y = Identity (b) }}
        <domain: "local", opset_import: ["": 19]> expand (q, s) => (w) {{ w = DequantizeLinear <axis = 0> (q, s) }}""",
        19,
    )
    half, feed = model.cast("float16"), {"x": FEED["x"]}
    assert "last" in half.select(dtype="float16")
    np.testing.assert_allclose(half.run(feed)["y"], in_runtime(model, feed)[0], rtol=1e-3, atol=3e-8)


def test_a_scale_that_fits_is_cast():
    model = parse(
        "g () => (float[2] y) <int8[2] q = {1, 2}, float s = {0.01}> { [expand] y = DequantizeLinear (q, s) }", 19
    )
    assert "expand" in model.cast("float16").select(dtype="float16")


@pytest.mark.parametrize("keep_io", [True, False])
def test_a_denotation_survives(keep_io):
    proto = onnx.parser.parse_model(text("g (float[2] x) => (float[2] y) { y = Relu (x) }"))
    proto.graph.input[0].type.denotation = proto.graph.output[0].type.denotation = "IMAGE"
    half = ol.load(proto).cast("float16", keep_io=keep_io)
    for graph in (half.to_proto().graph, half.cast("float32", keep_io=keep_io).to_proto().graph):
        assert [info.type.denotation for info in (*graph.input, *graph.output)] == ["IMAGE", "IMAGE"]


def test_an_epsilon_among_ordinary_values_stays_above_zero():
    model = parse("g (float[3] x) => (float[3] y) <float[3] e = {1e-12, 1, 1e9}> { s = Add (x, e) y = Div (x, s) }")
    half = model.cast("float16")
    assert half.run(np.zeros(3))["y"].tolist() == [0, 0, 0]
    assert sorted(c.figures["old"] for c in half.changes if c.kind == "clamped") == pytest.approx(
        [1e-12, 1e9], abs=0, rel=1e-6
    )


def test_the_fast_conversion_gives_the_bits_that_numpy_gives():
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    random = np.random.default_rng(0).integers(0, 0x47800000, 200_000, np.uint32).view(np.float32)
    finite = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), random])
    special = np.float32([np.inf, np.nan, 65536, 1e38])
    for values in (finite, -finite, np.append(finite, special), np.stack([finite, -finite]).T):
        with np.errstate(over="ignore"):
            assert np.array_equal(to_float16(values).view(np.uint16), values.astype(np.float16).view(np.uint16))
