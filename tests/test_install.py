"""The package as users get it: built, installed outside the checkout, and run with no Node."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from tests.support.needs import missing

ROOT = Path(__file__).parents[1]
MAIN_JOB = """
import onnxlab as ol, onnxlab.cli as cli, onnxlab.cli.open as opening, pathlib
assert ol.explore(*ol.examples.unet())._graph._esm
assert "ol.explore" in opening.write_notebook(None, None).read_text(encoding="utf-8")
import onnxlab.cli.learn as learn
assert len(learn.copy_course(pathlib.Path("course"))) == 8
assert pathlib.Path(ol.__file__).with_name("py.typed").is_file()
print(ol.__file__)
cli.main(["demo"])
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode and "No matching distribution found for hatchling" in done.stdout + done.stderr:
        missing("The build backend cannot be downloaded.")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.download
@pytest.mark.parametrize("form", ["wheel", "git"])
def test_the_main_job_runs_from_an_install(form, tmp_path):
    git = shutil.which("git") or missing("git is not installed.")
    source, site, tools = tmp_path / "source", tmp_path / "site", tmp_path / "bin"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".git", ".venv", "node_modules", ".*_cache", "*.onnx"))
    tools.mkdir()
    (tools / "git").symlink_to(git)
    (tools / "git-upload-pack").symlink_to(shutil.which("git-upload-pack"))
    bare = os.environ | {"PATH": str(tools)}
    if form == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, source, env=bare)
        (package,) = tmp_path.glob("*.whl")
    else:
        for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
            run(git, "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments, cwd=source)
        package = f"git+{source.as_uri()}"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, package, env=bare)
    printed = run(sys.executable, "-c", MAIN_JOB, cwd=tools, env=bare | {"PYTHONPATH": str(site)})
    assert f"\n{site}" in printed
    assert "overflows" in printed


def test_the_declared_dependencies_are_exactly_what_the_source_imports():
    def plain(name):
        return re.match(r"[\w-]+", name)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    statements = [node for path in (ROOT / "onnxlab").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))]
    modules = {node.module for node in statements if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in statements if isinstance(node, ast.Import) for alias in node.names}
    optional = {"huggingface_hub", "onnxruntime_ep_webgpu"}
    tops = {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - {"onnxlab"} - optional
    providers = packages_distributions() | {"google": ["protobuf"], "onnxruntime": ["onnxruntime"]}
    assert {plain(providers[top][0]) for top in tops} == set(map(plain, project["dependencies"]))
