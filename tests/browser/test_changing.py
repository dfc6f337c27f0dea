"""Changes by mouse, their preview, and the history."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser

OPEN = "import onnxlab as ol; lab = ol.explore('tower.onnx'); lab.selection = '/layer.0/LeakyRelu'; lab"


def test_each_edit_of_a_node_and_a_jump_through_the_history(notebook):
    notebook.explore(OPEN)
    notebook.press("Attribute", then="Coefficient of leakage")
    notebook.result.get_by_role("textbox").fill("0.5")
    notebook.press("Set", then="Changed")
    expect(notebook.inspector).to_contain_text("alpha 0.5")
    notebook.press("Expose")
    expect(notebook.box("output:a0")).to_be_attached()
    notebook.press("Rename", then="The node")
    expect(notebook.result.get_by_role("textbox").first).to_be_focused()
    notebook.page.keyboard.type("/layer.0/gate")
    notebook.keys("Enter")
    expect(notebook.box("node:/layer.0/gate")).to_have_attribute("data-selected", "all")
    notebook.box("node:/layer.0/Neg").click()
    expect(notebook.inspector).to_contain_text("/layer.0/Neg")
    notebook.press("Bypass")
    expect(notebook.box("node:/layer.0/Neg")).to_have_count(0)
    check = "exec(lab.code()); print(rebuild(ol.load('tower.onnx')).to_proto() == lab.model.to_proto())"
    assert notebook.python(check) == "True"

    notebook.press("History", then="4. bypass('/layer.0/Neg')")
    notebook.press("0. As opened")
    expect(notebook.box("node:/layer.0/LeakyRelu")).to_be_attached()
    notebook.result.get_by_role("button", name="Changes").last.click()
    expect(notebook.box("node:/layer.0/Neg")).to_contain_text("gone")


def test_a_preview_changes_nothing_until_it_is_applied(notebook):
    notebook.explore(OPEN)
    node = notebook.box("node:/layer.0/LeakyRelu")
    notebook.press("Preview")
    notebook.press("Cast 1 node to float16", then="2 added, 1 retyped")
    expect(node).to_contain_text("type")
    expect(notebook.button("Undo")).to_be_disabled()
    notebook.press("Discard")
    expect(node).to_contain_text("f32")
    notebook.press("Cast 1 node to float16", then="2 added")
    notebook.press("Apply", then="Changed")
    expect(node).to_contain_text("f16")
    node.click()
    notebook.keys("z")
    expect(node).to_contain_text("f32")


def test_a_user_s_values_colour_the_graph(notebook):
    notebook.explore(OPEN)
    notebook.python("lab.color_by({node: 7 for node in lab.model.nodes}, 'Cost', combine='sum')")
    expect(notebook.box("group:/layer.1")).to_contain_text("35")
    expect(notebook.lab.locator(".onnxlab-legend")).to_contain_text("Cost")
