import numpy as np
import pytest
from hypothesis import given

from onnxlab.infer.stale import may_be_stale
from tests.support.models import parse, sample
from tests.support.strategies import graphs


def test_types_pass_through_attributes_functions_and_branches():
    model = parse("""g (float[N,6] x, bool c) => (int64[N] y) {
        h = Cast <to = 10> (x)
        d = local.Twice (h)
        r = If (c) <then_branch = a () => (p) { p = Relu (d) }, else_branch = b () => (q) { q = Neg (d) }>
        y = ArgMax <axis = 1, keepdims = 0> (r) }
        <domain: "local", opset_import: ["" : 18]> Twice (u) => (v) { v = Add (u, u) }""")
    assert [model.tensor(name).dtype for name in "hdpr"] == [np.float16] * 4
    assert model.tensor("r").shape == ("N", 6)


def test_a_shape_that_is_computed_keeps_its_symbols():
    model = parse("""g (float[B,T,8] x) => (float y)
        <int64[1] zero = {0}, int64[1] two = {2}, int64[2] heads = {2, 4}> {
        s = Shape (x)
        front = Slice (s, zero, two)
        target = Concat <axis = 0> (front, heads)
        r = Reshape (x, target)
        y = ReduceSum <keepdims = 0> (r) }""")
    assert model.tensor("r").shape == ("B", "T", 2, 4)


def test_what_follows_an_unknown_operator_is_unknown():
    model = parse("g (float[2] x) => (float[2] y) { a = local.Mystery (x) y = local.Mystery (a) }")
    assert (model.tensor("a").dtype, model.tensor("a").shape) == (None, None)


@given(graphs())
def test_inferred_types_are_those_that_a_run_gives(model):
    half = model.cast("float16")
    tensors = [node.outputs[0] for node in half.nodes]
    values = half.run(sample(half), outputs=tensors)
    assert [(t.dtype, t.shape) for t in tensors] == [(values[t.name].dtype, values[t.name].shape) for t in tensors]


def test_a_loop_s_carried_value_has_the_shape_that_lasts_and_a_scan_its_length():
    model = parse("""g (float[3] x, float[T,3] rows, int64 n) => (int64[?] s) {
        same, grown = Loop (n, , x, x) <body = b (i, go, float[3] u, v) => (on, p, q) {
            on = Identity (go) p = Neg (u) q = Concat <axis = 0> (u, u) }>
        last, trace = Scan (x, rows) <num_scan_inputs = 1, body = c (state, row) => (next, out) {
            next = Add (state, row) out = Neg (next) }>
        s = Shape (x) }""")
    shapes = [model.tensor(name).shape for name in ("same", "grown", "row", "trace")]
    assert shapes == [(3,), (None,), (3,), ("T", 3)]


@pytest.mark.parametrize(
    ("body", "shape"),
    [("y = Add (x, z)", (None,)), ("y = Slice (x, first, many)", (None,)), ("y, rest = Split (six, k)", (None,))],
)
def test_a_size_that_cannot_be_known_is_not_guessed(body, shape):
    model = parse(f"""g (float[N] x, float[M] z, float[6] six, int64[2] k) => (int64[1] s)
        <int64[1] first = {{0}}, int64[1] many = {{1000}}> {{ {body} s = Shape (x) }}""")
    assert model.tensor("y").shape == shape


def test_tokens_keep_their_symbol_when_they_meet_a_slice_of_a_table():
    model = parse("""g (float[N] x, float[M] z) => (float[?] y, float[?] w)
        <float[3] table = {1, 2, 3}, int64[1] zero = {0}> {
        n = Shape (x) positions = Slice (table, zero, n) y = Add (x, positions) w = Add (z, positions) }""")
    assert (model.tensor("y").shape, model.tensor("w").shape) == (("N",), (None,))


def test_the_shape_of_a_pytorch_expand_is_known():
    model = parse("""g (float[1,4] x) => (float[?,?] y) <int64[2] s = {3, -1}, int64[1] two = {2}, int64 minus = {-1}> {
        ones = ConstantOfShape <value = int64[1] {1}> (two) open = Mul (ones, minus) is = Equal (s, open)
        target = Where (is, ones, s) y = Expand (x, target) }""")
    assert model.outputs[0].shape == (3, 4)


@pytest.mark.parametrize(
    ("declared", "expected"), [("floor(size.1/2)", False), ("floor(size.10/2)", True), ("4", True)]
)
def test_a_dynamic_size_inside_a_formula_needs_no_search_for_stale_shapes(declared, expected):
    dim = declared if declared.isdigit() else f'"{declared}"'
    model = parse(f"""g (float[1,1,"size.1"] x) => (float[1,1,?] y) <float[1,1,{dim}] a> {{
        a = MaxPool <kernel_shape = [2], strides = [2]> (x) y = Relu (a) }}""")
    assert may_be_stale(model._ir.graph) == expected


@pytest.mark.parametrize(
    ("past", "present", "is_stale"), [("1,P,4", "1,T,4", False), ("N,P,4", "1,T,4", True), ("1,P,4", "1,6,4", True)]
)
def test_a_cache_needs_a_search_for_stale_shapes_only_if_its_input_does_not_confirm_them(past, present, is_stale):
    model = parse(f"""g (float[{past}] past) => (float[{present}] present, float[?,?,4] y) {{
        present = Concat <axis = -2> (past, past) y = Relu (present) }}""")
    assert may_be_stale(model._ir.graph) == is_stale == ("stale_shape" in {problem.kind for problem in model.check()})
