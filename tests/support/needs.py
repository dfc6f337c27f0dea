"""What some tests need from the machine."""

import os

import pytest


def missing(reason):
    """Skip the test, except in CI, which installs everything and so must run everything."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
