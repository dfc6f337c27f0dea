import base64
import gzip
import re
from xml.etree import ElementTree

import ipywidgets as w
import matplotlib.image
import pytest

import onnxlab as ol
from onnxlab.widgets import export
from tests.support.hostile import NAMES, named
from tests.support.models import tower
from tests.support.widgets import fields, press, shown, tell


@pytest.mark.parametrize("name", NAMES)
def test_a_name_stays_text_in_a_picture(name, tmp_path):
    lab = ol.explore(named(name))
    lab.color_by({name: name}, name)
    texts = [text.text for text in ElementTree.parse(lab.export(tmp_path / "g.svg")).findall(".//{*}text")]
    assert texts.count(name) >= 3  # The output, the legend's title and its entry.
    assert matplotlib.image.imread(lab.export(tmp_path / "g.PNG")).std() > 0.05


def test_a_picture_shows_what_is_open(tmp_path):
    lab = ol.explore(tower(6))
    assert "Softmax" not in lab.export(tmp_path / "g.svg").read_text(encoding="utf-8")
    tell(lab, "expand")
    assert lab.export(tmp_path / "g.svg").read_text(encoding="utf-8").count("Softmax") == 6


def test_a_page_is_the_same_each_time_and_holds_no_weights(tmp_path):
    first, second = (
        ol.explore(tower(3)).export(tmp_path / name).read_text(encoding="utf-8") for name in ("a.html", "b.html")
    )
    assert first == second
    contents = gzip.decompress(base64.b64decode(re.search('text/plain">([^<]+)', first)[1])).decode()
    assert "w2" in contents
    assert "histogram" not in contents
    assert "0.375" not in contents


def test_the_button_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lab = ol.explore(tower(2))
    press(lab, "Export", "Write file", "Export")
    fields(lab, w.Text)[0].value = "graph.pdf"
    press(lab, "Write file")
    assert "ends in .html, .svg or .png" in shown(lab)
    assert [path.name for path in tmp_path.iterdir()] == ["model.html"]


def test_what_cannot_be_exported_is_refused_and_the_old_file_stays(tmp_path, monkeypatch):
    lab = ol.explore(tower(200))
    tell(lab, "expand")
    (path := tmp_path / "g.png").write_text("precious")
    with pytest.raises(ol.InputError, match="Close some groups"):
        lab.export(path)
    assert path.read_text() == "precious"
    monkeypatch.setattr(export, "MOST_NODES", 999)
    with pytest.raises(ol.InputError, match="can hold 999 nodes"):
        lab.export(tmp_path / "g.html")
    with pytest.raises(ol.InputError, match="does not exist"):
        lab.export(tmp_path / "missing" / "g.svg")
