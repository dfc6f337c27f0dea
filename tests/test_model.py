import doctest
import subprocess
import sys

import numpy as np
import pytest

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, names, parse

MODEL = parse("""g (float[N,4] x, float[4] w) => (float[N,4] y) <float[4] w = {1, 2, 3, 4}, float top = {6}> {
    [scale] a = Mul (x, w)
    [clip] b = Clip (a, , top)
    [call] c = local.Twice (b)
    [leak] y = LeakyRelu <alpha = 0.5> (c) }
    <domain: "local", opset_import: ["" : 18]> Twice (p) => (q) { [double] q = Add (p, p) }""")


def test_nodes_show_their_parts():
    assert names(MODEL.nodes) == ["scale", "clip", "call", "leak", "double"]
    _, clip, call, leak, _ = MODEL.nodes
    assert [tensor and tensor.name for tensor in clip.inputs] == ["a", None, "top"]
    assert (call.op, call.domain, dict(leak.attributes)) == ("Twice", "local", {"alpha": 0.5})


def test_tensors_have_inferred_types_and_inputs_leave_weights_out():
    assert names(MODEL.inputs) == ["x"]
    assert (MODEL.tensor("c").dtype, MODEL.tensor("c").shape, MODEL.tensor("c").value) == (np.float32, ("N", 4), None)


def test_a_weight_cannot_be_written():
    with pytest.raises(ValueError, match="read-only"):
        MODEL.tensor("w").value[0] = 9


def test_a_transform_leaves_its_model_alone_and_shares_what_it_did_not_change(block):
    before = block.model.to_proto()
    half = block.model.cast("float16", block.model.select(scope="mlp"))
    assert block.model.to_proto() == before
    assert np.shares_memory(*(model.tensor("attention.key.weight").value for model in (block.model, half)))


def test_graphsurgeon_gets_a_graph_of_its_own_and_can_hand_it_back(unet):
    graph = unet.model.to_graphsurgeon()
    graph.nodes[-1].op = "Tanh"
    assert unet.model.nodes[-1].op == "Sigmoid"
    edited, plain = (in_runtime(model, unet.inputs)[0] for model in (ol.load(graph), unet.model))
    np.testing.assert_allclose(edited, np.tanh(np.log(plain / (1 - plain))), atol=1e-4)


def test_the_examples_are_valid_and_the_same_each_time(block, unet):
    for example, again in ((block, ol.examples.transformer_block()), (unet, ol.examples.unet())):
        assert_valid(example.model)
        assert example.model.to_proto() == again.model.to_proto()


def test_the_docstrings_examples_run():
    import onnxlab.model
    from onnxlab.course import _check
    from onnxlab.infer import rules, tensor_type

    results = [doctest.testmod(module) for module in (onnxlab.model, ol.examples, rules, tensor_type, _check)]
    assert all(result.attempted and not result.failed for result in results)


def test_every_public_name_resolves():
    assert all(getattr(ol, name) is not None for name in ol.__all__)


@pytest.mark.parametrize("work", ["", "ol.load(ol.examples.unet().model.to_proto()).nodes"])
def test_no_widget_plotting_or_runtime_library_loads_before_it_is_needed(work):
    heavy = ["ipywidgets", "anywidget", "matplotlib", "onnxruntime", "pandas"]
    code = f"import sys, onnxlab as ol; {work or 'pass'}; print([name for name in {heavy} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
