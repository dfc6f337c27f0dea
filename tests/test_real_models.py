import math
import subprocess
import sys

import numpy as np
import onnx
import pytest

import onnxlab as ol
from onnxlab.draw.scene import first_scene
from tests.support.models import distance, in_runtime, names
from tests.support.pictures import assert_tidy, digest, drawn
from tests.support.real import ADDRESSES, INT8_MINILM, inputs_of, other_inputs, published

pytestmark = pytest.mark.download


@pytest.mark.parametrize("name", ADDRESSES)
def test_the_picture_is_the_same_in_another_process(name):
    here = digest(published(name))
    # Another process hashes strings differently, which would show an order that hangs on a set.
    code = f"import onnxlab as ol; from tests.support.pictures import *; print(digest(ol.load({ADDRESSES[name]!r})))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == here


@pytest.mark.parametrize("name", ADDRESSES)
def test_the_picture_is_tidy_closed_and_open(name, real):
    model = real(name)
    model.check()
    assert_tidy(first_scene(model.to_networkx(), types=model._catalog.type_so_far))
    outline, scene = drawn(model)
    assert_tidy(scene)
    stacks = {"minilm": "layer ×6", "kokoro": "resblocks ×3", "piper": "block ×6"}
    assert stacks[name] in [item.title for item in outline.items.values()]


@pytest.mark.parametrize(("name", "low", "high"), [("minilm", 2e-3, 4e-3), ("piper", 1e-2, 1e-1)])
def test_the_float16_cast_is_valid_runs_in_onnx_runtime_and_has_the_known_error(name, low, high, real, tmp_path):
    model = real(name)
    half = model.cast("float16")
    path = half.save(tmp_path / "half.onnx")
    onnx.checker.check_model(path, full_check=True)
    assert np.isfinite(in_runtime(path, inputs_of(name))[0]).all()
    (result,) = half.run(inputs_of(name)).values()
    assert low < distance(in_runtime(model, inputs_of(name))[0], result) < high


@pytest.mark.slow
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
    phase = "/decoder/decoder/generator/Atan_output_0"
    assert np.isnan(half.run(inputs, outputs=[phase])[phase]).any()
    assert np.isfinite(model.cast("float16", keep=report.culprits[0].keep).run(inputs, outputs=[phase])[phase]).all()
    assert "sum_overflow" in {culprit.cause.kind for culprit in report.culprits}  # In its instance norms, on CUDA.
    repaired = model.cast("float16", keep={node for culprit in report.culprits for node in culprit.keep})
    assert np.isfinite(repaired.run(inputs)["waveform"]).all()
    path = repaired.save(tmp_path / "half.onnx")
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


@pytest.mark.slow
def test_dequantizing_the_first_findings_beats_layers_drawn_at_random(real):
    model, inputs = real("minilm"), {name: value[:2, :32] for name, value in inputs_of("minilm").items()}
    twin, expected = ol.load(INT8_MINILM), in_runtime(model, inputs)[0]
    ranked = [culprit.node for culprit in ol.compare(model, twin, inputs).culprits]
    layers, rng = names(twin.select(op="MatMulInteger")), np.random.default_rng(0)
    choices = [ranked[:4], *(rng.choice(layers, 4, replace=False).tolist() for _ in range(3))]
    first, *drawn = (distance(expected, in_runtime(twin.dequantize(c, reference=model), inputs)[0]) for c in choices)
    assert first < min(drawn)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "share"), [("minilm", 0.99), ("piper", 0.55), ("kokoro", 0.76)])
def test_autocast_reaches_the_known_share_and_holds_on_other_inputs(name, share, real, tmp_path):
    fix = ol.autocast(real(name), inputs_of(name))
    assert (fix.ok, fix.weight_share > share) == (True, True)
    assert np.isfinite(in_runtime(fix.model.save(tmp_path / "fix.onnx"), inputs_of(name))[0]).all()
    session, others = real(name).session(), [other_inputs(name, seed) for seed in range(1, 11)]
    errors = sorted(distance(session.run(None, each)[0], *fix.model.run(each).values()) for each in others)
    assert errors[-2] <= fix.tolerance
    assert errors[-1] <= 2 * fix.tolerance
