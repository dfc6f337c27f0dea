"""The main job by mouse, in the notebook that `onnxlab open` writes."""

import urllib.error
import urllib.request
from urllib.parse import urljoin

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support.models import distance, in_runtime

pytestmark = pytest.mark.browser


def test_cast_compare_keep_undo_redo_save(notebook, folder, block):
    notebook.explore(nbformat.read(folder / "written.ipynb", 4).cells[1].source)
    expect(notebook.box("group:/attention")).to_contain_text("f32")
    notebook.press("Cast to float16", then="46 nodes changed")
    expect(notebook.box("group:/attention")).to_contain_text("f16")

    notebook.press("Compare", then="/attention_norm/Pow (Pow) overflows: its result reaches")
    culprit = notebook.box("node:/attention_norm/Pow")
    expect(culprit).to_have_attribute("data-flagged", "true")
    expect(culprit).to_be_in_viewport(ratio=1)

    notebook.press("Keep in float32", then="2 nodes kept in float32")
    expect(culprit).to_contain_text("f32")
    notebook.press("Compare", then="within the tolerance")
    expect(culprit).to_have_attribute("data-flagged", "false")

    notebook.press("Undo", then="overflows")
    notebook.press("Redo", then="within the tolerance")
    notebook.press("Save", then="Save as")
    notebook.result.get_by_role("textbox").fill("repaired.onnx")
    notebook.press("Write file", then="repaired.onnx")
    assert distance(in_runtime(block.model, block.inputs), in_runtime(folder / "repaired.onnx", block.inputs)) < 1e-2

    check = "exec(lab.code()); print(rebuild(ol.load('block.onnx')).to_proto() == ol.load('repaired.onnx').to_proto())"
    assert notebook.python(check) == "True"


def test_the_server_wants_its_token(notebook):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="403"):
        direct.open(urljoin(notebook.page.url, "/api/contents"))
