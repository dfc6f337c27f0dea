"""What the graph and the inspector say about models that are more than plain float tensors."""

import onnxlab as ol
from tests.support.models import names, parse
from tests.support.widgets import boxes, press, shown, tell

LOOP = """g (float[2] x, int64 n) => (float[2] y) {
    [before] a = Relu (x)
    [loop] y = Loop (n, , a) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t) {
        [go_on] d = Identity (c)  [count] f = Cast <to = 1> (i)  [step] t = Add (s, f) }> }"""


def test_a_sequence_does_not_pass_for_a_tensor():
    model = parse("g (seq(float[2]) s, int64 i) => (float[2] y) { [pop] t = SequenceErase (s) y = SequenceAt (t, i) }")
    lab = ol.explore(model)
    lab.selection = "pop"
    assert boxes(lab)["input:s"][1] == "seq(float32) 2"
    assert shown(lab).count("seq(float32)[2]") == 2
    assert [tag.text[:3] for tag in lab._graph.picture.tags if tag.tip.startswith("t:")] == ["seq"]


def test_a_group_with_quantized_weights_says_so():
    model = parse("""g (float[1,3] x) => (float[1,3] y) <int8[3,3] w = {1,2,3,4,5,6,7,8,9}, float s = {0.5}> {
        ["/fc/dq"] v = DequantizeLinear (w, s)  ["/fc/mm"] m = MatMul (x, v)  ["/fc/act"] y = Relu (m) }""")
    lab = ol.explore(model)
    tell(lab, "toggle", ids=["group:/fc"])
    assert "f32+i8" in boxes(lab)["group:/fc"]


def test_a_loop_s_body_is_tied_to_what_it_starts_from():
    model = parse(LOOP)
    network = model.to_networkx()
    assert network.edges["before", "step"]["tensors"] == ("a",)
    assert set(network.graph["inputs"]["n"]["nodes"]) == {"loop", "count"}
    assert set(names(model.select(name="step").upstream())) == {"before", "count", "step"}
    lab = ol.explore(model)
    lab.selection = "step"
    assert "← Loop" in shown(lab)


def test_a_flagged_node_states_its_fault(block):
    lab = ol.explore(parse("g (float[2] x, int64[2] i) => (float[2] y) { [sum] y = Add (x, i) }"))
    lab.selection = "sum"
    assert lab.model.check()[0].message in shown(lab)
    lab = ol.explore(*block)
    press(lab, "Cast to float16", "Compare", "×")
    culprit = lab._history.current.report.culprits[0]
    lab.selection = culprit.node
    assert culprit.message in shown(lab)


def test_a_weight_shows_its_values_and_variadic_inputs_their_place():
    lab = ol.explore(
        parse("""g (string[1] x) => (string[10] y) <string[9] w = {"é","b","c","d","e","f","g","h","last"}> {
            [join] y = Concat <axis = 0> (x, w) }""")
    )
    lab.selection = "join"
    assert "inputs[1]" in shown(lab)
    tell(lab, "tensor", name="w", whole=False)
    assert "['é' 'b' 'c' 'd' 'e' 'f' 'g' 'h' 'last']" in shown(lab)


def test_hidden_shape_nodes_are_counted():
    lab = ol.explore(parse("g (float[N] x, float[M] z) => (float[N] y) { s = Shape (x) y = Reshape (z, s) }"))
    assert lab._graph.scene["hidden"] == 1
    tell(lab, "shapes", shown=True)
    assert lab._graph.scene["hidden"] == 0
