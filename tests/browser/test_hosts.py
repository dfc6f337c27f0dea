"""Where the explorer must work: narrow, dark, twice on a page, after a reload, in Notebook 7, and as a file."""

import json
import shutil

import pytest
from playwright.sync_api import expect

import onnxlab as ol
from tests.support.hostile import NAMES, named
from tests.support.jupyter import Notebook

pytestmark = pytest.mark.browser

TWO = "import onnxlab as ol; a, b = ol.explore('tower.onnx'), ol.explore('tower.onnx'); display(a, b)"


def test_two_explorers_keep_apart(notebook):
    notebook.explore(TWO)
    notebook.use(1)
    notebook.press("t0")
    notebook.press("/layer.0/MatMul")
    expect(notebook.box("node:/layer.0/MatMul")).to_have_attribute("data-selected", "all")
    assert notebook.python("print(len(a.selection), len(b.selection))") == "0 1"


def test_narrow_and_dark_in_notebook_7_then_reloaded_then_without_its_kernel(browser, address, folder):
    shutil.copy(folder / "written.ipynb", path := folder / "seven.ipynb")
    where = f"{address.partition('/lab')[0]}/notebooks/seven.ipynb?{address.partition('?')[2]}"
    seven = Notebook(browser, where, viewport={"width": 700, "height": 1200}, color_scheme="dark")
    seven.explore()
    seven.press("Cast to float16", then="46 nodes changed")
    still = seven.page.get_by_alt_text("The model's graph")
    expect(still).to_be_hidden()
    frame = seven.lab.bounding_box()
    for control in seven.lab.locator(".onnxlab-toolbar, .onnxlab-bar").get_by_role("button").all():
        box = control.bounding_box()
        assert frame["x"] <= box["x"] < box["x"] + box["width"] <= frame["x"] + frame["width"] <= 700
    assert seven.lab.evaluate("lab => getComputedStyle(lab).backgroundColor") == "rgb(33, 33, 33)"

    seven.box("node:/Add").click()
    with seven.page.expect_response(lambda r: r.request.method == "PUT" and "contents/seven.ipynb" in r.url):
        seven.keys("Control+s")
    assert "float16" in json.dumps(json.loads(path.read_text())["cells"][1]["outputs"][1])
    assert path.stat().st_size < 50_000
    seven.page.reload()
    seven.use(0)
    seven.box("group:/mlp").dblclick()
    expect(seven.box("node:/mlp/Sigmoid")).to_contain_text("f16")
    expect(still).to_be_hidden()

    shutil.copy(path, folder / "dead.ipynb")
    seven.page.goto(where.replace("seven", "dead"))
    expect(still).to_be_visible()
    assert seven.hosts - {None} == {"127.0.0.1"}
    seven.page.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Exports an explorer, and opens the file with the network off."""
    context = browser.new_context(offline=True)
    page, faults = context.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda fault: faults.append(fault))

    def open_(lab):
        page.goto(lab.export(tmp_path / "graph.html").as_uri())
        expect(page.locator("[data-onnxlab-drawn]")).to_be_visible()
        return page

    yield open_
    context.close()
    assert faults == []


def test_an_exported_page_opens_groups_searches_and_inspects(opened, block):
    page = opened(ol.explore(block.model))
    inspector = page.locator(".onnxlab-inspector")
    page.locator("[data-id='group:/mlp']").dblclick()
    page.locator("[data-id='node:/mlp/Sigmoid']").click()
    expect(inspector).to_contain_text("float32[batch,tokens,256]")
    page.keyboard.press("/")
    page.keyboard.type("axis = -1 op:Softmax")
    page.keyboard.press("Enter")
    expect(inspector).to_contain_text("normalized exponential")
    expect(page.locator(".onnxlab-crumbs")).to_contain_text("attention")
    inspector.get_by_role("button", name="MatMul", exact=True).click()
    expect(page.locator("[data-selected=all]")).to_contain_text("MatMul")
    page.get_by_role("button", name="transformer_block").click()
    expect(page.locator("[data-id='group:/mlp']")).to_be_visible()


def test_a_name_stays_text_in_an_exported_page(opened):
    for name in NAMES:
        page = opened(ol.explore(named(name)))
        page.get_by_role("searchbox").fill("op:mul")
        page.locator(".onnxlab-hits").get_by_text(name).click()
        expect(page.locator(".onnxlab-inspector")).to_contain_text(f"Mul{name}")
        assert page.title().startswith(name)
        assert page.locator("img").count() == 0
