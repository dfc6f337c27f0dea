"""What holds for the tests and the notebooks alike."""

import pytest

from tests.support.notebooks import DOWNLOADS
from tests.support.real import reach


@pytest.hookimpl(tryfirst=True)  # Before xdist reads the groups, and before -m selects.
def pytest_collection_modifyitems(items):
    """A notebook's cells share a kernel, and the browser tests a server, so each lot goes to one worker."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("browser" if item.get_closest_marker("browser") else item.path.stem))
        if item.path.name == DOWNLOADS:
            item.add_marker("download")


def pytest_runtest_setup(item):
    if item.path.name == DOWNLOADS:
        reach("piper")
