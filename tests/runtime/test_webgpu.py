"""A real GPU provider, with true float16 arithmetic, as the oracle for the CPU's emulation."""

import numpy as np
import pytest

import onnxlab as ol
from tests.support.models import cases, distance, header, sample

pytestmark = pytest.mark.gpu


def test_float32_agrees_with_the_cpu(webgpu, unet):
    assert distance(unet.model.run(unet.inputs)["mask"], unet.model.run(unet.inputs, device=webgpu)["mask"]) < 1e-5


def test_float16_agrees_with_the_faithful_run(webgpu, unet):
    half = unet.model.cast("float16")
    found = half.run(unet.inputs, device=webgpu)
    assert distance(half.run(unet.inputs)["mask"], found["mask"]) < 1e-2
    assert not np.array_equal(found["mask"], unet.model.run(unet.inputs)["mask"])


def test_kernels_are_placed_on_the_device(webgpu, unet):
    nodes = unet.model.profile(unet.inputs, device=webgpu, repeats=1).nodes
    assert set(nodes[nodes.op.str.contains("Conv")].device) == {"webgpu"}


@pytest.mark.parametrize("case", cases("precision"), ids=lambda case: case.stem)
def test_the_device_shows_the_fault_that_the_emulation_predicts_and_confirms_its_fix(webgpu, case):
    model, expected = ol.load(case), header(case)
    report = ol.compare(model, model.cast("float16"), sample(model), device=webgpu)
    assert report.ok == (not expected["culprits"])
    assert report.ok or report.culprits[0].node in expected["culprits"].split("|")
    assert ol.compare(model, ol.autocast(model, sample(model)).model, sample(model), device=webgpu).ok


def test_autocast_proves_its_fix_on_the_device(webgpu, block):
    fix = ol.autocast(*block, device=webgpu)
    assert fix.ok
    assert "Ran on webgpu." in fix.notes
    assert (
        distance(block.model.run(block.inputs)["hidden"], fix.model.run(block.inputs, device=webgpu)["hidden"]) < 1e-2
    )
