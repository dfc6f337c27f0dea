from functools import cache

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxruntime.quantization import QuantType

import onnxlab as ol
from tests.support.models import assert_valid, distance, in_reference, in_runtime, names, parse, text
from tests.support.quantized import net, quantize, with_weights

MODEL, INPUTS = net()
FORMS = {
    "QDQ": ("QDQ", {}),
    "QDQ, int8 by channel": ("QDQ", {"per_channel": True, "activation_type": QuantType.QInt8}),
    "QDQ, float weights": ("QDQ", {"extra_options": {"AddQDQPairToWeight": True}}),
    "operators": ("QOperator", {}),
    "operators by channel": ("QOperator", {"per_channel": True}),
    "dynamic": ("dynamic", {"weight_type": QuantType.QUInt8}),
    "dynamic by channel": ("dynamic", {"per_channel": True, "op_types_to_quantize": ["MatMul"]}),
}


@cache
def twin(form):
    return quantize(MODEL, INPUTS, FORMS[form][0], **FORMS[form][1])


def error(model, inputs=INPUTS, reference=MODEL):
    return distance(in_runtime(reference, inputs)[0], in_runtime(model, inputs)[0])


def integer_ops(model):
    return [node.op for node in model.nodes if node.op.startswith("Q") or "uantize" in node.op or "Integer" in node.op]


@pytest.mark.parametrize("form", FORMS)
def test_all_layers_with_the_reference_give_the_float_model_back(form):
    before = twin(form).to_proto()
    result = twin(form).dequantize(twin(form).nodes, reference=MODEL)
    assert_valid(result)
    assert integer_ops(result) == []
    # Louder inputs than it was calibrated on pass the Clip's end, which the quantizer folded in.
    assert error(result, {"x": 4 * INPUTS["x"]}) < 1e-5 < error(twin(form))
    assert not [tensor for tensor in result.to_proto().graph.initializer if tensor.data_type in (2, 3, 6)]
    assert twin(form).to_proto() == before


@pytest.mark.parametrize("form", FORMS)
def test_without_a_reference_the_weights_stay_rounded_and_the_activations_come_back(form):
    result = twin(form).dequantize(twin(form).nodes)
    assert_valid(result)
    assert integer_ops(result) == []
    assert {"Relu", "Clip"} <= {node.op for node in result.nodes}
    assert (error(result) > 1e-4) == (form != "QDQ, float weights")
    assert error(result) < 0.1


@settings(max_examples=25)
@given(st.sampled_from(list(FORMS)), st.sets(st.sampled_from(names(MODEL.nodes))), st.booleans())
def test_any_layers_give_a_valid_model_and_the_rest_can_follow(form, chosen, backwards):
    some = twin(form).dequantize(sorted(chosen, reverse=backwards), reference=MODEL)
    onnx.checker.check_model(some.to_proto(), full_check=True)
    assert error(some) < 0.2
    rest = some.dequantize(some.nodes, reference=MODEL)
    assert integer_ops(rest) == []
    assert error(rest) < 1e-5


@pytest.mark.parametrize(("form", "layer"), [("QDQ", "hidden"), ("operators", "hidden"), ("dynamic", "conv2")])
def test_a_layer_ends_as_if_the_quantizer_had_excluded_it(form, layer):
    excluded = quantize(MODEL, INPUTS, FORMS[form][0], nodes_to_exclude=[layer], **FORMS[form][1])
    result = twin(form).dequantize(layer, reference=MODEL)
    assert sorted(integer_ops(result)) == sorted(integer_ops(excluded))
    assert error(result, reference=excluded) < 1e-5


def test_any_node_of_a_dynamic_layer_stands_for_it():
    quantized = twin("dynamic")
    parts = [node for node in quantized.nodes if node.name.startswith(("hidden", "m_output", "l_Q"))]
    assert len(parts) == 5
    expected = quantized.dequantize("hidden").to_proto()
    assert all(quantized.dequantize(node).to_proto() == expected for node in parts)


