import numpy as np
import pytest

import onnxlab as ol
from tests.support.models import distance, in_runtime, note_kinds
from tests.support.quantized import quantize, with_weights

LAYERS = 5


def model_with_an_outlier():
    """One weight of `dense2` is so large that the others round to 0. It meets an input that is always 0."""
    rng = np.random.default_rng(0)
    weights = {f"w{i}": rng.normal(0, 0.3, (16, 16)) for i in range(LAYERS)}
    weights["w1"][:, 0], weights["w2"][0, 0] = 0, 200
    body = " ".join(f"[dense{i}] m{i} = MatMul (t{i}, w{i}) [tanh{i}] t{i + 1} = Tanh (m{i})" for i in range(LAYERS))
    model = with_weights(f"g (float[32,16] t0) => (float[32,16] t{LAYERS}) {{ {body} }}", weights)
    return model, {"t0": rng.normal(size=(32, 16)).astype(np.float32)}


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_the_names_make_the_quantizer_give_the_same_fix(form):
    model, inputs = model_with_an_outlier()
    twin = quantize(model, inputs, form, op_types_to_quantize=["MatMul"])
    fix = ol.autocast(twin, inputs, reference=model, tolerance=0.1)
    assert (fix.ok, fix.nodes_to_exclude) == (True, ["dense2"])
    assert fix.weight_share == pytest.approx(0.8, abs=0.02)
    assert fix.model.to_proto() == twin.dequantize(fix.kept, reference=model).to_proto()
    again = quantize(model, inputs, form, op_types_to_quantize=["MatMul"], nodes_to_exclude=fix.nodes_to_exclude)
    errors = [distance(in_runtime(model, inputs)[0], in_runtime(each, inputs)[0]) for each in (fix.model, again, twin)]
    assert errors[:2] == pytest.approx([fix.error] * 2, 1e-3)
    assert errors[2] > 0.5
    assert "nodes_to_exclude=[&#x27;dense2&#x27;]" in fix._repr_html_()


def test_keep_takes_the_reference_s_names_and_a_float_model_is_refused():
    model, inputs = model_with_an_outlier()
    twin = quantize(model, inputs, "dynamic")
    assert ol.autocast(twin, inputs, reference=model, tolerance=0.1, keep="dense0").nodes_to_exclude == [
        "dense0",
        "dense2",
    ]
    assert "already_quantized" in note_kinds(ol.autocast(twin, inputs, tolerance=1))
    with pytest.raises(ol.InputError, match="no quantized layer"):
        ol.autocast(model, inputs, reference=model)
