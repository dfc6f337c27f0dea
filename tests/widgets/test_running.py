"""Run, Profile, and the choice of a device and of inputs."""

import json

import ipywidgets as w
import numpy as np
import pytest

import onnxlab as ol
from tests.support.hostile import NAMES
from tests.support.models import in_runtime, names, parse, tower
from tests.support.widgets import boxes, button, fields, parts, press, shown, tell


def look(lab, way):
    fields(lab, w.ToggleButtons)[0].value = way
    return " ".join(part.value for part in parts(lab) if isinstance(part, w.HTML))


def test_sizes_and_a_file_give_the_inputs(tmp_path):
    lab = ol.explore(model := tower(1))
    press(lab, "Inputs…")
    fields(lab, w.Text)[0].value = " 7 "
    press(lab, "Run on these")
    assert "float32[7,4]" in shown(lab)
    assert "With N = 7" in shown(lab)
    np.savez(tmp_path / "in.npz", t0=(given := np.ones((1, 4), np.float32)))
    fields(lab, w.Text)[0].value, fields(lab, w.Text)[1].value = "", f'"{tmp_path / "in.npz"}"'
    press(lab, "Run on these")
    look(lab, "numbers")
    assert all(str(value) in shown(lab) for value in in_runtime(model, {"t0": given})[0].flat)


@pytest.mark.parametrize(("size", "file", "cause"), [("2.5", "", "whole number"), ("", "no.npz", "no.npz")])
def test_bad_inputs_say_why_and_leave_the_form(size, file, cause):
    lab = ol.explore(tower(1))
    press(lab, "Inputs…")
    fields(lab, w.Text)[0].value, fields(lab, w.Text)[1].value = size, file
    press(lab, "Run on these")
    assert cause in shown(lab)
    assert len(fields(lab, w.Text)) == 2


def test_an_output_shows_as_a_histogram_and_as_an_image(unet):
    lab = ol.explore(*unet)
    press(lab, "Run")
    assert "onnxlab-histogram" in look(lab, "histogram")
    assert "data:image/png" in look(lab, "image")


def test_running_out_of_memory_leaves_the_model_and_the_history():
    model = parse("""g (float[1] x) => (float y) <int64[3] s = {100000, 100000, 10000}> {
        [blow] e = Expand (x, s)  y = ReduceSum <keepdims = 0> (e) }""")
    lab = ol.explore(model)
    press(lab, "Cast to float16")
    half = lab.model
    press(lab, "Run")
    assert "memory" in shown(lab)
    assert lab.model is half
    assert not button(lab, "Undo").disabled


def test_a_profile_colours_the_graph_follows_the_selection_and_exports(tmp_path, unet):
    lab = ol.explore(*unet)
    press(lab, "Profile")
    assert lab._graph.scene["colouring"] == "time"
    lab.selection = lab.model.select(op="Conv")
    assert (
        f"The selection: {lab._history.current.profile.nodes.node.isin(names(lab.selection)).sum()} kernels"
        in shown(lab)
    )
    assert "onnxlab-chosen" in look(lab, "timeline")
    press(lab, "Export…")
    fields(lab, w.Text)[0].value = str(tmp_path / "trace.json")
    press(lab, "Write file")
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]


def test_only_the_selection_is_profiled_and_set_beside_an_earlier_profile():
    lab = ol.explore(tower(3))
    press(lab, "Profile")
    lab.selection = lab.model.select(scope="layer.1")
    press(lab, "Profile part")
    assert {name.split("/")[1] for name in lab._history.current.profile.nodes.node} == {"layer.1"}
    fields(lab, w.Dropdown)[-1].index = 1
    assert "FirstSecond" in shown(lab).replace(" ", "")


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_a_profile(name):
    lab = ol.explore(tower(1).rename("/layer.0/MatMul", name))
    press(lab, "Profile")
    for way in ("node", "timeline"):
        assert "<img src=x" not in look(lab, way)
        assert name in shown(lab)


@pytest.mark.gpu
def test_the_picker_offers_what_works_and_a_profile_there_shows_the_placement(webgpu):
    lab = ol.explore(parse("g (float[64] x) => (int64[1,N] y) { [on] a = Relu (x) [off] y = NonZero (a) }"))
    press(lab, "Device: cpu")
    assert {d.name: d.works for d in ol.devices()} == {d.name: not button(lab, d.name).disabled for d in ol.devices()}
    press(lab, "webgpu", "Profile")
    assert "a run on webgpu" in shown(lab)
    tell(lab, "colouring", name="device")
    assert (boxes(lab)["node:on"][-1], boxes(lab)["node:off"][-1]) == ("gpu", "cpu")
