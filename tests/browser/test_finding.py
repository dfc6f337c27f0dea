"""Reading a model, and finding one's way in it."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

STACK = "root/layer ×6"


@pytest.fixture
def lab(notebook):
    notebook.explore("import onnxlab as ol; lab = ol.explore('tower.onnx'); lab")
    notebook.stage.click(position={"x": 4, "y": 4})
    return notebook


def go(lab, text, name):
    lab.keys("/")
    lab.page.keyboard.type(text)
    lab.keys("Enter")
    selected(lab, f"node:{name}")


def selected(lab, id_):
    expect(lab.box(id_)).to_have_attribute("data-selected", "all")


def test_a_stack_closes_to_its_sums_and_lines_tell_their_type(lab):
    expect(lab.stage.locator(".onnxlab-tags")).to_contain_text("f32 N×4")
    lab.box(STACK).locator(".onnxlab-sign").click()
    expect(lab.box(STACK)).to_contain_text("layer ×630 nodesf32")


def test_search_lists_hits_jumps_into_closed_groups_and_selects_all(lab):
    lab.keys("/")
    lab.page.keyboard.type("axis=1")
    expect(lab.lab.locator(".onnxlab-hits")).to_contain_text("6 found")
    lab.keys("ArrowDown", "ArrowDown", "Enter")
    selected(lab, "node:/layer.2/Softmax")
    expect(lab.box("node:/layer.2/Softmax")).to_be_in_viewport(ratio=1)
    expect(lab.lab.locator(".onnxlab-crumbs")).to_have_text("towerlayer ×6layer.2")
    lab.lab.get_by_role("searchbox").fill("op:matmul")
    lab.press("Select all")
    expect(lab.inspector).to_contain_text("6 nodes selected")


def test_each_key_grows_the_selection_and_jupyter_gets_none(lab):
    cells = lab.cells.count()
    for key, number in {"u": 8, "d": 23, "o": 6, "r": 6, "a": 30}.items():
        go(lab, "layer.1 neg", "/layer.1/Neg")
        expect(lab.button("Cast 1 node to float16")).to_be_visible()
        lab.keys(key, key)  # To Jupyter, D twice deletes a cell, and A adds one.
        expect(lab.inspector).to_contain_text(f"{number} nodes selected")
    assert lab.cells.count() == cells


def test_the_menu_selects_between_and_says_when_it_cannot(lab):
    go(lab, "layer.1 matmul", "/layer.1/MatMul")
    lab.keys("b")
    expect(lab.lab.get_by_role("status")).to_contain_text("Nothing lies between")
    lab.box("node:/layer.1/Softmax").click(modifiers=["Shift"])
    lab.press("Select")
    lab.press("Between the selected nodes")
    expect(lab.inspector).to_contain_text("4 nodes selected")


def test_the_keyboard_alone_walks_opens_and_climbs(lab):
    lab.keys("Home")
    expect(lab.inspector).to_contain_text("Read by")
    lab.keys("ArrowDown")
    selected(lab, "group:/layer.0")
    lab.keys("Enter")
    expect(lab.box("group:/layer.0")).to_have_attribute("data-kind", "open")
    lab.keys("ArrowDown")
    selected(lab, "node:/layer.0/MatMul")
    lab.keys("Shift+ArrowDown")
    expect(lab.inspector).to_contain_text("2 nodes selected")
    lab.keys("Backspace")
    selected(lab, "group:/layer.0")
    lab.keys("?")
    expect(lab.lab.locator(".onnxlab-sheet")).to_contain_text("Same operator")
    lab.keys("Escape", "c")
    expect(lab.lab.locator(".onnxlab-sheet")).to_be_hidden()
    expect(lab.lab.locator(".onnxlab-legend")).to_contain_text("Output type")


def test_a_focus_shows_a_group_or_a_neighbourhood_and_ports_lead_on(lab):
    go(lab, "layer.3 neg", "/layer.3/Neg")
    lab.keys("f")
    expect(lab.lab.locator(".onnxlab-crumbs")).to_contain_text("neighbourhood")
    expect(lab.box("group:/layer.0")).to_have_count(0)
    lab.press("tower")
    lab.box("group:/layer.3").locator(".onnxlab-header").click()
    selected(lab, "group:/layer.3")
    lab.keys("f")
    lab.box("from:node:/layer.2/Add").click()
    selected(lab, "node:/layer.2/Add")
    lab.press("layer.2")
    expect(lab.stage.locator("[data-kind=node]")).to_have_count(5)
    lab.keys("h")
    expect(lab.box("input:t0")).to_be_in_viewport()


def test_the_inspector_s_links_docs_and_histogram(lab):
    go(lab, "layer.4 matmul", "/layer.4/MatMul")
    expect(lab.inspector.locator(".onnxlab-histogram")).to_be_visible()
    lab.press("LeakyRelu")
    selected(lab, "node:/layer.4/LeakyRelu")
    lab.inspector.get_by_text("alpha 0.25").click()
    expect(lab.inspector.get_by_text("Coefficient of leakage")).to_be_visible()
    lab.press("m4")
    expect(lab.inspector).to_contain_text("Written by")


def test_the_minimap_moves_the_view_and_the_wheel_is_the_page_s_until_a_click(lab):
    minimap, last = lab.lab.locator(".onnxlab-minimap"), lab.box("output:t6")
    expect(minimap).to_be_hidden()
    lab.keys("e")
    expect(last).not_to_be_in_viewport()
    size = minimap.bounding_box()
    minimap.click(position={"x": size["width"] / 2, "y": size["height"] - 6})
    expect(last).to_be_in_viewport()

    wheel = "stage => !stage.dispatchEvent(new WheelEvent('wheel', {deltaY: -50, cancelable: true}))"
    lab.stage.click(position={"x": 4, "y": 4})
    assert lab.stage.evaluate(wheel)
    lab.stage.blur()
    assert not lab.stage.evaluate(wheel)


def test_keys_stay_with_the_graph_after_a_click_anywhere_in_the_explorer(lab):
    cells = lab.cells.count()
    places = [lab.button("Fit"), lab.lab.locator(".onnxlab-legend b"), lab.inspector.locator(".onnxlab-subject")]
    for place in [*places, lab.lab.locator(".onnxlab-status b"), lab.button("Code"), lab.button("Expose")]:
        go(lab, "layer.1 neg", "/layer.1/Neg")
        expect(lab.button("Cast 1 node to float16")).to_be_visible()
        place.click()
        lab.keys("d", "d")
        expect(lab.inspector).to_contain_text("23 nodes selected")
    assert lab.cells.count() == cells
    lab.cells.first.locator(".jp-InputPrompt").click()
    lab.keys("b")
    expect(lab.cells).to_have_count(cells + 1)
