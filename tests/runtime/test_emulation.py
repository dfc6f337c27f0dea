import ml_dtypes
import numpy as np
import onnx_ir as ir
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import in_reference, in_runtime, loads, parse, sample
from tests.support.strategies import graphs

SQUARE = "[square] s = Mul (x, x) y = Div (s, x)"
X = {"x": np.float32([300, 3])}
DIRECT = parse(f"g (float[2] x) => (float[2] y) {{ {SQUARE} }}")
DTYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}

# Each holds STEPS, which compute `y` from `x` in the type T.
_FUNCTION = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
_BRANCHES = "<then_branch = t () => (T[N] y) { STEPS }, else_branch = e () => (T[N] n) { n = Identity (x) }>"
_TURN = "b (int64 i, bool go, T[N] x) => (bool on, T[N] y) { on = Identity (go) STEPS }"
PLACES = {
    "graph": "g (T[N] x) => (T[N] y) { STEPS }",
    "function": f"g (T[N] a) => (T[N] z) {{ z = local.F (a) }} {_FUNCTION} F (x) => (y) {{ STEPS }}",
    "if": f"g (T[N] x) => (T[N] z) <bool yes = {{1}}> {{ z = If (yes) {_BRANCHES} }}",
    "loop": f"g (T[N] a) => (T[N] z) <int64 n = {{2}}, bool yes = {{1}}> {{ z = Loop (n, yes, a) <body = {_TURN}> }}",
    "scan": """g (T[N] a) => (T[N] z) <int64[2] rows = {1, -1}, int64[1] flat = {-1}> { r = Reshape (a, rows)
        m = Scan (r) <num_scan_inputs = 1, body = b (T[N] x) => (T[N] y) { STEPS }> z = Reshape (m, flat) }""",
    "sequence": """g (T[N] a) => (T[N] z) { q = SequenceConstruct (a)
        m = SequenceMap (q) <body = b (T[N] x) => (T[N] y) { STEPS }> z = ConcatFromSequence <axis = 0> (m) }""",
    "if in a function in a function": f"""g (T[N] a) => (T[N] z) {{ z = local.G (a) }}
        {_FUNCTION} F (x) => (z) {{ yes = Constant <value = bool {{1}}> () z = If (yes) {_BRANCHES} }}
        {_FUNCTION} G (p) => (q) {{ q = local.F (p) }}""",
}


def placed(place, steps, dtype):
    return parse(PLACES[place].replace("T[", f"{dtype}[").replace("STEPS", steps), 21)


@st.composite
def arithmetic(draw):
    """Operators whose 16-bit result is fixed to the bit, on values that overflow, underflow and cancel."""
    tensors, lines = ["x"], []
    for index in range(draw(st.integers(2, 7))):
        call = draw(st.sampled_from(["Mul ({}, {})", "Add ({}, {})", "Div ({}, {})", "Sub ({}, {})", "Neg ({})"]))
        lines.append(f"t{index} = " + call.format(tensors[-1], draw(st.sampled_from(tensors))))
        tensors.append(f"t{index}")
    return " ".join([*lines, f"y = Identity ({tensors[-1]})"])


def spread(dtype):
    rng = np.random.default_rng(0)
    return (rng.choice([-1, 1], 64) * 2 ** rng.uniform(-14, 14, 64)).astype(DTYPES[dtype])


def only(model, x, **options):
    (found,) = model.run(x, **options).values()
    return found


@pytest.mark.parametrize("place", PLACES)
def test_a_faithful_run_shows_the_overflow_that_the_cpu_hides(place):
    assert only(placed(place, SQUARE, "float16"), [300, 3])[1] == 3
    assert not np.isfinite(only(placed(place, SQUARE, "float16"), [300, 3])[0])


@settings(max_examples=100)
@given(st.sampled_from(list(PLACES)), arithmetic(), st.sampled_from(list(DTYPES)))
def test_it_equals_true_16_bit_arithmetic_wherever_the_nodes_are(place, steps, dtype):
    model, x = placed(place, steps, dtype), spread(dtype)
    found, (expected,) = only(model, x), in_reference(model, {model.inputs[0].name: x})
    assert found.dtype == x.dtype
    np.testing.assert_array_equal(found.astype(np.float32), expected.astype(np.float32))


