import pytest

from onnxlab.cli import learn, main


@pytest.fixture
def opened(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    paths = []
    monkeypatch.setattr(learn, "start_lab", lambda path, options: paths.append(path) or 0)
    return paths


def test_a_second_start_keeps_a_learner_s_work_and_brings_back_what_is_missing(opened, tmp_path, capsys):
    assert main(["learn"]) == 0
    assert opened == [tmp_path / "onnxlab-course/01_anatomy.ipynb"]
    opened[0].write_text("my answers")
    (numbers := opened[0].with_name("04_numbers.ipynb")).unlink()
    assert main(["learn"]) == 0
    assert (opened[0].read_text(), numbers.is_file()) == ("my answers", True)
    assert "Copied 1 of 9" in capsys.readouterr().out


def test_a_file_is_no_folder(opened, tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert (main(["learn", "notes"]), opened) == (2, [])
    assert "Name another folder" in capsys.readouterr().err
