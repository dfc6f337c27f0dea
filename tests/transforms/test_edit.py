import numpy as np
import onnx_graphsurgeon as gs
import pytest

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, names, parse

MODEL = parse(
    "g (float[2,3] x) => (float[2,3] y) <float[3] w = {1, 2, 3}> { [scale] a = Mul (x, w) [last] y = Relu (a) }"
)


def test_a_changed_weight_reaches_the_new_model_only(unet):
    def silence(graph):
        graph.tensors()["head.conv.weight"].values *= 0

    edited = unet.model.edit(silence)
    assert [(c.node, c.kind) for c in edited.changes] == [("/head/conv/Conv", "weight_changed")]
    assert np.ptp(in_runtime(edited, unet.inputs)[0]) == 0 < np.ptp(in_runtime(unet.model, unet.inputs)[0])
    assert np.shares_memory(*(model.tensor("middle.conv1.weight").value for model in (unet.model, edited)))


def test_new_nodes_are_sorted_and_a_new_output_gets_its_type():
    def add_sum(graph):
        total = gs.Variable("total")
        graph.nodes.insert(0, gs.Node("ReduceSum", "sum", inputs=[graph.outputs[0]], outputs=[total]))
        graph.outputs.append(total)

    edited = MODEL.edit(add_sum)
    assert_valid(edited)
    assert (names(edited.nodes), edited.outputs[1].shape) == (["scale", "last", "sum"], (1, 1))


def test_an_outdated_output_shape_is_corrected():
    edited = MODEL.edit(lambda graph: setattr(graph.nodes[1], "op", "Transpose"))
    assert_valid(edited)
    assert edited.outputs[0].shape == (3, 2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda graph: setattr(graph.nodes[1], "op", "Not"), "Not 'last'"),
        (lambda graph: graph.nodes[0].inputs.__setitem__(0, graph.outputs[0]), "cycle"),
        (lambda graph: graph.nodes[1].inputs.__setitem__(0, gs.Variable("ghost")), "'ghost'"),
    ],
)
def test_an_edit_that_breaks_the_model_is_refused(change, cause):
    with pytest.raises(ol.TransformError, match=cause):
        MODEL.edit(change)


def test_an_operator_of_one_s_own_is_allowed():
    assert MODEL.edit(lambda graph: setattr(graph.nodes[1], "op", "MyPlugin")).nodes[1].op == "MyPlugin"


def test_a_broken_model_can_be_fixed():
    broken = parse("g (float[2] x) => (float[2] y) { y = Add (x, ghost) }")
    assert broken.edit(lambda graph: graph.nodes[0].inputs.__setitem__(1, graph.inputs[0])).check() == []


def test_what_graphsurgeon_loses_or_doubles_is_as_it_was():
    model = parse("""g (float[2] w, float[2] x, bool c, optional(float[2]) o) => (float[2] y, bool has)
        <float[2] w = {1, 2}, float[2] inner = {3, 4}, float[2] unread = {5, 6}> {
        a = Mul (x, w) has = OptionalHasElement (o)
        y = If (c) <then_branch = t () => (float[2] p) { p = Add (a, inner) },
                    else_branch = e () => (float[2] q) { q = Sub (w, inner) }> }""")
    before, after = model.to_proto(), model.edit(lambda graph: None).to_proto()
    for proto in (before, after):
        proto.graph.initializer.sort(key=lambda weight: weight.name)
        del proto.graph.value_info[:]
    assert after == before
