import pytest
from playwright.sync_api import expect

from tests.support.hostile import NAMES, named

pytestmark = pytest.mark.browser

OPEN = "import onnxlab as ol; lab = ol.explore('block.onnx', 'inputs.npz'); lab"
SELECTED = "print(*[node.name for node in lab.selection])"


@pytest.fixture
def lab(notebook):
    notebook.explore(OPEN)
    return notebook


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def test_click_and_shift_click_select_and_python_selects_back(lab):
    lab.box("node:/Add").click()
    expect(lab.inspector).to_contain_text("float32[batch,tokens,64]")
    expect(lab.inspector).to_contain_text("element-wise binary addition")
    lab.box("node:/Add_1").click(modifiers=["Shift"])
    expect(lab.button("Cast 2 nodes to float16")).to_be_visible()
    assert lab.python(SELECTED) == "/Add /Add_1"
    lab.python("lab.selection = '/mlp/Sigmoid'")
    expect(lab.box("group:/mlp")).to_have_attribute("data-selected", "some")
    expect(lab.box("node:/Add")).to_have_attribute("data-selected", "none")


def test_a_box_selects_what_it_touches_and_escape_clears(lab):
    top, bottom = lab.box("group:/mlp").bounding_box(), lab.box("node:/Add_1").bounding_box()
    lab.page.keyboard.down("Shift")
    drag(lab.page, (top["x"] - 40, top["y"] + 5), (bottom["x"] + 10, bottom["y"] + 10))
    lab.page.keyboard.up("Shift")
    expect(lab.inspector).to_contain_text("7 nodes selected")
    lab.page.keyboard.press("Escape")
    expect(lab.button("Cast to float16")).to_be_visible()


def test_a_group_opens_where_it_is_and_closes_again(lab):
    group = lab.box("group:/mlp")
    before = group.bounding_box()
    group.dblclick()
    expect(lab.box("node:/mlp/Sigmoid")).to_be_attached()
    expect(lab.button("Cast to float16")).to_be_visible()
    assert [group.bounding_box()[key] for key in "xy"] == pytest.approx([before[key] for key in "xy"], abs=2)
    group.locator(".onnxlab-sign").click()
    expect(group).to_have_attribute("data-kind", "closed")


def test_pan_zoom_and_fit(lab):
    node, stage = lab.box("node:/Add"), lab.stage.bounding_box()
    start = node.bounding_box()
    drag(lab.page, (stage["x"] + 30, stage["y"] + 30), (stage["x"] + 80, stage["y"] + 60))
    assert node.bounding_box() == pytest.approx(start | {"x": start["x"] + 50, "y": start["y"] + 30}, abs=1)
    lab.press("+")
    assert node.bounding_box()["width"] == pytest.approx(1.25 * start["width"], abs=2)
    lab.press("Fit")
    assert node.bounding_box() == pytest.approx(start, abs=1)


def test_profile_colours_by_time_and_the_colouring_can_be_switched(lab):
    lab.press("Profile", then="a run on cpu")
    expect(lab.box("group:/attention")).to_contain_text("%")
    lab.press("dtype")
    expect(lab.box("group:/attention")).to_contain_text("f32")


def test_long_work_shows_progress_leaves_the_graph_alive_and_stops(notebook):
    notebook.explore(OPEN.replace("'inputs.npz'", "['inputs.npz'] * 100_000"))
    notebook.press("Cast to float16", then="changed")
    notebook.press("Compare")
    expect(notebook.result).to_contain_text("Running both models")
    expect(notebook.button("Undo")).to_be_disabled()
    notebook.box("node:/Add").click()
    expect(notebook.inspector).to_contain_text("float16[batch,tokens,64]")
    notebook.press("Stop", then="Stopped")


def test_a_name_stays_text(notebook, folder):
    named(NAMES[0]).save(folder / "named.onnx")
    notebook.explore("import onnxlab as ol; ol.explore('named.onnx', [400, 1])")
    notebook.press("Cast to float16", then="changed")
    notebook.press("Compare", then=f"{NAMES[0]} (Mul) overflows")
    expect(notebook.box(f"node:{NAMES[0]}")).to_contain_text(NAMES[0])
    notebook.lab.get_by_role("searchbox").fill("op:mul")
    notebook.lab.locator(".onnxlab-hits").get_by_text(NAMES[0]).click()
    expect(notebook.inspector).to_contain_text(f"Mul{NAMES[0]}")
    notebook.press("Code", then="rebuild")
    assert notebook.lab.locator("img").count() == 0


def test_a_new_resize_mode_shows_its_images(notebook):
    notebook.explore("import onnxlab as ol; ol.explore(*ol.examples.unet())")
    notebook.press("Resize…", then="Other values")
    notebook.result.locator("select").first.select_option("cubic")
    notebook.press("Set mode", then="The values changed")
    expect(notebook.result.locator("img")).not_to_have_js_property("naturalWidth", 0)


def test_a_problem_is_marked_and_brought_into_view(notebook):
    broken = "p = ol.examples.unet().model.to_proto(); p.graph.node[-1].op_type = 'Not'"
    notebook.explore(f"import onnxlab as ol; {broken}; ol.explore(p)")
    expect(notebook.stage.locator("[data-kind=flag]")).to_contain_text("problem")
    notebook.press("1 problem", then="takes bool")
    notebook.press("Show")
    expect(notebook.box("node:/head/Sigmoid")).to_be_in_viewport()
