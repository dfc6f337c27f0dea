"""What nbval does not see: the exercises, the pictures, and that it would notice a changed result."""

import ast
import re
import subprocess
import sys

import matplotlib.pyplot as plt
import nbformat
import pytest

from onnxlab.infer import rules
from tests.support.notebooks import DOWNLOADS, FOLDER
from tests.support.real import reach

pytestmark = pytest.mark.integration

COURSE = sorted(FOLDER.glob("*.ipynb"))[1:]


def cells(path):
    return nbformat.read(path, 4).cells


def last_value(source, scope):
    *statements, last = ast.parse(source).body
    exec(compile(ast.Module(statements, []), "<cell>", "exec"), scope)
    return eval(compile(ast.Expression(last.value), "<cell>", "eval"), scope)


@pytest.mark.parametrize(
    "path", [pytest.param(p, id=p.stem, marks=[pytest.mark.download] * (p.name == DOWNLOADS)) for p in COURSE]
)
def test_each_exercise_takes_its_folded_solution_and_no_idle_answer(path, monkeypatch):
    if path.name == DOWNLOADS:
        reach("piper")
    monkeypatch.setattr(rules, "REGISTERED", {})
    every, scope, solved = cells(path), {"display": lambda *_: None}, 0
    for cell, after in zip(every, [*every[1:], None], strict=True):
        if cell.cell_type != "code" or "shows" in cell.metadata.get("tags", ()):
            continue
        if "answer = ..." not in cell.source:
            exec(cell.source, scope)
            continue
        (solution,) = re.findall(r"<details>.*?```python\n(.*?)```", after.source, re.DOTALL)
        for answer, is_right in (("answer = 0", False), ("answer = []", False), (solution, True)):
            marks = last_value(cell.source.replace("answer = ...", answer), scope)
            assert marks.ok == is_right, marks
        solved += 1
    plt.close("all")
    assert solved >= 2


@pytest.mark.parametrize("path", COURSE, ids=lambda path: path.stem)
def test_a_notebook_asks_a_question_starts_with_a_picture_and_is_small(path):
    title, code = cells(path)[:2]
    assert title.source.splitlines()[0].endswith("?")
    data = [output.get("data", {}) for output in code.outputs]
    assert any("image/png" in entry or re.search("<img|<table", entry.get("text/html", "")) for entry in data)
    assert path.stat().st_size < 1_000_000
    assert "widget-view" not in path.read_text(encoding="utf-8")


def test_a_changed_result_fails_and_a_changed_time_does_not(tmp_path):
    def cell(source, text):
        return nbformat.v4.new_code_cell(
            source, execution_count=1, outputs=[nbformat.v4.new_output("stream", text=text)]
        )

    notebook = nbformat.v4.new_notebook(cells=[cell("print('1.5 ms')", "20 ms\n"), cell("print(65504)", "65505\n")])
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    command = [sys.executable, "-m", "pytest", "-c", "pyproject.toml", "-p", "no:cacheprovider", tmp_path]
    printed = subprocess.run(command, cwd=FOLDER.parent, capture_output=True, text=True).stdout
    assert "1 failed, 1 passed" in printed
    assert "65505" in printed
