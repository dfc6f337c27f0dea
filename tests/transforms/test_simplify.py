import numpy as np
import onnxruntime as ort
import pytest

from tests.support.models import assert_valid, in_runtime, parse, sample


def simplified(graph, inputs=None):
    model = parse(graph)
    result, inputs = model.simplify(), inputs or sample(model)
    assert_valid(result)
    np.testing.assert_array_equal(in_runtime(result, inputs)[0], in_runtime(model, inputs)[0])
    assert {change.node for change in result.changes} >= {n.name for n in model.nodes} - {n.name for n in result.nodes}
    return [node.op for node in result.nodes]


def test_constants_fold_and_idle_repeated_and_unused_nodes_go():
    assert simplified("""g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> {
        e = Exp (w) s = Sqrt (e) i = Identity (x) c = Cast <to = 1> (i)
        a = Mul (c, s) b = Mul (c, s) unused = Neg (a) y = Add (a, b) }""") == ["Mul", "Add"]


def test_only_the_known_part_of_a_shape_folds():
    graph = """g (float[N,6] x) => (float[N,2,3] y) <int64[1] first = {0}, int64[1] second = {1}, int64[1] two = {2}> {
        s = Shape (x) n = Gather (s, first) w = Gather (s, second) h = Div (w, two)
        t = Concat <axis = 0> (n, two, h) y = Reshape (x, t) }"""
    assert simplified(graph, {"x": np.ones((5, 6), np.float32)}) == ["Shape", "Gather", "Concat", "Reshape"]


def test_the_model_does_not_grow_and_keeps_its_quantization():
    assert simplified("""g (float[200,200] x) => (float[200,200] y)
        <int64[2] s = {200, 200}, int8 q = {3}, float k = {0.5}> {
        z = ConstantOfShape (s) d = DequantizeLinear (q, k) y = Sum (x, z, d) }""") == [
        "ConstantOfShape",
        "DequantizeLinear",
        "Sum",
    ]


def test_random_draws_stay_apart():
    model = parse(
        "g () => (float[9] y) { a = RandomNormal <shape = [9]> () b = RandomNormal <shape = [9]> () y = Sub (a, b) }"
    )
    assert len(model.simplify().nodes) == 3


@pytest.mark.parametrize(
    ("shape", "body"),
    [
        ("2,5", "h = Shape (x) s = Slice (h, back, far, first, back)"),
        ("1,10", "a = Resize (x, , scales) s = Shape (a)"),
        ("1,1,5", "a = MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x) s = Shape (a)"),
        ("300", "h = Shape (x) b = Cast <to = 9> (h) k = Cast <to = 7> (b) a = ConstantOfShape (k) s = Shape (a)"),
        ("7", "h = Shape (x) m = Neg (h) d = Div (m, two) k = Neg (d) a = ConstantOfShape (k) s = Shape (a)"),
    ],
)
def test_a_shape_folds_to_what_a_run_gives(shape, body):
    weights = "int64[1] back = {-1}, int64[1] far = {-100}, int64[1] first = {0}, int64[1] two = {2}"
    model = parse(
        f"g (float[{shape}] x) => (int64[?] y) <{weights}, float[2] scales = {{1, 0.7}}> {{ {body} y = Neg (s) }}"
    )
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL  # It freezes wrong shapes itself.
    sessions = (ort.InferenceSession(m.to_proto().SerializeToString(), options) for m in (model, model.simplify()))
    before, after = (session.run(None, sample(model))[0].tolist() for session in sessions)
    assert after == before


def test_a_stale_declaration_and_a_weight_that_can_be_fed_are_not_frozen():
    model = parse("""g (float[N] x, int64[1] k) => (int64[1] y) <int64[1] k = {3}, float[1] a> {
        a = Relu (x) c = ConstantOfShape (k) s = Shape (a) t = Shape (c) y = Mul (s, t) }""")
    assert len(model.simplify().select(op="Shape")) == 2


def test_nodes_that_omit_different_outputs_stay_apart():
    ops = simplified("""g (float[2,4] x) => (float[2,4] y) <float[4] w = {1, 2, 3, 4}> {
        a, "", i = LayerNormalization (x, w) b, m, "" = LayerNormalization (x, w) y = Sum (a, b, i, m) }""")
    assert ops == ["LayerNormalization", "LayerNormalization", "Sum"]


def test_nodes_with_draws_or_effects_are_neither_merged_nor_dropped():
    model = parse("""g (float[2] x) => (float[2] y) {
        a = Bernoulli (x) b = Bernoulli (x) c = local.F (x) d = local.F (x) e = Recv () f = Recv ()
        sent = Neg (x) [send] = Send (sent) y = Sum (a, b, c, d, e, f) }
        <domain: "local", opset_import: ["" : 18]> F (u) => (v) { v = RandomNormalLike (u) }""")
    assert list(model.simplify().changes) == []


CHOICE = """If (c) <then_branch = a () => (float[2] p) <float[2] w = {2, 3}> { p = Mul (x, w) },
                   else_branch = b () => (float[2] q) <float[2] q = {5, 7}> { }>"""
LOOP = """y = Loop (two, "", x) <body = l (int64 i, bool go, float[2] v) => (bool on, float[2] u) {{
    on = Identity (go) r = {} u = Add (v, r) }}>"""


@pytest.mark.parametrize("taken", [0, 1])
@pytest.mark.parametrize(
    "body",
    [
        f"y = {CHOICE}",
        f"y = If (c) <then_branch = t () => (m) {{ m = {CHOICE} }}, else_branch = e () => (n) {{ n = Neg (x) }}>",
        LOOP.format(CHOICE),
        "y = local.Choose (x, c)",
    ],
    ids=["plain", "nested", "in a loop", "in a function"],
)
def test_an_if_with_a_constant_condition_gives_way_to_its_branch(body, taken):
    function = f'<domain: "local", opset_import: ["" : 18]> Choose (x, c) => (y) {{ y = {CHOICE} }}' * ("local" in body)
    model = parse(f"g (float[2] x) => (float[2] y) <bool c = {{{taken}}}, int64 two = {{2}}> {{ {body} }} {function}")
    simple, inputs = model.simplify(), {"x": np.float32([1, -2])}
    assert not simple.select(op="If")
    np.testing.assert_array_equal(in_runtime(simple, inputs), in_runtime(model, inputs))


def test_an_if_stays_whose_condition_a_caller_may_feed():
    model = parse(f"g (float[2] x, bool c = {{1}}) => (float[2] y) {{ y = {CHOICE} }}")
    assert len(model.simplify().select(op="If")) == 1
