import networkx as nx
import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import names, parse, tower
from tests.support.strategies import graphs
from tests.support.widgets import boxes, press, shown, tell


@pytest.fixture
def lab():
    return ol.explore(tower(6).set_attribute("/layer.2/LeakyRelu", "alpha", 0.255).cast("float16", "/layer.4/Neg"))


@pytest.mark.parametrize(
    ("text", "total"),
    [
        ("LAYER.1/", 5),
        ("layer*add", 6),
        ("op:Relu", 0),
        ("relu alpha=", 6),
        ("alpha=0.25", 5),
        ("alpha = 0.255", 1),
        ("dtype: float16 neg", 1),
        ("to=float16", 1),
        ("dtype:f16 neg", 1),
        ("t0", 2),
        ("w3", 1),
        ("  ", 0),
        ("([\\", 0),
    ],
)
def test_search(lab, text, total):
    assert tell(lab, "search", text=text)[0]["total"] == total


@settings(max_examples=25)
@given(graphs(), st.data())
def test_between_is_the_nodes_on_all_paths(model, data):
    network, lab = model.to_networkx(), ol.explore(model)
    lab.selection = ends = [data.draw(st.sampled_from(list(network))) for _ in range(2)]
    tell(lab, "grow", rule="between")
    paths = (path for a, b in (ends, ends[::-1]) for path in nx.all_simple_paths(network, a, b))
    assert set(names(lab.selection)) == {*ends, *(node for path in paths for node in path)}


@pytest.mark.parametrize("scoped", [True, False])
def test_the_same_place_in_every_block(scoped):
    lab = ol.explore(tower(50, scoped=scoped))
    lab.selection = lab.model.nodes[7]
    tell(lab, "grow", rule="twins")
    assert lab.selection == lab.model.select(op="Neg")


def test_a_rule_that_does_not_apply_says_why(block):
    lab = ol.explore(block.model)
    assert tell(lab, "grow", rule="upstream")[0]["text"] == "Select a node first."
    lab.selection = "/Add"
    assert "no repeated block" in tell(lab, "grow", rule="twins")[0]["text"]


def test_a_hidden_node_shows_once_it_is_looked_for():
    lab = ol.explore(parse("g (float[N] x) => (float[N] y) { [size] s = Shape (x) y = Reshape (x, s) }"))
    assert "node:size" not in boxes(lab)
    tell(lab, "go", node="size")
    assert "node:size" in boxes(lab)


def test_a_call_opens_its_function():
    lab = ol.explore(
        parse("""g (float[2] x) => (float[2] y) { [call] y = local.twice (x) }
        <domain: "local", opset_import: ["" : 18]> twice (i) => (o) { [inner] j = Relu (i) o = Add (j, j) }""")
    )
    tell(lab, "toggle", ids=["node:call"])
    assert names(lab.selection) == ["inner"]


def test_a_focus_outlasts_a_cast(lab):
    tell(lab, "enter", id="group:/layer.1")
    press(lab, "Cast to float16")
    assert boxes(lab)["node:/layer.1/Neg"] == ["Neg", "f16"]
    assert "group:/layer.3" not in boxes(lab)


def test_a_large_weight_is_sampled_until_all_is_asked_for():
    values = np.zeros((1100, 1000), np.float32)
    values[9, 999] = 7e4
    proto = parse("g (float[1,1100] x) => (float[1,1000] y) { [mm] y = MatMul (x, w) }").to_proto()
    proto.graph.initializer.append(onnx.numpy_helper.from_array(values, "w"))
    lab = ol.explore(proto)
    lab.selection = "mm"
    assert "≥ 0mean 0, std 0zeros: 524,288From a sample of 524,288. Read all 1,100,000" in shown(lab)
    tell(lab, "tensor", name="w", whole=True)
    assert "zeros: 1,099,999; too large for float16: 1" in shown(lab)
    assert "MatMul, as of opset" in shown(lab)


def test_colours_from_numbers_words_and_a_series(lab):
    lab.color_by({node: index for index, node in enumerate(lab.model.select(scope="layer.0"))}, combine="mean")
    assert (boxes(lab)["group:/layer.0"][-1], boxes(lab)["group:/layer.1"][-1]) == ("2", "f32")
    lab.color_by(pd.Series({"/layer.0/Neg": "cpu", "/layer.0/Add": "gpu", "/layer.1/Add": "gpu"}))
    assert (boxes(lab)["group:/layer.0"][-1], boxes(lab)["group:/layer.1"][-1]) == ("2 kinds", "gpu")
    lab.color_by({"/layer.0/Neg": np.float32("nan"), "/layer.0/Add": 1, "/layer.1/Add": np.inf})
    assert (boxes(lab)["group:/layer.0"][-1], boxes(lab)["group:/layer.1"][-1]) == ("NaN", "inf")
    lab.color_by(None)
    assert lab._graph.scene["colourings"] == ["op", "dtype"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"/layer.0/neg": 1}, "Did you mean '/layer.0/Neg'"),
        ({"/layer.0/Neg": np.ones(3)}, "many values"),
        ([1], "mapping"),
    ],
)
def test_bad_colours_are_refused(lab, values, message):
    with pytest.raises(ol.InputError, match=message):
        lab.color_by(values)


def test_a_diff_opens_with_its_removed_nodes_to_inspect():
    before = tower(6)
    lab = ol.explore(ol.diff(before, before.bypass("/layer.3/Neg")))
    assert boxes(lab)["node:/layer.3/Neg"] == ["Neg", "gone"]
    tell(lab, "pick", ids=["node:/layer.3/Neg"], mode="replace")
    assert "Neg/layer.3/NegDifferences" in shown(lab)
    assert (len(lab.selection), lab.reference) == (0, before)
    press(lab, "×")
    assert "node:/layer.3/Neg" not in boxes(lab)
