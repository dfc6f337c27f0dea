import base64
import re
from html import escape
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.patches import FancyBboxPatch

import onnxlab as ol
from tests.support.hostile import NAMES, named


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_every_page(name):
    model, x = named(name), np.float32([400, 1])
    half = model.cast("float16")
    results = [model, half.changes, half.run(x), half.profile(x), model.select(), ol.compare(model, half, x)]
    for page in (result._repr_html_() for result in [*results, ol.autocast(model, x)]):
        assert escape(name) in page
        assert name == escape(name) or name not in page
        assert "mathjax_ignore" in page
    picture = base64.b64decode(re.search('base64,([^"]+)', model._repr_html_())[1])
    assert name in [text.text for text in ElementTree.fromstring(picture).findall(".//{*}text")]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_a_plot(name):
    ax = named(name).plot()
    ax.figure.canvas.draw()
    assert name in [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("size", [None, (4, 5)])
def test_in_axes_of_any_size_each_label_fits_its_box(size, block):
    report = ol.compare(block.model, block.model.cast("float16"), block.inputs)
    ax = report.plot(size and plt.subplots(figsize=size, dpi=300)[1])
    ax.figure.canvas.draw()
    boxes = [patch.get_window_extent() for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    assert {"overflow", "Pow", "inf"} <= {text.get_text() for text in ax.texts}
    for extent in (text.get_window_extent() for text in ax.texts):
        box = min((box for box in boxes if box.contains(*extent.get_points().mean(0))), key=lambda box: box.height)
        assert box.x0 <= extent.x0 < extent.x1 <= box.x1
