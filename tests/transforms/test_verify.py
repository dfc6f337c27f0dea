"""No transform turns a model that runs into one that does not, unless that was asked for."""

import numpy as np
import onnx
import pytest

import onnxlab as ol
from onnxlab.runtime.loading import newest_opset
from onnxlab.transforms import verify
from tests.support.models import in_runtime, loads, parse, session, text

AUDIO = "g (float[1,2,8] x) => (float[1,2,16] y) <float[3] s = {1, 1, 2}> { [up] y = Resize (x, , s) }"
LOOKUP = """g (float[4] x) => (float[4] y) <float[2] table = {1, 2}, float big = {100}, float one = {1}> {
    a = Mul (x, big) [clip] b = Min (a, one) i = Cast <to = 7> (b) [pick] y = Gather (table, i) }"""
CROP = """g (float[N] x) => (float[2] y) <int64[1] s = {0}, int64[1] e = {2}, float[2] w = {1, 2}> {
    [crop] a = Slice (x, s, e) [add] y = Add (a, w) }"""


def unclip(graph):
    graph.nodes[1].op = "Max"


@pytest.mark.parametrize(
    ("graph", "transform", "node"),
    [
        (AUDIO, lambda model: model.set_resize_mode(mode="cubic"), "up"),
        (AUDIO, lambda model: model.set_attribute("up", "mode", "cubic"), "up"),
        (AUDIO, lambda model: model.set_attribute("up", "mode", "lineer"), "up"),
        (LOOKUP, lambda model: model.bypass("clip"), "pick"),
        (CROP, lambda model: model.bypass("crop"), "add"),
        ("g (double[2] x) => (double[2] y) { [n] y = Clip (x) }", lambda model: model.to_opset(10), "n"),
    ],
)
def test_a_result_that_does_not_run_is_refused(graph, transform, node):
    model = parse(graph)
    model.run()
    with pytest.raises(ol.TransformError, match=f"'{node}'"):
        transform(model)


def test_an_edit_that_does_not_run_says_so():
    *_, last = parse(LOOKUP).edit(unclip).changes
    assert (last.node, last.kind) == ("pick", "does_not_run")
    assert "out of data bounds" in last.message


def test_a_model_that_did_not_run_can_still_be_changed():
    model = parse(AUDIO.replace("Resize", 'Resize <mode = "cubic">'))
    model = model.set_resize_mode(coordinates="asymmetric").set_resize_mode(mode="linear")
    assert model.run()["y"].shape == (1, 2, 16)


def test_an_opset_past_the_runtimes_says_so():
    model = parse(AUDIO)
    assert loads(model.to_opset(newest_opset()))
    if newest_opset() >= 29:
        pytest.skip("This ONNX Runtime has every opset.")
    assert not loads(newer := model.to_opset(newest_opset() + 1))
    assert newer.changes[-1].kind == "does_not_load"
    assert newer.check() == []


@pytest.mark.parametrize("limit", ["MOST_WEIGHT_BYTES", "MOST_TENSOR_VALUES"])
def test_a_result_that_is_too_large_to_try_says_so(limit, monkeypatch):
    monkeypatch.setattr(verify, limit, 1)
    assert parse(AUDIO).set_resize_mode(mode="linear").changes[-1].kind == "not_run"


def test_an_endless_trial_run_is_stopped(monkeypatch):
    monkeypatch.setattr(verify, "MOST_SECONDS", 0.2)
    model = parse("""g (float[1] x) => (float[1] y) <bool go = {1}> { [n] a = Softmax (x)
        y = Loop ("", go, a) <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] w) {
        d = Identity (c) w = Neg (v) }> }""")
    assert model.bypass("n").changes[-1].kind == "not_run"


@pytest.mark.parametrize("transform", ["simplify()", "to_opset(13)", "to_opset(7)", "edit(lambda graph: None)"])
def test_ir3_weights_stay_constants(transform):
    graph = "g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { y = Mul (x, w) }"
    model = ol.load(text(graph, 8).replace("ir_version: 9", "ir_version: 3"))
    result = eval(f"model.{transform}", {"model": model})
    assert session(result).get_overridable_initializers() == []
    assert in_runtime(result, {"x": np.ones(2, np.float32)})[0].tolist() == [1, 2]


@pytest.mark.parametrize(
    "transform",
    ["set_input_shapes({'x': ['N', 3]})", "simplify()", "cast('float32')", "to_opset(17)", "edit(lambda graph: None)"],
)
def test_shapes_from_before_an_input_was_opened_do_no_harm(transform):
    mean = """g (float[1,3] x) => (float[3] y) <int64 zero = {0}, int64[1] axes = {0}> { [relu] a = Relu (x)
        s = Shape (a) n = Gather (s, zero) f = Cast <to = 1> (n)
        t = ReduceSum <keepdims = 0> (a, axes) y = Div (t, f) }"""
    proto = onnx.shape_inference.infer_shapes(onnx.parser.parse_model(text(mean)))
    proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "N"
    model, inputs = ol.load(proto), {"x": np.ones((5, 3), np.float32)}
    assert [problem.node for problem in model.check()] == ["relu"]
    assert model.run(inputs)["y"].tolist() == [1, 1, 1]
    result = eval(f"model.{transform}", {"model": model})
    assert result.check() == []
    assert in_runtime(result, inputs)[0].tolist() == [1, 1, 1]
