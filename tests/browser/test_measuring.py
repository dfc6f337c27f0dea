"""Runs, profiles and comparisons by mouse."""

import pytest
from playwright.sync_api import expect

from tests.support.models import text

pytestmark = pytest.mark.browser

ENDLESS = """g (float[2] x) => (float[2] y) <int64 n = {1000000000000}> { y = Loop (n, , x)
    <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) { d = Identity (c) t = Sin (s) }> }"""


def test_sizes_a_profile_s_bars_and_its_timeline(notebook):
    notebook.explore("import onnxlab as ol; lab = ol.explore('tower.onnx'); lab")
    notebook.press("Inputs…", then="Inputs: generated")
    notebook.result.get_by_placeholder("size").fill("64")
    notebook.press("Run on these", then="float32[64,4]")
    notebook.press("image")
    expect(notebook.result.get_by_alt_text("The output")).to_be_visible()
    notebook.press("Profile", then="With N = 64")
    notebook.result.get_by_title("Softmax", exact=True).click()
    expect(notebook.inspector).to_contain_text("6 nodes selected")
    notebook.press("timeline")
    notebook.result.locator("rect.onnxlab-chosen").last.click()
    expect(notebook.button("Cast 1 node to float16")).to_be_visible()
    notebook.press("Profile part", then="Only the 1 selected node")


def test_stop_ends_a_run_that_would_never_end_and_the_kernel_answers_meanwhile(notebook):
    notebook.explore(f"import onnxlab as ol; ol.explore({text(ENDLESS)!r})")
    notebook.press("Run")
    expect(notebook.button("Stop")).to_be_visible()
    assert notebook.python("print(6 * 7)") == "42"
    notebook.press("Stop", then="Stopped")


def test_a_dot_in_the_depth_chart_selects_its_node(notebook):
    notebook.explore("import onnxlab as ol; ol.explore('block.onnx', 'inputs.npz')")
    notebook.press("Cast to float16", then="changed")
    notebook.press("Compare", then="Not OK")
    expect(notebook.stage.locator(".onnxlab-fault").first).to_be_attached()
    notebook.result.locator(".onnxlab-culprit").click()
    expect(notebook.box("node:/attention_norm/Pow")).to_have_attribute("data-selected", "all")
    notebook.press("Selected node's values", then="Back")
    expect(notebook.result.locator("img")).to_be_visible()
