import numpy as np
import onnx
import pytest

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, parse

X = np.array([[-1, 2, -3], [4, -5, 6]], np.float32)
MODEL = parse("""g (float[2,3] x) => (float[2,3] y) {
    [leak] a = LeakyRelu <alpha = 0.5> (x)
    [turn] b = Transpose <perm = [0, 1]> (a)
    [gain] k = Constant <value = float[1] {1}> ()
    [scale] c = Mul (b, k)
    [cast] y = Cast <to = 1> (c) }""")
HALF = np.where(X < 0, X / 2, X)


@pytest.mark.parametrize(
    ("node", "name", "value", "expected"),
    [
        ("leak", "alpha", 2, np.where(X < 0, X * 2, X)),
        ("leak", "alpha", np.float16(0.25), np.where(X < 0, X / 4, X)),
        ("leak", "alpha", None, np.where(X < 0, X * np.float32(0.01), X)),
        ("turn", "perm", (1, 0), HALF.T),
        ("turn", "perm", np.array([1, 0], np.int32), HALF.T),
        ("gain", "value", 3, HALF * 3),
        ("gain", "value", np.full((1, 1, 1), 3, np.float32), HALF[None] * 3),
        ("cast", "to", "float16", HALF.astype(np.float16)),
        ("cast", "to", np.int32, HALF.astype(np.int32)),
    ],
)
def test_a_value_is_converted_and_the_declarations_follow(node, name, value, expected):
    changed = MODEL.set_attribute(node, name, value)
    assert_valid(changed)
    np.testing.assert_array_equal(in_runtime(changed, {"x": X})[0], expected, strict=True)
    assert changed.changes[0].applied


def test_a_shape_that_is_outdated_without_a_contradiction_is_corrected():
    model = parse("g (float[N,4] x) => (float[N,4] y) { [turn] a = Transpose <perm = [0, 1]> (x) y = Relu (a) }")
    (output,) = model.set_attribute("turn", "perm", [1, 0]).to_proto().graph.output
    assert [dim.dim_param or dim.dim_value for dim in output.type.tensor_type.shape.dim] == [4, "N"]


def test_a_declaration_that_still_holds_stays():
    model = parse("g (float[N,4] x) => (float[batch,4] y) { [leak] y = LeakyRelu (x) }")
    assert model.set_attribute("leak", "alpha", 0.2).to_proto().graph.output == model.to_proto().graph.output


def test_the_same_value_changes_nothing_and_an_array_is_copied():
    assert [change.applied for change in MODEL.set_attribute("leak", "alpha", 0.5).changes] == [False]
    array = np.ones(1, np.float32) * 2
    changed = MODEL.set_attribute("gain", "value", array)
    array[0] = 9
    assert changed.tensor("k").value == [2]


@pytest.mark.parametrize(
    ("node", "name", "value", "error", "cause"),
    [
        ("leak", "alfa", 1, ol.InputError, "Did you mean 'alpha'"),
        ("scale", "axis", 1, ol.InputError, "takes none"),
        ("leak", "alpha", "big", ol.InputError, "takes a number"),
        ("leak", "alpha", 1e60, ol.InputError, "fits float32"),
        ("turn", "perm", [0.5, 1], ol.InputError, "whole numbers"),
        ("cast", "to", "float17", ol.InputError, "not a dtype"),
        ("cast", "to", None, ol.TransformError, "Cast 'cast'"),
        ("turn", "perm", [0, 5], ol.TransformError, "Transpose 'turn'"),
    ],
)
def test_a_wrong_attribute_is_refused(node, name, value, error, cause):
    with pytest.raises(error, match=cause):
        MODEL.set_attribute(node, name, value)


def test_an_empty_list_takes_the_schema_s_type():
    model = parse("g (float[2,3] x) => (float[2,1] y) { [mean] y = ReduceMean <axes = [1]> (x) }", opset=13)
    changed = model.set_attribute("mean", "axes", [])
    assert_valid(changed)
    assert in_runtime(changed, {"x": X})[0].tolist() == [[X.mean()]]


def test_calls_function_bodies_and_subgraphs_can_change():
    model = parse("""g (float[2,3] x, bool c) => (float[2,3] y) {
        [call] a = local.Leak <slope = 0.5> (x)
        [choose] y = If (c) <then_branch = t () => (float[2,3] p) { [inner] p = LeakyRelu <alpha = 1.0> (a) },
                             else_branch = e () => (float[?,?] q) { q = Neg (a) }> }
        <domain: "local", opset_import: ["" : 18]> Leak <slope> (u) => (v) {
            [turn] t = Transpose <perm = [0, 1]> (u) v = LeakyRelu <alpha: float = @slope> (t) }""")
    changed = model.set_attribute("call", "slope", 2).set_attribute("inner", "alpha", 3)
    changed = changed.set_attribute("turn", "perm", [1, 0])
    assert_valid(changed)
    np.testing.assert_array_equal(in_runtime(changed, {"x": X, "c": np.array(True)})[0], np.where(X < 0, X * 6, X).T)
    with pytest.raises(ol.InputError, match="is a subgraph"):
        model.set_attribute("choose", "then_branch", None)


def test_an_operator_without_a_schema_takes_any_attribute():
    model = parse("g (float[2] x) => (float[2] y) { [own] y = local.Plugin <gain = 0.5> (x) }")
    for name, value in {"gain": 2, "taps": (1, 2.5), "mode": "fast", "count": 3, "table": np.ones((2, 2))}.items():
        model = model.set_attribute("own", name, value)
    kinds = [onnx.AttributeProto.AttributeType.Name(a.type) for a in model.to_proto().graph.node[0].attribute]
    assert kinds == ["FLOAT", "FLOATS", "STRING", "INT", "TENSOR"]
    assert model.outputs[0].shape == (2,)


def test_an_attribute_that_makes_the_model_invalid_can_be_removed():
    broken = parse("g (float[2] x) => (float[2] y) { [relu] y = Relu <axis = 1> (x) }")
    assert broken.check()
    assert_valid(broken.set_attribute("relu", "axis", None))
