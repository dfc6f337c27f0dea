"""Models that are invalid or cannot run still open, draw, list their problems, and save with nothing lost."""

import re

import numpy as np
import onnx
import pytest

import onnxlab as ol
from tests.support.models import in_runtime, loads, parse, sample, text

X4 = "[1,1,4,4]"
ODD = {
    "no nodes": ("(float[2] x) => (float[2] x) { }", None),
    "bfloat16 Conv": (f"(bfloat16{X4} x) => (bfloat16[1,1,1,1] y) {{ [n] y = Conv (x, x) }}", "'x' is bfloat16"),
    "uint32 norm": (
        f"(uint32{X4} x, uint32[1] s) => (uint32{X4} y) {{ [n] y = BatchNormalization (x, s, s, s, s) }}",
        "uint32",
    ),
    "uint32 pool": (f"(uint32{X4} x) => (uint32{X4} y) {{ [n] y = MaxPool <kernel_shape = [1, 1]> (x) }}", "uint32"),
    "rank-3 Gemm": ("(float[2,2,2] x, float[2,2] w) => (float[2,2] y) { [n] y = Gemm (x, w) }", "rank"),
    "Where": ("(float[2] x, bool[2] c) => (float[2] y) { [n] y = Where (x, x, c) }", "condition of Where takes bool"),
    "empty roi": (
        "(float[4] x) => (float[8] y) <float[0] r = {}, float[1] s = {2}> { [n] y = Resize (x, r, s) }",
        None,
    ),
    "weight as input": ("(float[1] x, float[1] w) => (float[1] y) <float[1] w = {1}> { [n] y = Add (x, w) }", None),
    "wrong output": (
        "(float[2] x) => (float[3] y) { [n] y = Relu (x) }",
        r"declared float32\[3\], and is float32\[2\]",
    ),
    "AllReduceSum": ("(float[2] x) => (float[2] y) { [n] y = AllReduceSum (x) }", "no operator AllReduceSum"),
    "Send": ("(float[2] x) => (float[2] y) { [m] y = Relu (x) [n] = Send <peer = 1> (y) }", "no operator Send"),
    "Recv": ("() => (float[2] y) { [n] y = Recv <peer = 1> () }", "no operator Recv"),
    "unsorted": ("(float[2] x) => (float[2] y) { [n] y = Neg (a) [m] a = Relu (x) }", "comes before 'm'"),
    "cycle": ("(float[2] x) => (float[2] y) { [n] a = Add (x, y) [m] y = Relu (a) }", "cycle"),
    "loose end": ("(float[2] x) => (float[2] y) { [n] y = Add (x, ghost) }", "'ghost', which nothing produces"),
    "attribute": ("(float[2] x) => (float[2] y) { [n] y = Relu <alpha = 1.0> (x) }", "alpha"),
    "too new": ("(float[2] x) => (float[2] y) { [n] y = Gelu (x) }", "from opset 20 on"),
    "no import": ("(float[2] x) => (float[2] y) { [n] y = other.Op (x) }", "'other' is not among the opset imports"),
    "own domain": ("(float[2] x) => (float[2] y) { [n] y = local.Op (x) }", None),
}


