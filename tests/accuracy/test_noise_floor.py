import numpy as np
import onnxruntime as ort
import pytest

import onnxlab as ol
from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.accuracy.noise_floor import noise_floor
from onnxlab.runtime.devices import CPU
from tests.support.models import note_kinds
from tests.support.quantized import with_weights

# The optimizer folds the Mul into the weights, which moves the last bit.
GRAPH = """g (float[1,4,8,8] x) => (float[1,4,8,8] y, float[1,4,8,8] calm) <float gain = {GAIN}> {
  c = Conv (x, w)  m = Mul (c, k)  calm = Tanh (m)  a = Abs (m)  phase = Mul (a, gain)  [wave] s = Sin (phase)
  y = Neg (s)
}"""
INPUTS = {"x": np.random.default_rng(0).normal(size=(1, 4, 8, 8)).astype(np.float32)}


def wave(gain):
    return with_weights(GRAPH.replace("GAIN", str(gain)), {"w": (4, 4, 1, 1), "k": (4, 1, 1)})


def in_runtime(model, level):
    options = ort.SessionOptions()
    options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
    return ort.InferenceSession(model.to_proto().SerializeToString(), options).run(["y"], INPUTS)[0]


@pytest.mark.parametrize("optimizes", [True, False])
def test_a_reference_that_differs_from_itself_says_so_first_and_names_the_node(optimizes, tmp_path):
    model = wave(1e7)
    report = ol.compare(model, model, INPUTS, reference_optimize=optimizes)
    fused, unfused = (in_runtime(model, level).ravel() for level in ("ORT_ENABLE_ALL", "ORT_DISABLE_ALL"))
    assert report.noise_floor == pytest.approx(np.linalg.norm(fused - unfused) / np.linalg.norm(fused), rel=1e-3)
    assert (report.note_data[0].kind, report.note_data[0].nodes) == ("noise_floor", ("wave",))
    for text in (repr(report), report._repr_html_(), report.save(tmp_path / "report.html").read_text()):
        assert text.index("No other device") < text.lower().index("ok: error" if "<Report" in text else "ok</b>")


def test_the_floor_is_in_the_chosen_outputs_and_metric():
    model = wave(1e7)
    calm = ol.compare(model, model, INPUTS, outputs="calm")
    assert 0 < calm.noise_floor < 1e-5
    assert "noise_floor" not in note_kinds(calm)
    constant = ol.compare(model, model, INPUTS, metric=lambda a, b: 1.0)
    assert constant.noise_floor == 1
    assert "noise_floor" not in note_kinds(constant)


def test_a_low_floor_loads_no_optimized_graph(monkeypatch):
    monkeypatch.delattr("onnxlab.accuracy.noise_floor.optimized")
    error, finding = noise_floor(OutputEvaluator(wave(1.0)._ir, INPUTS, CPU, 1e-2, None), 0)
    assert 0 < error < 1e-5
    assert finding is None
