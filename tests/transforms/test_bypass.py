import numpy as np
import pytest

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, names, parse

X = np.array([[-1, 2, -3], [4, -5, 6]], np.float32)


def bypassed(body):
    model = parse(f"g (float[2,3] x) => (float[?,?] y) <float[3] w = {{1, 2, 3}}> {{ {body} }}").bypass("it")
    assert_valid(model)
    assert names(model.outputs) == ["y"]
    return model


@pytest.mark.parametrize(
    ("body", "ops", "expected"),
    [
        ("[it] a = Relu (x) y = Neg (a)", ["Neg"], -X),
        ("b = Exp (w) [it] a = Add (b, x) y = Neg (a)", ["Neg"], -X),
        ("s = Shape (x) z = ConstantOfShape (s) [it] a = Add (z, x) y = Neg (a)", ["Neg"], -X),
        ("m = Less (x, w) [it] a = Where (m, x, w) y = Neg (a)", ["Neg"], -X),
        ("[it] a, mask = Dropout (x) y = Neg (a)", ["Neg"], -X),
        ("[it] b = Neg (w) y = Mul (x, b)", ["Mul"], X * [1, 2, 3]),
        ("a = Neg (x) [it] y = Relu (a)", ["Neg"], -X),
        ("[it] y = Relu (x)", ["Identity"], X),
    ],
)
def test_readers_take_the_data_input_and_what_only_fed_the_node_goes(body, ops, expected):
    model = bypassed(body)
    assert [node.op for node in model.nodes] == ops
    np.testing.assert_array_equal(in_runtime(model, {"x": X})[0], expected)


def test_changes_name_the_input_and_a_weight_goes_with_its_last_reader():
    model = bypassed("[exp] b = Exp (w) [it] a = Add (b, x) y = Neg (a)")
    assert names(model.to_proto().graph.initializer) == []
    assert [change.node for change in model.changes] == ["it", "exp"]
    assert (model.changes[0].kind, model.changes[0].figures) == ("bypassed", {"tensor": "x"})


def test_two_outputs_keep_their_names_and_get_their_new_types():
    model = parse("""g (float[2,3] x) => (float[2,3] a, float16[3,2] y) {
        a = Neg (x) [turn] b = Transpose (a) [cast] y = Cast <to = 10> (b) }""")
    model = model.bypass("cast").bypass("turn")
    assert_valid(model)
    assert names(model.outputs) == ["a", "y"]
    np.testing.assert_array_equal(in_runtime(model, {"x": X}), np.stack([-X, -X]), strict=True)


BODIES = parse("""g (float[2,3] x, bool c) => (float[2,3] y) {
    [call] a = local.Step (x)
    [choose] y = If (c) <then_branch = t () => (float[2,3] p) { [inner] p = Neg (a) },
                         else_branch = e () => (float[2,3] q) { q = Abs (a) }> }
    <domain: "local", opset_import: ["" : 18]> Step (u) => (v) { [body] v = Relu (u) }""")


@pytest.mark.parametrize(("node", "expected"), [("inner", X.clip(0)), ("body", -X), ("call", -X)])
def test_it_works_in_subgraphs_and_functions(node, expected):
    model = BODIES.bypass(node)
    assert_valid(model)
    np.testing.assert_array_equal(in_runtime(model, {"x": X, "c": np.array(True)})[0], expected)
    assert len(model.to_proto().functions) == (node != "call")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[it] a = Transpose (x) [product] y = MatMul (x, a)", "MatMul 'product'.*'it' cannot be bypassed"),
        ("[it] a, b = Split <num_outputs = 2> (x) y = Add (a, b)", "output 'b'"),
        ("[it] k = Constant <value_float = 1.0> () y = Add (x, k)", "nothing to pass on"),
        ("[it] y = Identity (x)", "both names"),
    ],
)
def test_what_cannot_be_bypassed_is_refused(body, cause):
    with pytest.raises(ol.TransformError, match=cause):
        bypassed(body)


@pytest.mark.parametrize("fault", ["Not (x)", "Add (ghost, x)", "Add (a, x)", "Rellu (x)"])
def test_a_faulty_node_can_be_bypassed(fault):
    body = f"[it] a = {fault} y = Neg (a)"
    np.testing.assert_array_equal(in_runtime(bypassed(body), {"x": X})[0], -X)
