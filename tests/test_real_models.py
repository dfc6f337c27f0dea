import math

import numpy as np
import onnx
import pytest

import onnxlab as ol
from tests.support.models import in_runtime
from tests.support.pictures import assert_tidy, drawn
from tests.support.real import ADDRESSES, inputs_of

pytestmark = pytest.mark.download


@pytest.mark.parametrize("name", ADDRESSES)
def test_the_picture_is_tidy_with_every_group_open(name, real):
    assert_tidy(drawn(real(name))[1])


@pytest.mark.parametrize(("name", "low", "high"), [("minilm", 2e-3, 4e-3), ("piper", 1e-2, 1e-1)])
def test_the_float16_cast_is_valid_runs_in_onnx_runtime_and_has_the_known_error(name, low, high, real, tmp_path):
    model = real(name)
    half = model.cast("float16")
    path = half.save(tmp_path / "half.onnx")
    onnx.checker.check_model(path, full_check=True)
    assert np.isfinite(in_runtime(path, inputs_of(name))[0]).all()
    assert low < ol.compare(model, half, inputs_of(name)).error < high


def test_kokoro_s_nan_is_explained_and_goes_when_the_findings_are_kept(real, tmp_path):
    model = real("kokoro")
    half = model.cast("float16")
    # Whether a bin of the spectrum rounds to exactly 0 hangs on the order of a sum, which differs between CPUs.
    samples = (inputs_of("kokoro", seed) for seed in range(8))
    inputs = next(sample for sample in samples if np.isnan(half.run(sample)["waveform"]).any())
    report = ol.compare(model, half, inputs)
    assert report.error == math.inf
    assert (report.culprits[0].node, report.culprits[0].kind) == ("/decoder/decoder/generator/STFT", "underflow")
    assert "divides 0 by 0" in report.culprits[0].message
    mended = model.cast("float16", keep=report.culprits[0].keep)
    assert np.isfinite(mended.run(inputs)["waveform"]).all()
    path = mended.save(tmp_path / "half.onnx")
    onnx.checker.check_model(path)  # The published model fails the full check: its STFT reads a tensor of rank 2.
    assert np.isfinite(in_runtime(path, inputs)[0]).all()


def test_a_table_of_positions_is_no_shape_arithmetic(real):
    assert real("minilm").to_networkx().nodes["/embeddings/position_embeddings/Gather"]["role"] == "data"


@pytest.mark.parametrize("name", ADDRESSES)
def test_every_tensor_has_a_dtype_and_a_rank(name, real):
    model = real(name)
    tensors = [tensor for node in model.nodes for tensor in node.outputs if tensor is not None]
    assert [tensor.name for tensor in tensors if tensor.dtype is None or tensor.shape is None] == []
    assert [problem.node for problem in model.check()] == ["/decoder/decoder/generator/STFT"] * (name == "kokoro")


@pytest.mark.parametrize(("name", "opset"), [("minilm", 21), ("piper", 13)])
def test_another_opset_and_simplify_keep_the_values(name, opset, real):
    model = real(name)
    result = model.to_opset(opset).simplify()
    assert len(result.nodes) < 0.8 * len(model.nodes)
    np.testing.assert_allclose(in_runtime(result, inputs_of(name))[0], in_runtime(model, inputs_of(name))[0], atol=1e-4)
