import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from tests.support.jupyter import CHROMIUM_FLAGS, Notebook, find_chromium, onnxlab_open
from tests.support.needs import missing


@pytest.fixture(scope="module")
def folder(tmp_path_factory, block):
    folder = tmp_path_factory.mktemp("lab")
    block.model.save(folder / "block.onnx")
    np.savez(folder / "inputs.npz", **block.inputs)
    return folder


@pytest.fixture(scope="module")
def session(folder):
    chromium = find_chromium() or missing("Chromium is not on the PATH.")
    with onnxlab_open(folder, "block.onnx", "--inputs", "inputs.npz") as address, sync_playwright() as playwright:
        yield Notebook(playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS), address)


@pytest.fixture
def notebook(session):
    """Whatever a test does, the page logs no error and asks nothing of another host."""
    session.errors.clear()
    yield session
    assert session.errors == []
    assert session.hosts - {None} == {"127.0.0.1"}  # A blob or data URL has no host.
