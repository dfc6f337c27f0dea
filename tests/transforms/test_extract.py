import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, names, parse, sample
from tests.support.strategies import graphs, subsets


def assert_computes_its_part(model, part, inputs):
    assert_valid(part)
    values = model.run(inputs, outputs=[*part.inputs, *part.outputs])
    found = in_runtime(part, {tensor.name: values[tensor.name] for tensor in part.inputs})
    for tensor, value in zip(part.outputs, found, strict=True):
        np.testing.assert_allclose(value, values[tensor.name], atol=1e-5)


def test_a_scope_becomes_a_model_with_its_weights_and_the_tensors_at_the_cut(block):
    part = block.model.extract(block.model.select(scope="mlp"))
    assert [(t.name, t.shape) for t in part.inputs] == [("/attention_norm/Add_1_output_0", ("batch", "tokens", 64))]
    assert names(part.outputs) == ["/mlp/down/Add_output_0"]
    assert len(part.to_proto().graph.initializer) == 4
    assert_computes_its_part(block.model, part, block.inputs)


@given(graphs(), st.data())
def test_any_selection_computes_what_it_did_in_the_whole(model, data):
    assume(chosen := data.draw(subsets(model)))
    part = model.extract(chosen)
    assert set(names(part.nodes)) == set(chosen)
    assert_computes_its_part(model, part, sample(model))


BRANCHING = parse("""g (float[2] x, bool c) => (float[2] z) {
    one = Constant <value = float {1}> () two = Add (one, one) a = Relu (x)
    [if] y = If (c) <then_branch = t () => (float[2] p) { [inner] p = Mul (a, two) },
                     else_branch = e () => (float[2] q) { q = local.F (a) }>
    z = local.G (y) }
    <domain: "local", opset_import: ["" : 18]> F (u) => (v) { v = Neg (u) }
    <domain: "local", opset_import: ["" : 18]> G (u) => (v) { v = Abs (u) }""")


def test_constants_subgraphs_and_called_functions_come_along():
    part = BRANCHING.extract("if")
    assert names(part.inputs) == ["c", "a"]
    assert [function.name for function in part.to_proto().functions] == ["F"]
    assert_computes_its_part(BRANCHING, part, sample(BRANCHING))


def test_a_node_of_a_subgraph_cannot_go_alone():
    with pytest.raises(ol.TransformError, match="'inner' lies in a subgraph"):
        BRANCHING.extract("inner")


def test_a_cut_can_follow_an_operator_that_onnx_has_no_inference_for():
    model = ol.load("""<ir_version: 9, opset_import: ["" : 17, "ai.onnx.ml" : 1]> g (float[N,2] x) => (float[N,2] y) {
        s = ai.onnx.ml.Scaler <offset = [1.0, 2.0], scale = [0.5, 0.5]> (x) [act] y = Relu (s) }""")
    assert [(tensor.name, tensor.shape) for tensor in model.extract("act").inputs] == [("s", ("N", 2))]
