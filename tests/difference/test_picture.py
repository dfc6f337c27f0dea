from html import escape

import matplotlib.pyplot as plt
import networkx as nx
import pytest

import onnxlab as ol
from onnxlab.draw.differences import diff_overlay
from tests.support import hostile
from tests.support.disguise import disguised
from tests.support.models import parse

MODEL = parse("""g (float[3] x) => (float[3] y) <float[3] w = {1, 2, 3}> {
    ["/in/relu"] a = Relu (x) ["/in/scale"] b = Mul (a, w) ["/out/tanh"] c = Tanh (b) ["/out/neg"] y = Neg (c) }""")


def test_removed_nodes_are_wired_in_and_in_order():
    diff = ol.diff(MODEL, MODEL.bypass("/in/relu").bypass("/out/tanh"))
    network = diff._network()
    assert list(network.nodes(data="scope")) == list(MODEL.to_networkx().nodes(data="scope"))
    assert set(MODEL.to_networkx().edges) < set(network.edges)
    assert "/in/relu" in network.graph["inputs"]["x"]["nodes"]
    assert diff._sources == {"/in/relu": "/in/relu", "/out/tanh": "/out/tanh"}


def test_a_removed_node_takes_a_free_name_and_the_scopes_of_the_second_model():
    other, new = disguised(MODEL.bypass("/out/tanh"), "stripped")
    diff = ol.diff(MODEL, other.rename(new["/in/relu"], "/out/tanh"))
    ((vertex, name),) = diff._sources.items()
    network = diff._network()
    assert (name, network.nodes[vertex]["op"], network.nodes["/out/tanh"]["op"]) == ("/out/tanh", "Tanh", "Relu")
    assert network.nodes[vertex]["scope"] == ()
    assert list(nx.topological_sort(network)) == list(network)


def test_a_weight_counts_for_its_reader():
    def double(graph):
        graph.tensors()["w"].values *= 2

    diff = ol.diff(MODEL, MODEL.edit(double).bypass("/in/relu"))
    assert diff._notes == {
        "/in/scale": ["Weight 'w' changed: values differ, by up to 3."],
        "/in/relu": ["Removed: Relu."],
    }
    overlay = diff._overlay()
    painted = [overlay.paint(names) for names in (["/in/scale"], ["/in/relu", "/in/scale"], ["/out/neg"])]
    assert [(tone.meaning, text) for tone, text in painted] == [
        ("~ changed (edit)", "edit"),
        ("several kinds", "−1 ~1"),
        ("same", ""),
    ]
    assert list(overlay.notable) == ["/in/scale", "/in/relu"]


@pytest.mark.parametrize("size", [1, 3, 40, 20_000])
def test_badges_fit(size):
    verbs = {str(index): {"added", "removed", "changed", "retyped"} for index in range(size)}
    assert 0 < len(diff_overlay(nx.DiGraph(), verbs).paint(list(verbs))[1]) <= (5 if size == 1 else 9)


@pytest.mark.parametrize("name", hostile.NAMES)
def test_a_hostile_name_stays_text(name):
    model = hostile.named(name)
    diff = ol.diff(model, model.bypass(name).cast("float16", keep_io=False))
    assert name in diff.removed
    page = diff._repr_html_()
    assert escape(name) in page
    assert "<img src=x" not in page
    figure = diff.plot().figure
    figure.canvas.draw()
    plt.close(figure)
