import ml_dtypes
import numpy as np
import pytest
from hypothesis import given

import onnxlab as ol
from tests.support.models import in_reference, in_runtime, parse, sample
from tests.support.strategies import graphs

SQUARE = "[square] s = Mul (x, x) y = Div (s, x)"
X = {"x": np.float32([300, 3])}
DIRECT = parse(f"g (float[2] x) => (float[2] y) {{ {SQUARE} }}")
IN_FUNCTION = parse(f"""g (float[2] a) => (float[2] y) {{ y = local.F (a) }}
    <domain: "local", opset_import: ["" : 18]> F (x) => (y) {{ {SQUARE} }}""")
IN_BRANCH = parse(f"""g (float[2] x) => (float[2] z) <bool yes = {{1}}> {{
    z = If (yes) <then_branch = a () => (float[2] y) {{ {SQUARE} }},
                  else_branch = b () => (float[2] n) {{ n = Neg (x) }}> }}""")


@pytest.mark.parametrize("model", [DIRECT, IN_FUNCTION, IN_BRANCH], ids=["direct", "function", "branch"])
def test_a_faithful_run_shows_the_overflow_that_the_cpu_hides(model):
    half = model.cast("float16")
    (found,) = half.run(X["x"]).values()
    assert found.tolist() == in_reference(half, {half.inputs[0].name: X["x"]})[0].tolist() == [np.inf, 3]


def test_without_faithful_it_is_plain_onnx_runtime():
    half = DIRECT.cast("float16")
    assert half.run(X, faithful=False)["y"].tolist() == in_runtime(half, X)[0].tolist()


@given(graphs())
def test_a_faithful_run_agrees_with_true_float16(model):
    half = model.cast("float16")
    for found, expected in zip(half.run(sample(model)).values(), in_reference(half, sample(model)), strict=True):
        np.testing.assert_allclose(found, expected, rtol=4e-3, atol=1e-3)


def test_bfloat16_is_rounded_at_every_node_and_comes_out_as_itself():
    x = np.float32([1.2345, 777.7])
    narrow = x.astype(ml_dtypes.bfloat16)
    found = DIRECT.cast("bfloat16", keep_io=False).run(x)["y"]
    assert found.dtype == ml_dtypes.bfloat16
    np.testing.assert_array_equal(found, narrow * narrow / narrow)


def test_an_inner_tensor_can_be_asked_for():
    found = DIRECT.cast("float16").run(X, outputs=["s"])
    assert (list(found), found["s"].dtype, found["s"].tolist()) == (["s"], np.float16, [np.inf, 9])


def test_inputs_come_as_a_mapping_a_list_an_array_or_a_file(tmp_path):
    np.savez(tmp_path / "in.npz", x=[2.0, 3.0])
    for inputs in ({"x": [2, 3]}, np.float64([2, 3]), tmp_path / "in.npz", str(tmp_path / "in.npz")):
        assert DIRECT.run(inputs)["y"].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("inputs", "problem"),
    [
        ({}, "'x' is missing"),
        ({"xx": [1, 2]}, "Did you mean 'x'"),
        ([1, 2, 3], r"shape is \[3\]"),
        ([1e60, 1], "cannot hold"),
    ],
)
def test_bad_inputs_are_told_what_the_model_takes(inputs, problem):
    with pytest.raises(ol.InputError, match=rf"{problem}.*takes 'x' float32\[2\]"):
        DIRECT.run(inputs)


def test_a_pickle_is_never_read(tmp_path):
    np.savez(tmp_path / "in.npz", x=np.array([1, None]))
    with pytest.raises(ol.InputError, match="plain arrays"):
        DIRECT.run(tmp_path / "in.npz")


def test_generated_inputs_are_seeded_and_declared(block):
    first, second = block.model.run(), block.model.run()
    np.testing.assert_array_equal(first["hidden"], second["hidden"])
    assert "generated inputs" in repr(first)


def test_a_failure_names_its_node():
    model = parse("g (float[N] x) => (float[2,2] y) <int64[2] s = {2, 2}> { [fold] y = Reshape (x, s) }")
    with pytest.raises(ol.RunError, match="fold"):
        model.run(np.ones(5))
