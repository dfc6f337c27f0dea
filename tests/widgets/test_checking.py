"""A comparison's pictures in the explorer."""

import itertools

import ipywidgets as w
import networkx as nx
import pytest
from onnxruntime.quantization import quantize_dynamic

import onnxlab as ol
from tests.support.models import distance, in_runtime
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


@pytest.mark.parametrize("way", [("Compare", "Mend all"), ("Autocast",)])
def test_a_quantized_model_is_mended_by_dequantizing(way, block, tmp_path):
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
    lab._jobs.worker._show = lambda *_: next(counter) == reports and press(lab, "Finish now")
    press(lab, "Autocast")
    assert "The search was interrupted" in shown(lab)
    assert_code_rebuilds(lab, block.model)
