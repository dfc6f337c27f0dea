import numpy as np
import pytest

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, names, parse

MODEL = parse("""g (float[N,3] x, bool c, int64[K] size) => (float[N,3] y) <float[3] w = {1, 2, 3}> {
    [scale] a = Mul (x, w)
    s = Shape (a)
    parts = SplitToSequence (a)
    any = Reshape (a, size)
    y = If (c) <then_branch = t () => (float[N,3] p) { [inner] p = Neg (a) },
                else_branch = e () => (float[N,3] q) { q = local.Step (a) }> }
    <domain: "local", opset_import: ["" : 18]> Step (u) => (v) { v = Relu (u) }""")
X = np.array([[-1, 2, -3], [4, -5, 6]], np.float32)


def test_tensors_become_outputs_that_the_checker_and_the_runtime_accept():
    model = MODEL.expose(["a", MODEL.tensor("s"), "w", "x", "parts", "a"])
    assert_valid(model)
    assert names(model.outputs) == ["y", "a", "s", "w", "x", "parts"]
    assert (model.outputs[1].shape, names(MODEL.outputs)) == (("N", 3), ["y"])
    found = in_runtime(model, {"x": X, "c": np.array(True), "size": np.array([6])})
    for array, expected in zip(found[1:5], [X * [1, 2, 3], [2, 3], [1, 2, 3], X], strict=True):
        np.testing.assert_array_equal(array, expected)


def test_an_output_stays_as_it_is():
    model = MODEL.expose("y")
    assert (model.to_proto(), [change.applied for change in model.changes]) == (MODEL.to_proto(), [False])


@pytest.mark.parametrize(
    ("tensor", "error", "cause"),
    [
        ("p", ol.TransformError, "node 'inner', lies in a subgraph"),
        ("v", ol.TransformError, "or a function"),
        ("any", ol.TransformError, "no known rank"),
        ("scale", ol.InputError, "Did you mean its output, 'a'"),
        (3, ol.InputError, "Expected a tensor"),
    ],
)
def test_what_cannot_be_an_output_is_refused(tensor, error, cause):
    with pytest.raises(error, match=cause):
        MODEL.expose(tensor)


def test_a_broken_model_gets_no_new_problem():
    broken = parse("g (float[2] x) => (float[2] y) { a = Neg (x) y = Add (a, ghost) }")
    assert broken.expose("a").check() == broken.check()
    with pytest.raises(ol.TransformError, match="Nothing produces 'ghost'"):
        broken.expose("ghost")
