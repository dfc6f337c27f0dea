from functools import cache

import matplotlib
import pytest
from hypothesis import settings

import onnxlab as ol
from onnxlab.runtime import runner
from tests.support.models import parse
from tests.support.needs import missing
from tests.support.real import published

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def block():
    return ol.examples.transformer_block()


@pytest.fixture(scope="session")
def unet():
    return ol.examples.unet()


@pytest.fixture(scope="session")
def real():
    """A published model by its short name. It is loaded, and its types are inferred, once."""
    return cache(published)


@pytest.fixture(scope="session")
def webgpu():
    try:
        parse("g (float[2] x) => (float[2] y) { y = Relu (x) }").run(device="webgpu")
    except ol.DeviceError as error:
        missing(str(error))
    return "webgpu"


@pytest.fixture
def in_process(monkeypatch):
    """Sessions live in the test's process, where it can watch and replace ONNX Runtime."""
    monkeypatch.setattr(runner, "WorkerRunner", runner.LocalRunner)
