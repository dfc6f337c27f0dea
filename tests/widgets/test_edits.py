import ipywidgets as w
import pytest

import onnxlab as ol
from tests.support.hostile import NAMES
from tests.support.models import tower
from tests.support.quantized import net, quantize
from tests.support.widgets import assert_code_rebuilds, boxes, fields, press, shown, tell


@pytest.mark.parametrize("name", NAMES)
def test_any_name_passes_through_each_edit_the_history_and_the_code(name):
    lab = ol.explore(model := tower(2))
    lab.selection = "/layer.0/LeakyRelu"
    press(lab, "Rename")
    fields(lab, w.Text)[0].value = name
    press(lab, "Rename node", "Attribute")
    fields(lab, w.Text)[0].value = " 1e-1 "
    press(lab, "Set")
    assert lab.model.nodes[1].attributes["alpha"] == pytest.approx(0.1)
    press(lab, "Bypass", "History", "Changes")
    assert name in shown(lab)
    assert_code_rebuilds(lab, model)


def test_an_input_can_be_renamed():
    lab = ol.explore(model := tower(2))
    tell(lab, "pick", ids=["input:t0"], mode="replace")
    press(lab, "Rename")
    fields(lab, w.Text)[0].value = "tokens"
    press(lab, "Rename tensor")
    assert lab.model.inputs[0].name == "tokens"
    assert_code_rebuilds(lab, model)


def test_a_bad_attribute_leaves_the_model():
    lab = ol.explore(model := tower(2))
    lab.selection = "/layer.0/Softmax"
    press(lab, "Attribute")
    fields(lab, w.Text)[0].value = "last"
    press(lab, "Set")
    assert "InputError" in shown(lab)
    assert lab.model is model
    assert fields(lab, w.Text)[0].value == "last"
    fields(lab, w.Text)[0].value = "0"
    press(lab, "Set")
    assert lab.model.nodes[3].attributes["axis"] == 0


def test_a_form_closes_when_its_node_is_no_longer_selected():
    lab = ol.explore(tower(2))
    lab.selection = "/layer.0/Softmax"
    press(lab, "Rename")
    lab.selection = "/layer.0/Neg"
    assert not fields(lab, w.Text)


def test_a_diff_can_be_shown_again_and_exported(tmp_path):
    model = tower(2)
    lab = ol.explore(ol.diff(model, model.bypass("/layer.0/Neg")))
    press(lab, "Code")
    assert "node:/layer.0/Neg" not in boxes(lab)
    press(lab, "Diff", "Export")
    fields(lab, w.Text)[0].value = str(tmp_path / "diff.svg")
    press(lab, "Write file")
    assert ">gone<" in (tmp_path / "diff.svg").read_text()
    press(lab, "×")
    assert "node:/layer.0/Neg" not in boxes(lab)


def test_a_fix_from_another_reference_names_the_edits_that_it_drops(block):
    lab = ol.explore(block.model.cast("float16"), block.inputs)
    lab.reference, lab.selection = block.model, "/mlp/Sigmoid"
    press(lab, "Expose", "Compare", "Keep in float32")
    assert "is gone, and so is expose(" in shown(lab)


def test_keep_replays_the_edits_that_followed_the_cast(block):
    lab = ol.explore(*block)
    press(lab, "Cast to float16")
    lab.selection = "/mlp/Sigmoid"
    press(lab, "Expose", "Compare", "Keep in float32", "Compare")
    assert "within the tolerance" in shown(lab)
    assert len(lab.model.outputs) == 2
    assert_code_rebuilds(lab, block.model)


def test_a_preview_ends_with_whatever_is_done_next():
    lab = ol.explore(model := tower(2))
    fields(lab, w.ToggleButton)[0].value = True
    lab.selection = "/layer.0/Neg"
    press(lab, "Bypass")
    assert (boxes(lab)["node:/layer.0/Neg"][-1], lab.model) == ("gone", model)
    press(lab, "Run")
    assert (boxes(lab)["node:/layer.0/Neg"][-1], lab.model) == ("f32", model)


def test_dequantize_takes_the_selection_and_the_weights_of_the_reference():
    model, inputs = net()
    lab = ol.explore(small := quantize(model, inputs, "dynamic"))
    lab.reference, lab.selection = model, small.select(op="ConvInteger")
    press(lab, "More…", "Dequantize")
    assert lab.model.to_proto() == small.dequantize(small.select(op="ConvInteger"), reference=model).to_proto()
    assert_code_rebuilds(lab, small, model)
