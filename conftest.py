"""What holds for the tests and the notebooks alike."""

import gc

import pytest

from tests.support.notebooks import DOWNLOADS
from tests.support.real import reach

LONGEST = ("test_real_models", "browser", "test_onnx_node_tests", "08_real_model", "test_install", "test_notebooks")

gc.set_threshold(50_000)  # At the default, walking the large graphs that stay alive takes 5% of the time.


def _group(item):
    return "browser" if item.get_closest_marker("browser") else item.path.stem


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups, and before -m selects.
def pytest_collection_modifyitems(items):
    """A notebook's cells share a kernel, and the browser tests a server, so each lot goes to one worker.

    The longest lots start first, so that the workers end together.
    """
    items.sort(key=lambda item: _group(item) not in LONGEST)
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
        if item.path.name == DOWNLOADS:
            item.add_marker("download")


def pytest_runtest_setup(item):
    if item.path.name == DOWNLOADS:
        reach("piper")
