import re
import subprocess
import sys
from pathlib import Path

import pytest

import onnxlab as ol
from onnxlab.infer import rules

pytestmark = pytest.mark.integration

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rules, "REGISTERED", {})
    scope = {}
    exec(code_of(page), scope)
    assert scope["model"].nodes


def test_every_link_leads_to_a_file():
    links = [
        (page, target) for page in PAGES for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links
    assert [target for page, target in links if not (page.parent / target).is_file()] == []


def test_the_manual_builds_strictly_and_has_every_public_name(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    page = (tmp_path / "api/index.html").read_text(encoding="utf-8")
    assert [name for name in ol.__all__ if f'id="onnxlab.{name}"' not in page] == []
