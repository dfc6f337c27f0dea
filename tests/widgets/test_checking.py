"""A comparison's pictures in the explorer."""

import itertools

import ipywidgets as w
import networkx as nx
import numpy as np
import pytest
from onnxruntime.quantization import quantize_dynamic

import onnxlab as ol
from tests.support.models import distance, in_runtime, parse
from tests.support.quantized import quantize, with_weights
from tests.support.widgets import assert_code_rebuilds, button, fields, parts, press, shown, tell

CULPRIT = "/attention_norm/Pow"


@pytest.fixture
def lab(block):
    lab = ol.explore(*block)
    press(lab, "Cast to float16", "Compare")
    return lab


def markup(lab):
    return " ".join(part.value for part in parts(lab) if isinstance(part, w.HTML))


@pytest.mark.parametrize("message", ["reset", "expand"])
def test_one_unbroken_path_leads_from_the_culprit_to_an_output(lab, message):
    tell(lab, message)
    lab._reveal(CULPRIT)
    path = nx.DiGraph((line.source, line.target) for line in lab._graph.picture.lines if line.kind == "fault")
    assert [box for box, degree in path.in_degree if not degree] == [f"node:{CULPRIT}"]
    assert [box for box, degree in path.out_degree if not degree] == ["output:hidden"]


def test_the_graph_shows_inherited_error_too(lab):
    tell(lab, "colouring", name="inherited")
    assert lab._graph.scene["title"] == "Error inherited"


def test_the_depth_chart_follows_the_selection(lab):
    assert "onnxlab-chosen" not in markup(lab)
    press(lab, "Show")
    assert f'onnxlab-culprit onnxlab-chosen" data-node="{CULPRIT}"' in markup(lab)


def test_a_finding_s_values_are_drawn_and_back_leads_to_the_findings(lab):
    press(lab, "Values")
    assert bytes(fields(lab, w.Image)[0].value[:4]) == b"\x89PNG"
    press(lab, "Back")
    assert not button(lab, "Keep in float32").disabled


def test_scopes_and_the_report_s_file(lab, tmp_path):
    press(lab, "Scopes")
    assert "attention_norm100%" in shown(lab)
    press(lab, "Back", "Save report…")
    fields(lab, w.Text)[0].value = str(tmp_path / "report.html")
    press(lab, "Write file")
    assert CULPRIT in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("way", [("Compare", "Fix all"), ("Autocast",)])
def test_a_quantized_model_is_fixed_by_dequantizing(way, block, tmp_path):
    quantize_dynamic(block.model.to_proto(), tmp_path / "int8.onnx", reduce_range=True)
    lab = ol.explore(int8 := ol.load(tmp_path / "int8.onnx"), block.inputs, tolerance=2e-3)
    lab.reference = block.model
    press(lab, *way)
    expected, before, after = (in_runtime(model, block.inputs)[0] for model in (block.model, int8, lab.model))
    assert distance(expected, after) < distance(expected, before) / 2
    assert_code_rebuilds(lab, int8, block.model)


def test_another_of_autocast_s_points_can_be_taken(block):
    lab = ol.explore(*block, tolerance=3e-4)
    press(lab, "Autocast")
    fields(lab, w.Dropdown)[-1].index = len(fields(lab, w.Dropdown)[-1].options) - 1
    press(lab, "Take it")
    assert "Not OK" in shown(lab)
    assert_code_rebuilds(lab, block.model)


@pytest.mark.parametrize("reports", [0, 2, 4])
def test_autocast_can_finish_early(reports, block):
    lab, counter = ol.explore(*block, tolerance=3e-4), itertools.count()
    lab._jobs.background._show = lambda *_: next(counter) == reports and press(lab, "Finish now")
    press(lab, "Autocast")
    assert "The search was interrupted" in shown(lab)
    assert_code_rebuilds(lab, block.model)


@pytest.mark.parametrize("is_passed", [False, True])
@pytest.mark.parametrize("change", [lambda path: path.unlink(), lambda path: np.savez(path, x=[300.0], label=[1])])
def test_an_inputs_file_that_no_longer_fits_is_an_error(change, is_passed, tmp_path):
    np.savez(path := tmp_path / "loud.npz", x=[300.0])
    model = parse("g (float[1] x) => (float[1] y) { p = Mul (x, x) y = Sqrt (p) }")
    lab = ol.explore(model, path if is_passed else None)
    if not is_passed:
        press(lab, "Run")
        fields(lab, w.Text)[-1].value = str(path)
        press(lab, "Run on these")
    change(path)
    press(lab, "Cast to float16")
    for label in ("Compare", "Autocast", "Run", "Profile"):
        press(lab, label)
        assert "InputError" in shown(lab)


def test_a_float32_softmax_after_a_mask_is_not_blamed_for_the_quantized_layers_before_it(tmp_path):
    layers = " ".join(f"t{i + 1} = MatMul (t{i}, w{i})" for i in range(12))
    rng = np.random.default_rng(0)
    model = with_weights(
        f"g (float[N,64] t0, float[N,64] mask) => (float[N,64] y) {{ {layers} a = Add (t12, mask) y = Softmax (a) }}",
        {f"w{i}": np.linalg.qr(rng.normal(size=(64, 64)))[0] for i in range(12)},
    )
    inputs = {"t0": rng.normal(size=(64, 64)), "mask": np.triu(np.full((64, 64), -3.4e38), 1)}
    report = ol.compare(model, quantize(model, None, "dynamic"), inputs, tolerance=0.04)
    assert not report.ok
    assert "Softmax_y" not in [culprit.node for culprit in report.culprits]


def test_keeping_a_node_of_a_quantized_16_bit_twin_leaves_it_quantized():
    model = with_weights(
        "g (float[2,4] x) => (float[2,4] y) { m = MatMul (x, w) [square] p = Mul (m, m) [root] y = Sqrt (p) }",
        {"w": np.eye(4)},
    )
    lab = ol.explore(quantize(model, None, "dynamic").cast("float16", ["square", "root"]), np.full((2, 4), 300.0))
    lab.reference = model
    press(lab, "Compare", "Keep in float32", "Compare")
    assert "within the tolerance" in shown(lab)
    assert lab.model.select(op="MatMulInteger")
