"""Candidates that are not our own cast."""

import numpy as np
import onnxruntime as ort
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.transformers.float16 import convert_float_to_float16

import onnxlab as ol
from tests.support.models import CASES, cases, distance, header, in_runtime, parse, sample, tower
from tests.support.quantized import net, quantize, with_weights


def renamed(model, names):
    """Inner tensors get the new names, and nodes none."""
    proto = model.to_proto()
    for node in proto.graph.node:
        node.name = ""
        node.input[:], node.output[:] = ([names.get(name, name) for name in side] for side in (node.input, node.output))
    del proto.graph.value_info[:]
    return ol.load(proto)


def inner_tensors(model):
    return [node.outputs[0].name for node in model.nodes if node.outputs[0].name != model.outputs[0].name]


@pytest.mark.parametrize("case", cases("precision"), ids=lambda case: case.stem)
def test_a_fault_in_another_converter_s_model_is_blamed_on_its_cause(case):
    model, expected = ol.load(case), header(case)
    other = convert_float_to_float16(model.to_proto(), keep_io_types=True)
    report = ol.compare(model, other, sample(model))
    assert report.ok == (not expected["culprits"])
    assert f"Matched {len(model.nodes)} of the reference's {len(model.nodes)} tensors." in report.notes
    for culprit in report.culprits[:1]:
        assert culprit.node in expected["culprits"].split("|")
        assert culprit.kind == expected["kind"]


@settings(max_examples=6)
@given(st.randoms(), st.booleans())
def test_tensors_under_new_or_swapped_names_are_matched_by_structure(rng, swapped):
    model = ol.load(CASES / "precision" / "rms_norm.onnxtxt")
    old = inner_tensors(half := model.cast("float16"))
    names = dict(zip(old, rng.sample(old if swapped else list(map(str, range(len(old)))), len(old)), strict=True))
    report = ol.compare(model, renamed(half, names), sample(model))
    assert [(c.node, c.kind, c.keep[0]) for c in report.culprits] == [(f"Pow_{names['s']}", "overflow", "square")]
    assert any(note.startswith("Matched 8 of the reference's 8 tensors") for note in report.notes)


def test_numbered_names_that_slip_by_one_pair_no_strangers():
    model = tower(3, scoped=False)
    other = model.bypass("Neg_n1")
    a, b = (renamed(m, {name: str(i) for i, name in enumerate(inner_tensors(m))}) for m in (model, other))
    report = ol.compare(a, b, np.float32([[1, 2, 3, 4]]))
    assert [(culprit.node, culprit.kind) for culprit in report.culprits] == [("Softmax_7", "edit")]
    assert (report.tensors.made > 0).sum() == 1


CHAIN = """g (float[8] x) => (float[8] y) <float gain = {{{gain}}}> {{
    [flip] a = Neg (x) [leak] b = LeakyRelu <alpha = 0.1> (a) [scale] c = Mul (b, gain)
    [join] d = {join} [end] y = Tanh (d) }}"""
PLAIN = parse(CHAIN.format(gain=3, join="Add (c, a)"))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("edited", "node", "kind", "words"),
    [
        (PLAIN.set_attribute("leak", "alpha", 0.5), "leak", "other_attribute", "alpha: 0.1 → 0.5"),
        (parse(CHAIN.format(gain=5, join="Add (c, a)")), "scale", "other_scalar", "'gain' differs (3 → 5)"),
        (parse(CHAIN.format(gain=3, join="Sub (c, a)")), "join", "other_operator", "it has Sub in place of Add"),
        (parse(CHAIN.format(gain=3, join="Add (c, b)")), "join", "other_input", "it reads 'b' in place of 'a'"),
        (PLAIN.bypass("leak"), "scale", "missing_nodes", "the reference also runs leak (LeakyRelu)"),
        (PLAIN.bypass("end"), "join", "missing_nodes", "the reference also runs end (Tanh)"),
    ],
    ids=["attribute", "weight", "operator", "wire", "bypass", "bypass at the end"],
)
def test_an_edit_is_called_an_edit_and_not_rounding(edited, node, kind, words, dtype):
    (culprit,) = ol.compare(PLAIN, edited.cast(dtype), sample(PLAIN)).culprits
    assert (culprit.node, culprit.kind, culprit.keep) == (node, "edit", ())
    assert [change.kind for change in culprit.cause.figures["changes"]] == [kind]
    assert words in culprit.message


