import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import names, parse
from tests.support.strategies import graphs

MODEL = parse("""g (float[2] x) => (float[2] y, int64[1] s) {
    ["/enc/layer.1/Relu"] a = Relu (x)
    ["/enc/layer.10/Relu"] b = Relu (a)
    ["/dec/enc/Neg"] y = Neg (b)
    [size] s = Shape (a) }""")


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ({"op": "Relu"}, ["/enc/layer.1/Relu", "/enc/layer.10/Relu"]),
        ({"op": ["Neg", "Shape"]}, ["/dec/enc/Neg", "size"]),
        ({"name": "*.10/*"}, ["/enc/layer.10/Relu"]),
        ({"scope": ["dec", "layer.1"], "name": ["*Neg", "size"]}, ["/dec/enc/Neg"]),
        ({"scope": "layer.1"}, ["/enc/layer.1/Relu"]),
        ({"scope": "enc", "op": "Neg"}, ["/dec/enc/Neg"]),
        ({"scope": "/enc", "op": "Neg"}, []),
        ({"dtype": "int64"}, ["size"]),
    ],
)
def test_select_meets_all_conditions(conditions, expected):
    assert names(MODEL.select(**conditions)) == expected


def test_selections_combine_as_sets_in_the_model_s_order():
    relus, last = MODEL.select(op="Relu"), MODEL.select(scope="layer.10")
    assert names(MODEL.select(op="Neg") | last) == ["/enc/layer.10/Relu", "/dec/enc/Neg"]
    assert relus & last == last
    assert names(relus - last) == ["/enc/layer.1/Relu"]


@given(graphs(), st.data())
def test_upstream_and_downstream_agree_with_networkx(model, data):
    name, network = data.draw(st.sampled_from(names(model.nodes))), model.to_networkx()
    assert set(names(model.select(name=name).upstream())) == {name} | nx.ancestors(network, name)
    assert set(names(model.select(name=name).downstream())) == {name} | nx.descendants(network, name)


@pytest.mark.parametrize(("wrong", "hint"), [("sise", "'size'"), ("a", "That is a tensor"), ("Shape", "an operator")])
def test_an_unknown_name_gets_a_suggestion(wrong, hint):
    with pytest.raises(ol.InputError, match=hint):
        MODEL.cast("float16", wrong)


def test_the_newer_exporter_s_namespace_gives_the_scope():
    proto = MODEL.to_proto()
    namespace = ": Net/blocks.0: Block/blocks.0.act: ReLU/relu: aten.relu.default"
    proto.graph.node[3].metadata_props.add(key="namespace", value=namespace)
    assert names(ol.load(proto).select(scope="/blocks.0/act")) == ["size"]


def test_a_misspelt_operator_warns_and_an_absent_one_does_not(recwarn):
    assert not MODEL.select(op="Selu")
    assert not recwarn
    with pytest.warns(match="Did you mean 'Relu'"):
        assert not MODEL.select(op="relu")