@pytest.mark.parametrize(
    ("graph", "shapes", "inputs"),
    [
        ("(int64[3] x) => (float[3,4] y) { [g] e = Gather (w, x) y = Tanh (e) }", {"w": (9, 4)}, np.array([1, 8, 2])),
        (
            "(float[5,1,3] x) => (float[5,1,1,4] y) { [g] y = LSTM <hidden_size = 4> (x, w, r) }",
            {"w": (1, 16, 3), "r": (1, 16, 4)},
            np.ones((5, 1, 3), np.float32),
        ),
        (
            "(float[2,4] x) => (float[2,4] y) { [g] y = Gemm <transB = 1> (x, w, b) }",
            {"w": (4, 4), "b": (4,)},
            np.ones((2, 4), np.float32),
        ),
    ],
    ids=["table", "LSTM", "square Gemm"],
)
def test_other_dynamic_layers(graph, shapes, inputs):
    model = with_weights(f"g {graph}", shapes)
    quantized = quantize(model, None, "dynamic")
    assert integer_ops(quantized)
    exact, rounded = quantized.dequantize("g", reference=model), quantized.dequantize(quantized.nodes)
    assert integer_ops(exact) == integer_ops(rounded) == []
    assert error(exact, {"x": inputs}, model) < 1e-6 < error(rounded, {"x": inputs}, model) < 0.02


@pytest.mark.parametrize("zeros", [True, False])
def test_four_bit_weights_give_what_the_runtime_computes(zeros):
    rng, proto = np.random.default_rng(0), onnx.parser.parse_model(text("g (float[2,40] x) => (float[2,3] y) {}"))
    weights = {"w": rng.integers(0, 256, (3, 3, 8), np.uint8), "s": rng.uniform(0.1, 1, (3, 3)).astype(np.float32)}
    weights |= {"z": rng.integers(0, 256, (3, 2), np.uint8)} if zeros else {}
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    sizes = {"K": 40, "N": 3, "bits": 4, "block_size": 16}
    proto.graph.node.append(
        onnx.helper.make_node("MatMulNBits", ["x", *weights], ["y"], "m", "", "com.microsoft", **sizes)
    )
    proto.opset_import.add(domain="com.microsoft", version=1)
    model, inputs = ol.load(proto), {"x": rng.normal(size=(2, 40)).astype(np.float32)}
    result = model.dequantize("m")
    assert [node.op for node in result.nodes] == ["MatMul"]
    assert error(result, inputs, model) < 1e-5


def test_blocks_of_a_weight_in_a_branch():
    model = parse(
        """g (float[2,4] x, bool c) => (float[2,2] y)
        <int8[4,2] w = {1, 2, 3, 4, 5, 6, 7, 8}, float[2,2] s = {0.5, 1, 2, 4}> {
          y = If (c) <then_branch = t () => (float[2,2] a) {
            d = DequantizeLinear <axis = 0, block_size = 2> (w, s)
            [product] a = MatMul (x, d)
          }, else_branch = e () => (float[2,2] b) { b = Gemm <transB = 1> (x, x) }>
        }""",
        21,
    )
    result, inputs = model.dequantize("product"), {"x": np.ones((2, 4), np.float32), "c": np.array(True)}
    assert integer_ops(result) == []
    np.testing.assert_allclose(in_runtime(result, inputs)[0], in_reference(model, inputs)[0])


def test_what_cannot_change_is_left_alone_and_says_why():
    model = parse(
        """g (float[4] x, uint8[2,2] q) => (float[4] y, int32[2,2] z) <float a = {0.1}, float b = {0.2}> {
          [tanh] t = Tanh (x)
          i = QuantizeLinear (t, a)
          [doubling] y = DequantizeLinear (i, b)
          [bare] z = MatMulInteger (q, q)
        }"""
    )
    result = model.dequantize(["tanh", "doubling", "bare"])
    assert result.to_proto() == model.to_proto()
    assert {(change.node, change.applied) for change in result.changes} == {
        (n, False) for n in ("tanh", "doubling", "bare")
    }


def test_a_reference_with_other_weights_is_not_trusted():
    other = with_weights("g (float[2,8] x) => (float[2,6] y) { [hidden] y = MatMul (x, w3) }", {"w3": (8, 6)})
    result = twin("dynamic").dequantize("hidden", reference=other)
    assert result.to_proto() == twin("dynamic").dequantize("hidden").to_proto()
    assert any(change.kind == "rounded_weight" for change in result.changes)
    with pytest.raises(ol.TransformError, match="shares no output"):
        twin("dynamic").dequantize("hidden", reference=parse("g (float[2] x) => (float[2] z) { z = Relu (x) }"))
    with pytest.raises(ol.InputError, match="Did you mean"):
        twin("dynamic").dequantize("hiden_quant", reference=MODEL)


@pytest.mark.parametrize("form", FORMS)
def test_a_quantized_model_has_no_problem_and_its_true_shapes(form):
    model = twin(form)
    assert model.check() == []
    tensors = [tensor for node in model.nodes for tensor in node.outputs]
    found = model.run(INPUTS, outputs=tensors)
    assert [t.name for t in tensors if t.shape is not None and t.shape != found[t.name].shape] == []
