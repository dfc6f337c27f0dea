import networkx as nx
from hypothesis import given, settings
from hypothesis import strategies as st

from onnxlab.draw.scene import first_scene
from tests.support.models import names, parse
from tests.support.pictures import assert_tidy, drawn
from tests.support.strategies import graphs


def titles(items):
    return [item.title for item in items]


@settings(max_examples=200)
@given(graphs(most=30), st.data())
def test_any_graph_with_any_groups_open_is_tidy_and_has_every_edge(model, data):
    outline, scene = drawn(model, lambda groups: [group for group in groups if data.draw(st.booleans())])
    assert_tidy(scene)
    assert sorted(outline.root.nodes) == sorted(names(model.nodes))
    shown = {node: box.id for box in scene.boxes if box.kind != "open" for node in outline.items[box.id].nodes}
    expected = {(shown[a], shown[b]) for a, b in model.to_networkx().edges if shown[a] != shown[b]}
    assert {
        (line.source, line.target) for line in scene.lines if {line.source, line.target} <= {*shown.values()}
    } == expected


def test_a_model_opens_as_its_modules(block):
    scene = first_scene(block.model.to_networkx())
    assert [box.name for box in scene.boxes if box.kind == "closed"] == [
        "/attention",
        "/attention_norm",
        "/mlp",
        "/mlp_norm",
    ]
    assert scene == first_scene(block.model.to_networkx())


def test_a_cast_leaves_the_groups_as_they_were(block):
    def groups(model):
        return {item.id for item in drawn(model)[0].items.values() if item.children}

    assert groups(block.model.cast("float16", block.model.select(op=["Pow", "MatMul"]))) == groups(block.model)


def test_constants_are_hidden_and_shape_arithmetic_on_request():
    model = parse("""g (float[N] x) => (float[N] y) {
        one = Constant <value = float {1}> () two = Add (one, one)
        s = Shape (x) e = Expand (two, s) y = Mul (x, e) }""")
    assert titles(drawn(model)[0].root.children) == ["x", "Mul", "y"]
    assert titles(drawn(model, shapes=True)[0].root.children) == ["x", "Shape", "Expand", "Mul", "y"]


def chain(*nodes):
    body = " ".join(f'["{name}"] t{i + 1} = Relu (t{i})' for i, name in enumerate(nodes))
    return parse(f"g (float[2] t0) => (float[2] t{len(nodes)}) {{ {body} }}")


def test_a_module_that_is_called_twice_is_drawn_twice():
    outline, _ = drawn(chain("/a/1", "/a/2", "/b/1", "/b/2", "/a/3", "/a/4"))
    assert titles(outline.root.children) == ["t0", "a", "b", "a (2)", "t6"]


def test_a_node_that_lost_its_scope_joins_the_one_around_it():
    assert titles(drawn(chain("/a/1", "stray", "/a/2"))[0].root.children) == ["t0", "a", "t3"]


def test_a_long_graph_without_scopes_opens_as_a_screenful():
    scene = first_scene(chain(*(f"n{i}" for i in range(3000))).to_networkx())
    assert 3 < len(scene.boxes) < 40
    assert_tidy(scene)


def test_a_cycle_is_drawn_with_its_true_arrows():
    _, scene = drawn(parse("g (float[2] x) => (float[2] y) { [a] p = Add (x, y) [b] y = Relu (p) }"))
    assert list(nx.simple_cycles(nx.DiGraph((line.source, line.target) for line in scene.lines))) in (
        [["node:a", "node:b"]],
        [["node:b", "node:a"]],
    )


def test_a_model_without_nodes_is_drawn():
    _, scene = drawn(parse("g (float[2] x) => (float[2] x) { }"))
    assert [(line.source, line.target) for line in scene.lines] == [("input:x", "output:x")]


def test_a_node_shows_its_short_constant_or_the_shape_of_its_matrix():
    model = parse("""g (float[2,2] x) => (float[4] y)
        <float two = {2}, float[2,2] w = {1, 2, 3, 4}, int64[1] s = {-1}> {
        a = Pow (x, two) b = MatMul (a, w) n = Neg (two) c = Mul (b, n) y = Reshape (c, s) }""")
    assert [item.detail for item in drawn(model)[0].root.children[1:-1]] == ["2", "2×2", "", "-1"]
