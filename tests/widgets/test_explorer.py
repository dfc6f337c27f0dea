import re

import ipywidgets as w
import numpy as np
import pytest

import onnxlab as ol
from tests.support.hostile import NAMES, named
from tests.support.models import in_runtime, names, parse
from tests.support.widgets import assert_code_rebuilds, button, fields, press, shown


@pytest.fixture
def lab(block):
    return ol.explore(*block)


def test_keep_casts_afresh_from_the_reference(lab, block):
    press(lab, "Cast to float16", "Compare")
    assert "/attention_norm/Pow (Pow) overflows" in shown(lab)
    press(lab, "Keep in float32", "Compare")
    assert "within the tolerance" in shown(lab)
    assert lab.reference is block.model
    kept = ["/attention_norm/Pow", "/attention_norm/ReduceMean_1"]
    assert lab.model.to_proto() == block.model.cast("float16", keep=kept).to_proto()
    assert_code_rebuilds(lab, block.model)


def test_undo_and_redo_bring_back_the_model_its_code_and_its_findings(lab, block):
    press(lab, "Cast to float16", "Compare")
    half = lab.model
    press(lab, "Keep in float32")
    lab.undo()
    assert lab.model is half
    assert "overflows" in shown(lab)
    for _ in range(2):
        lab.undo()
    assert lab.model is block.model
    assert button(lab, "Undo").disabled
    assert_code_rebuilds(lab, block.model)
    lab.redo()
    assert lab.model is half


def test_a_change_after_undo_ends_the_redo(lab):
    press(lab, "Cast to float16", "Undo", "Autocast")
    assert button(lab, "Redo").disabled


def test_a_selection_limits_the_cast_and_outlasts_it(lab, block):
    seen = []
    lab.observe(lambda change: seen.append(len(change.new)), "selection")
    lab.selection = block.model.select(scope="mlp")
    press(lab, "Cast 6 nodes to float16")
    assert lab.model.select(dtype="float16") - lab.model.select(op="Cast") == lab.selection
    assert seen == [6]
    assert_code_rebuilds(lab, block.model)


def test_an_unknown_name_is_refused_as_a_selection(lab):
    with pytest.raises(ol.InputError, match="Did you mean '/mlp/Sigmoid'"):
        lab.selection = "/mlp/Sigmod"


def test_the_inspector_gives_attributes_types_and_the_operator_s_doc(lab):
    lab.selection = "/attention/Softmax"
    for expected in ("axis -1", "float32[batch,4,tokens,tokens]", "normalized exponential"):
        assert expected in shown(lab)


def test_autocast_replaces_earlier_casts_and_keeps_other_changes(unet):
    lab = ol.explore(*unet)
    press(lab, "Cast to float16", "Resize…", "In float32", "Resize…", "To sizes", "Autocast")
    assert re.findall(r"model\.(\w+)", lab.code()) == ["convert_resize", "cast"]
    assert not lab.reference.select(dtype="float16")
    assert_code_rebuilds(lab, unet.model)


@pytest.mark.parametrize("from_file", [False, True])
def test_a_model_that_came_in_float16_is_mended_from_the_reference_given(from_file, block, tmp_path):
    half = block.model.cast("float16")
    lab = ol.explore(half, block.inputs)
    lab.reference = block.model.save(tmp_path / "m.onnx") if from_file else block.model
    press(lab, "Compare", "Keep in float32", "Compare")
    assert "within the tolerance" in shown(lab)
    assert_code_rebuilds(lab, half, *[block.model] * (not from_file))


def test_a_failure_shows_in_the_panel_and_leaves_the_model():
    model = parse("""g (float[1,1,H,W] x) => (float[1,1,?,?] y) <float[4] s = {1, 1, 1.5, 1.5}> {
        [up] y = Resize (x, , s) }""")
    lab = ol.explore(model)
    press(lab, "Resize…", "To sizes")
    assert "TransformError: Resize 'up' scales axis 2 by 1.5" in shown(lab)
    assert lab.model is model
    press(lab, "Compare")
    assert "nothing to compare yet" in shown(lab)


def test_a_cast_that_changes_nothing_is_no_step(lab):
    press(lab, "Cast to float16", "Cast to float16", "Undo")
    assert button(lab, "Undo").disabled


def test_samples_from_a_generator_serve_every_button(block):
    lab = ol.explore(block.model, (block.inputs for _ in range(2)))
    press(lab, "Cast to float16", "Compare", "Run")
    assert "float32[2,16,64]" in shown(lab)
    press(lab, "Profile")
    assert "a run on cpu" in shown(lab)


def test_save_asks_before_it_replaces_a_file(lab, block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "model.fp16.onnx").write_text("precious")
    press(lab, "Autocast", "Save", "Write file", "Write file")
    assert path.read_text() == "precious"
    press(lab, "Replace it")
    np.testing.assert_allclose(in_runtime(path, block.inputs), in_runtime(block.model, block.inputs), atol=2e-2)


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_the_panels_and_the_code(name):
    lab = ol.explore(named(name), np.float32([400, 1]))
    press(lab, "Cast to float16", "Compare")
    lab.selection = name
    assert f"{name} (Mul) overflows" in shown(lab)
    press(lab, "Keep in float32", "Code")
    assert lab.code() in shown(lab)
    assert names(lab.selection) == [name]
    assert_code_rebuilds(lab, named(name))


def test_every_transform_has_a_control_and_its_code(unet):
    lab = ol.explore(*unet)
    press(lab, "More…")
    fields(lab, w.Text)[0].value = "2, 3, 16, 16"
    press(lab, "Set shapes", "More…")
    fields(lab, w.Dropdown)[-1].value = 13
    press(lab, "To opset", "Resize…", "To sizes", "More…")
    fields(lab, w.Textarea)[
        0
    ].value = "  graph.nodes[-1].op = 'Tanh'\n  graph.nodes[1].op = 'Identity'\n  graph.doc_string = '''two\n  lines'''"
    press(lab, "Run edit", "More…", "Simplify")
    lab.selection = lab.model.select(scope=["up.1", "head"])
    press(lab, "More…", "Extract")
    steps = ["set_input_shapes", "to_opset", "convert_resize", "edit", "simplify", "extract"]
    assert re.findall(r"model\.(\w+)", lab.code()) == steps
    assert (lab.model.nodes[-1].op, lab.model.outputs[0].shape) == ("Tanh", (2, 1, 16, 16))
    assert_code_rebuilds(lab, unet.model)
    press(lab, "Run")
    assert "The inputs were generated" in shown(lab)


def test_a_new_resize_mode_says_that_values_changed_and_shows_them(unet):
    lab = ol.explore(*unet)
    press(lab, "Resize…")
    fields(lab, w.Dropdown)[-2].value = "cubic"
    press(lab, "Set mode")
    assert "The values changed. The result of /up.0/Resize differs by" in shown(lab)
    assert bytes(fields(lab, w.Image)[0].value).startswith(b"\x89PNG")
    assert_code_rebuilds(lab, unet.model)


def test_problems_are_counted_and_listed():
    lab = ol.explore(parse("g (float[2] x) => (float[2] y) { [first] a = Not (x) [second] y = Mystery (a) }"))
    press(lab, "2 problems")
    assert "Not 'first'" in shown(lab)
    assert "Mystery 'second'" in shown(lab)
