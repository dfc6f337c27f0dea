import nbformat
import numpy as np
import pytest

from onnxlab.cli import main
from onnxlab.cli.open import write_notebook


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_demo_prints_the_finding_and_the_fix(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert "/attention_norm/Pow (Pow) overflows" in printed
    assert "Keep 11 nodes in float32" in printed


def test_the_notebook_explores_the_model_whatever_its_file_is_called(unet):
    path = unet.model.save('it\'s a "net".onnx')
    np.savez("in.npz", **unet.inputs)
    notebook, scope = nbformat.read(write_notebook(str(path), "in.npz"), 4), {}
    nbformat.validate(notebook)
    exec(notebook.cells[-1].source, scope)
    assert scope["lab"].model.to_proto() == unet.model.to_proto()


def test_no_notebook_is_overwritten():
    first = write_notebook(None, None)
    first.write_text("my notes")
    assert "ol.explore" in write_notebook(None, None).read_text(encoding="utf-8")
    assert first.read_text() == "my notes"


def test_a_bad_model_is_one_line_and_leaves_no_notebook(tmp_path, capsys):
    assert main(["open", "missing.onnx"]) == 2
    assert capsys.readouterr().err == f"onnxlab: There is no file {tmp_path / 'missing.onnx'}.\n"
    assert not list(tmp_path.iterdir())
