import numpy as np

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