@pytest.mark.gpu
@pytest.mark.parametrize("place", ["function", "if", "loop", "if in a function in a function"])
def test_it_equals_a_gpu_provider_s(webgpu, place):
    model = placed(place, "s = Mul (x, x) t = Add (s, x) y = Sub (t, s)", "float16")
    x = np.float16([300, 3.3, 77.7, -41.1])
    np.testing.assert_array_equal(only(model, x), only(model, x, device=webgpu))
    assert only(model, x)[2] != x[2]


@given(graphs())
def test_a_faithful_run_of_a_cast_agrees_with_true_float16(model):
    half = model.cast("float16")
    for found, expected in zip(half.run(sample(model)).values(), in_reference(half, sample(model)), strict=True):
        np.testing.assert_allclose(found, expected, rtol=4e-3, atol=1e-3)


def test_without_faithful_it_is_plain_onnx_runtime():
    half = DIRECT.cast("float16")
    assert half.run(X, faithful=False)["y"].tolist() == in_runtime(half, X)[0].tolist()


def test_sums_accumulate_in_float32_and_are_rounded_once():
    model = parse("g (float16[N] x) => (float16[1] y) { y = ReduceSum (x) }")
    assert only(model, np.ones(4099)) == np.float16(4099) == 4100


def test_a_function_is_rounded_even_if_only_its_second_call_has_16_bits():
    model = parse(
        f"""g (float[2] a) => (float[2] full, float[2] half) {{
        full = local.F <t = 1> (a) half = local.F <t = 10> (a) }}
        {_FUNCTION} F <t> (p) => (q) {{ x = Cast <to: int = @t> (p) {SQUARE} q = Cast <to = 1> (y) }}""",
        21,
    )
    assert [value.tolist() for value in model.run(X["x"]).values()] == [[300, 3], [np.inf, 3]]


def test_an_inner_tensor_can_be_asked_for():
    found = DIRECT.cast("float16").run(X, outputs=["s"])
    assert (list(found), found["s"].dtype, found["s"].tolist()) == (["s"], np.float16, [np.inf, 9])


@pytest.mark.parametrize("keep_io", [True, False])
@pytest.mark.parametrize("place", ["graph", "if", "loop"])
def test_onnx_runtime_s_own_converter_s_models(place, keep_io):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    steps = "s = Mul (x, x) t = Add (s, x) y = Sub (t, s)"
    converted = convert_float_to_float16(placed(place, steps, "float").to_proto(), keep_io_types=keep_io)
    found = ol.load(converted).run(x := np.array([300, 3.3, 77.7], np.float32 if keep_io else np.float16))
    ordered = ir.from_proto(converted)
    ordered.graph.sort()  # It puts its Casts last, which the evaluator does not take.
    (expected,) = in_reference(ol.load(ir.to_proto(ordered)), {converted.graph.input[0].name: x})
    np.testing.assert_array_equal(*found.values(), expected)
    assert np.isnan(expected[0])
    assert len(found.notes) == 1


@pytest.mark.parametrize(
    ("declared", "steps", "flaw"),
    [
        ("<float16[2] c>", "[bad] c = Cast <to = 1> (x) s = Mul (c, c)", "Cast 'bad' gives float32, which is declared"),
        ("<float[2] s>", "[bad] s = Mul (x, x)", "Mul 'bad' gives float16, which is declared as float32"),
        ("", "c = Cast <to = 1> (x) [bad] s = Mul (x, c)", "Mul 'bad' mixes float16 and float32"),
    ],
)
def test_the_wrong_types_that_converters_leave_run_as_meant_and_are_reported(declared, steps, flaw):
    model = parse(f"g (float16[2] x) => (float16[2] y) {declared} {{ {steps} y = Div (s, x) }}")
    assert not loads(model)
    found = model.run(X)
    assert found["y"].tolist() == [np.inf, 3]
    assert f"no device would load it: {flaw}" in found.notes[1]


def test_dimension_names_that_are_wrong_do_not_break_the_run():
    model = parse("""g (float[1,1,H,W] x) => (float[1,1,H,W] y) <float[1,1,1,1] w = {0.7}, float[4] s = {1, 1, 2, 2}> {
        c = Conv (x, w) r = Resize (c, , s) k = Conv (r, w) y = Add (k, k) }""")
    inputs = {"x": np.ones((1, 1, 4, 4), np.float32)}
    np.testing.assert_allclose(model.cast("float16").run(inputs)["y"], np.full((1, 1, 8, 8), 0.98), rtol=2e-3)
