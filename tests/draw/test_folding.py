import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from onnxlab.draw.focus import inside, neighbourhood
from onnxlab.draw.overlays import dtype_overlay
from onnxlab.draw.repeats import find_repeats
from onnxlab.draw.scene import build_scene, first_scene
from tests.support.models import parse, tower
from tests.support.pictures import assert_tidy, drawn
from tests.support.strategies import graphs


def titles(item):
    return [child.title for child in item.children]


@given(st.lists(st.tuples(st.text("abc", min_size=1, max_size=9), st.integers(1, 7)), max_size=5))
def test_what_is_called_a_repeat_is_one_and_none_overlap(pieces):
    text = "".join(piece * times for piece, times in pieces)
    end = 0
    for repeat in find_repeats(text, [1] * len(text), [0] * (len(text) + 1)):
        assert text[repeat.start : repeat.stop] == text[repeat.start : repeat.start + repeat.period] * repeat.times
        assert end <= repeat.start
        end = repeat.stop


@given(st.text("abc", min_size=2, max_size=90), st.integers(7, 30))
def test_a_planted_repeat_is_found_whole(block, times):
    text = "xy" + (block + "d") * times + "z"
    assert find_repeats(text, [1] * len(text), [0] * len(text)) == [(2, len(block) + 1, times)]


@pytest.mark.parametrize(("scoped", "title"), [(True, "layer ×12"), (False, "block ×12")])
def test_repeated_blocks_fold_with_names_or_without_and_a_cast_moves_none(scoped, title):
    model = tower(12, scoped=scoped)
    for version in (model, model.cast("float16", model.select(op="Neg"))):
        outline, scene = drawn(version)
        assert titles(outline.root) == ["t0", title, "t12"]
        ends = {(copy.children[0].title, copy.children[-1].title) for copy in outline.root.children[1].children}
        assert ends == {("MatMul", "Add")}
        assert_tidy(scene)


def test_a_block_that_differs_stays_out_of_the_stack():
    model = tower(8).bypass("/layer.7/Neg")
    assert titles(drawn(model)[0].root) == ["t0", "layer ×7", "layer.7", "t8"]


def test_many_copies_pile_up_by_tens():
    stack = drawn(tower(45))[0].root.children[1]
    assert titles(stack) == ["layer 1–10", "layer 11–20", "layer 21–30", "layer 31–40", "layer 41–45"]


def test_a_closed_group_sums_its_nodes_weights_and_dtypes():
    model = tower(20).cast("float16", "/layer.3/MatMul")
    (stack,) = (box for box in drawn(model, lambda groups: [])[1].boxes if box.kind == "closed")
    size = sum(node.inputs[1].value.nbytes for node in model.select(op="MatMul"))
    assert [label.text for label in stack.labels] == ["+", "layer ×20", f"102 nodes · {size / 1000:.3g} kB", "f32+f16"]


def test_a_line_tells_its_type_and_a_residual_one_stands_out():
    _, scene = drawn(model := tower(2))
    model.check()
    assert {tag.text for tag in drawn(model)[1].tags} == {"f32 N×4"}
    skips = {(line.source, line.target) for line in scene.lines if line.kind == "skip"}
    assert skips == {("input:t0", "node:/layer.0/Add"), ("node:/layer.0/Add", "node:/layer.1/Add")}


def test_subgraphs_and_functions_are_groups():
    model = parse("""g (float[2] x, bool c) => (float[2] y) {
        a = local.twice (x) b = local.thrice (a)
        [pick] y = If (c) <then_branch = t () => (float[2] p) { q = Neg (b) p = Abs (q) },
                           else_branch = e () => (float[2] r) { s = Exp (b) r = Log (s) }> }
        <domain: "local", opset_import: ["" : 18]> twice (i) => (o) { j = Relu (i) o = Add (j, j) }
        <domain: "local", opset_import: ["" : 18]> thrice (i) => (o) { j = Add (i, i) o = Add (j, i) }""")
    outline, scene = drawn(model)
    assert {"pick.then_branch", "pick.else_branch", "functions"} <= set(titles(outline.root))
    assert titles(outline.items["group:/functions"]) == ["function twice", "function thrice"]
    assert_tidy(scene)


@given(graphs(most=30), st.data())
def test_a_focus_is_tidy_and_has_a_port_for_all_that_it_reads_from_outside(model, data):
    outline, _ = drawn(model)
    item = data.draw(st.sampled_from([item for item in outline.items.values() if item.nodes and item.parent]))
    part = inside(outline, item) if item.children else neighbourhood(outline, [item])
    scene = build_scene(part, part.items.keys() - {i.id for i in part.root.leaves()}, dtype_overlay(outline.network))
    assert_tidy(scene)
    nodes = set(part.root.nodes)
    assert set(item.nodes) <= nodes
    outer = nx.node_boundary(model.to_networkx().reverse(), nodes)
    assert {box.name for box in scene.boxes if box.id.startswith("from:node:")} == outer


def test_a_hundred_times_the_nodes_make_no_larger_picture():
    for scoped in (True, False):
        assert len(first_scene(tower(2000, scoped=scoped).to_networkx()).boxes) < 30
