import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.support.jupyter import CHROMIUM_FLAGS, Notebook, find_chromium, onnxlab_open
from tests.support.models import tower
from tests.support.needs import missing


@pytest.fixture(scope="package")
def folder(tmp_path_factory, block):
    folder = tmp_path_factory.mktemp("lab")
    block.model.save(folder / "block.onnx")
    np.savez(folder / "inputs.npz", **block.inputs)
    tower(6).save(folder / "tower.onnx")
    return folder


@pytest.fixture(scope="package")
def browser():
    chromium = find_chromium() or missing("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="package")
def address(folder, browser):
    with onnxlab_open(folder, "block.onnx", "--inputs", "inputs.npz") as address:
        shutil.copy(folder / "explore-block.ipynb", folder / "written.ipynb")  # Tests type over its cell.
        yield address


@pytest.fixture(scope="package")
def session(browser, address):
    return Notebook(browser, address)


@pytest.fixture
def notebook(session):
    """Whatever a test does, the page logs no error and asks nothing of another host."""
    session.errors.clear()
    yield session
    assert session.errors == []
    assert session.hosts - {None} == {"127.0.0.1"}  # A blob or data URL has no host.