def is_valid(proto):
    try:
        onnx.checker.check_model(proto, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


@pytest.mark.parametrize(("graph", "cause"), ODD.values(), ids=ODD)
def test_an_odd_model_opens_draws_lists_its_problem_and_saves(graph, cause, tmp_path):
    proto = onnx.parser.parse_model(text(f"g {graph}"))
    model = ol.load(proto)
    assert is_valid(proto) == (cause is None)
    assert [problem.node for problem in model.check()] == ["n"] * (cause is not None)
    assert cause is None or re.search(cause, model.check()[0].message)
    assert any(box["flagged"] for box in ol.explore(model)._graph.scene["boxes"]) == (cause is not None)
    assert "<img" in model._repr_html_()
    saved = onnx.load(model.save(tmp_path / "saved.onnx")).graph
    assert [onnx.printer.to_text(node) for node in saved.node] == [
        onnx.printer.to_text(node) for node in proto.graph.node
    ]
    assert (list(saved.input), list(saved.output)) == (list(proto.graph.input), list(proto.graph.output))
    assert [weight.name for weight in saved.initializer] == [weight.name for weight in proto.graph.initializer]


@pytest.mark.parametrize(
    ("case", "kind", "nodes", "figures"),
    [
        ("Where", "unsupported_type", ("n",), {"tensor": "x", "dtype": "float32", "opset": 18}),
        ("rank-3 Gemm", "shape", ("n",), {}),
        (
            "wrong output",
            "wrong_declaration",
            ("n",),
            {"tensor": "y", "declared": "float32[3]", "inferred": "float32[2]"},
        ),
        ("Recv", "unknown_operator", ("n",), {"op": "Recv"}),
        ("unsorted", "unsorted", ("n", "m"), {}),
        ("cycle", "cycle", ("n", "m"), {}),
        ("loose end", "missing_tensor", ("n",), {"tensor": "ghost"}),
        ("attribute", "schema", ("n",), {}),
        ("too new", "newer_operator", ("n",), {"since": 20, "opset": 18}),
        ("no import", "missing_domain", ("n",), {"domain": "other"}),
    ],
)
def test_a_problem_has_a_kind_nodes_and_figures(case, kind, nodes, figures):
    (problem,) = parse(f"g {ODD[case][0]}").check()
    assert (problem.kind, problem.nodes, problem.figures) == (kind, nodes, figures)


def test_a_name_that_reads_like_another_message_hides_no_problem():
    model = parse("g (float[2] x) => (float[2] y) { [n] y = Softmax (x) }").rename("n", "ONNX has no operator")

    def break_it(graph):
        graph.nodes[0].attrs["axis"] = 7

    with pytest.raises(ol.TransformError, match="axis"):
        model.edit(break_it)


def test_all_problems_are_listed_also_in_bodies_and_one_causes_no_other():
    model = parse("""g (float[2] x, int32[2] k, bool c) => (float[2] y) {
        [mixed] a = Add (x, k) b = Relu (a) [unknown] d = Broadcast (b) f = local.F (x)
        y = If (c) <then_branch = t () => (float[2] p) { [inner] p = Not (x) },
                    else_branch = e () => (float[2] q) { q = Neg (d) }> }
        <domain: "local", opset_import: ["" : 18]> F (u) => (v) { [deep] v = Transpose <perm = [1, 0]> (u) }""")
    assert [problem.node for problem in model.check()] == ["mixed", "unknown", "inner", "deep"]


def test_a_reshape_that_cannot_work_is_found_though_onnx_lets_it_pass():
    (problem,) = parse("g (float[5] x) => (float[2,2] y) <int64[2] s = {2, 2}> { [fold] y = Reshape (x, s) }").check()
    assert problem.node == "fold"


def test_a_function_that_calls_itself_is_a_problem():
    model = parse("""g (float[2] x) => (float[2] y) { y = local.F (x) }
        <domain: "local", opset_import: ["local" : 1]> F (u) => (v) { [again] v = local.F (u) }""")
    assert [(problem.node, problem.kind) for problem in model.check()] == [("again", "recursion")]


def test_what_only_onnx_s_checker_sees_is_a_problem_too():
    pool = "MaxPool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1>"
    model = parse(f"g (float[1,1,5] x) => (float[1,1,3] y) {{ [pool] y = {pool} (x) }}")
    assert not is_valid(model.to_proto())
    assert [problem.node for problem in model.check()] == ["pool"]


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("group", [1, 2, 3, 4])
def test_a_group_count_is_a_problem_where_the_runtime_refuses_it(op, group):
    model = parse(f"g (float[1,4,3] x, float[4,2,1] w) => (float[1,C,3] y) {{ y = {op} <group = {group}> (x, w) }}")
    try:
        runs = np.size(in_runtime(model, sample(model))[0]) > 0
    except Exception:  # ONNX Runtime's errors have no common base.
        runs = False
    assert runs == (not model.check())


def test_a_tensor_with_two_writers_is_a_problem_of_the_file_alone():
    model = parse("g (float[2] x) => (float[2] y) { [one] a = Relu (x) [two] a = Neg (x) y = Abs (a) }")
    assert [problem.node for problem in model.check()] == ["two"]
    assert loads(model)
    assert not model.cast("float16").check()
    assert not ol.load(model.to_proto()).check()


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("(float[1] x) => (float[1] y) { [n] a = Relu (x) [n] y = Neg (a) }", "called 'n', as another node is"),
        ("(float[1] x) => (float[1] y) <float[1] w = {1}, float[1] w = {2}> { y = Add (x, w) }", "two initializers"),
        ("(float[1] x) => (float[1] y) { y = Elu <alpha = 1.0, alpha = 2.0> (x) }", "attribute 'alpha' twice"),
        ("(float[1] x, float[1] x) => (float[1] y) { y = Relu (x) }", "input 'x' twice"),
        ('(float[1] x, int64[2] p) => (float[?] y) { y = Pad <mode = "reflekt"> (x, p) }', "Did you mean 'reflect'"),
        ('(float[1] x, int64[2] p) => (float[?] y) { y = Pad <mode = "wrap"> (x, p) }', "opset 18 has constant"),
        (f"(float{X4} x) => (float{X4} y) {{ a = Neg (x) b = LRN <size = 2> (a) y = Neg (b) }}", "'LRN_b': ONNX"),
        (
            '(float[1,1,1] x) => (float[1,1,1,1] y) { y = RNN <hidden_size = 1, activations = ["Tan"]> (x, x, x) }',
            "ONNX Runtime does not load",
        ),
    ],
)
def test_check_lists_what_a_runtime_refuses_or_would_guess_at(graph, cause):
    (problem,) = parse(f"g {graph}").check()
    assert cause in problem.message