def test_edits_that_undo_each_other_are_not_blamed():
    graph = """g (float[8] x) => (float[8] y) <float up = {{{}}}, float down = {{{}}}, float shift = {{{}}}> {{
        a = Mul (x, up) b = Relu (a) c = Div (b, down) [shift] y = Add (c, shift) }}"""
    model = parse(graph.format(2, 2, 1))
    assert [c.node for c in ol.compare(model, parse(graph.format(16, 16, 1.1)), sample(model)).culprits] == ["shift"]


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
def test_the_layer_with_an_outlier_in_its_weights_leads_the_quantization_findings(form):
    rng = np.random.default_rng(0)
    weights = {f"w{i}": rng.normal(0, 0.25, (16, 16)) for i in range(3)}
    weights["w0"][:, 0], weights["w1"][0, 0] = 0, 30  # The outlier meets a zero, so it only coarsens the grid.
    graph = """g (float[32,16] x) => (float[32,16] y) {
        [first] a = MatMul (x, w0) b = Relu (a) [second] c = MatMul (b, w1) d = Relu (c) [third] y = MatMul (d, w2) }"""
    model, inputs = with_weights(graph, weights), {"x": rng.normal(size=(32, 16)).astype(np.float32)}
    twin = quantize(model, inputs, form)
    report = ol.compare(model, twin, inputs)
    top = report.culprits[0]
    assert report.error == pytest.approx(distance(*(in_runtime(m, inputs)[0] for m in (model, twin))), 1e-4)
    assert (top.node.removesuffix("_quant"), top.kind, top.keep[0]) == ("second", "quantization", "second")
    fixed = twin.dequantize(top.node, reference=model)
    assert distance(in_runtime(model, inputs)[0], in_runtime(fixed, inputs)[0]) < report.error / 3


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_range_that_calibration_missed_is_clipping_at_the_one_layer_that_writes_it(form):
    graph = "g (float[2,4] x) => (float[2,4] y) { [sum] a = MatMul (x, w) [next] y = MatMul (a, v) }"
    model = with_weights(graph, {"w": np.ones((4, 4)), "v": np.eye(4) / 8})
    calm = np.float32([[1, -1, 1, 0], [-1, 1, -1, 0]])
    report = ol.compare(model, quantize(model, {"x": calm}, form), np.ones((2, 4)))
    top = report.culprits[0]
    assert (top.node.removesuffix("_quant"), top.kind, top.keep) == ("sum", "clipping", ("sum", "next"))
    figures = {"role": "result", "extreme": 4, "low": -1, "high": 0.996, "n_over": 8, "size": 8}
    assert {name: top.cause.figures[name] for name in figures} == pytest.approx(figures, abs=5e-3)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_relu_that_the_quantizer_folded_in_is_no_fault(form):
    model, inputs = net()
    report = ol.compare(model, quantize(model, inputs, form), inputs, tolerance=1e-3)
    assert len(report.tensors) == len(model.nodes) - 2
    assert report.tensors.made.max() < 0.05
    assert {culprit.kind for culprit in report.culprits} == {"quantization"}


def test_the_optimizer_s_own_error_names_the_nodes_that_it_fused():
    # Folded into the weights, the large mean no longer cancels exactly.
    graph = """g (float[1,1,4,4] x) => (float[1,1,4,4] y) {
        [conv] a = Conv (x, w) [centre] b = Add (a, mean) [norm] c = Mul (b, scale) [end] y = Tanh (c) }"""
    values = {"w": np.ones((1, 1, 1, 1)), "mean": [[[-4e6]]], "scale": [[[0.7]]]}
    model = with_weights(graph, {name: np.array(value) for name, value in values.items()})
    inputs = {"x": np.float32(4e6 + np.arange(16) / 8).reshape(1, 1, 4, 4)}
    assert ol.compare(model, model, inputs).error == 0
    assert ol.compare(model, model, inputs, optimize=False, reference_optimize=False).error == 0
    report = ol.compare(model, model, inputs, reference_optimize=False)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain = ort.InferenceSession(model.to_proto().SerializeToString(), options).run(None, inputs)[0]
    assert report.error == pytest.approx(distance(plain, in_runtime(model, inputs)[0]))
    assert report.culprits[0].node in ("conv", "norm")
    assert report.culprits[0].cause.kind == "optimizer_edit"


@pytest.mark.gpu
def test_one_model_on_two_devices_says_where_each_ran(webgpu):
    model = ol.load(CASES / "precision" / "rms_norm.onnxtxt")
    same = ol.compare(model, model, sample(model), device=webgpu)
    assert same.ok
    assert {"Ran on webgpu.", "Matched 8 of the reference's 8 tensors."} <= set(same.notes)
    culprit = ol.compare(model, model.cast("float16"), sample(model), device=webgpu).culprits[0]
    assert (culprit.node, culprit.kind) == ("square", "overflow")
