"""FLOPs, bytes and peak memory, against counts made with pencil and paper."""

import math

import numpy as np
import pytest

from tests.support.models import parse


def profile(graph, inputs=None):
    return parse(graph).profile(inputs, repeats=1)


@pytest.mark.parametrize(
    ("inputs", "output", "call", "flops"),
    [
        ("float[2,3,4] a, float[4,5] b", "?,?,?", "MatMul (a, b)", 2 * (2 * 3 * 5) * 4),
        ("float[4,3] a, float[4,5] b, float[5] c", "?,?", "Gemm <transA = 1> (a, b, c)", 15 * (2 * 4 + 1)),
        ("float[1,4,8,8] a, float[6,2,3,3] b", "?,?,?,?", "Conv <group = 2> (a, b)", (6 * 6 * 6) * 2 * (2 * 9)),
        ("float[1,2,8] a, float[3,2,2] b, float[3] c", "?,?,?", "Conv <strides = [2]> (a, b, c)", 12 * (2 * 4 + 1)),
        ("float[1,2,4,4] a, float[2,3,2,2] b", "?,?,?,?", "ConvTranspose (a, b)", 2 * 32 * 3 * 4),
        ("float[2,3] a, float[3,7] b", "?,?", 'Einsum <equation = "ij,jk->ik"> (a, b)', 2 * 2 * 3 * 7),
        ("float[5,2,3] a, float[1,16,3] w, float[1,16,4] r", "?,?,?,?", "LSTM <hidden_size = 4> (a, w, r)", 2240),
        ("float[1,1,4,4] a", "?,?,?,?", "MaxPool <kernel_shape = [2, 2]> (a)", 9 * 4),
        ("float[3,1] a, float[5] b", "?,?", "Add (a, b)", 15),
        ("float[3,5] a", "?,?", "ReduceSum (a)", 15),
        ("float[3,5] a", "?,?", "Transpose (a)", 0),
    ],
    ids=lambda value: value.split()[0] if "(" in str(value) else "",
)
def test_flops(inputs, output, call, flops):
    assert profile(f"g ({inputs}) => (float[{output}] y) {{ y = {call} }}").nodes.flops.tolist() == [flops]


def test_flops_follow_the_shapes_of_the_run_also_inside_a_fusion():
    graph = """g (float[N,8] x, float[8,3] w) => (float[N,3] y) <float[3] b = {1, 2, 3}> {
        m = MatMul (x, w) a = Add (m, b) y = Relu (a) }"""
    found = profile(graph, {"x": np.ones((10, 8)), "w": np.ones((8, 3))})
    assert found.nodes.flops.sum() == 30 * (2 * 8 + 1 + 1)


def test_an_operator_without_a_rule_is_unknown_and_not_zero():
    assert math.isnan(profile("g (float[2,2] x) => (float y) { y = Det (x) }").nodes.flops[0])


def test_bytes_count_inputs_weights_and_results_but_only_the_rows_that_are_looked_up():
    table = profile(f"""g (int64[2] i) => (float[2,3] y) <float[50,4] t = {{{", ".join(["1"] * 200)}}},
        float[4,3] w = {{{", ".join(["2"] * 12)}}}> {{ [rows] r = Gather (t, i) [mm] y = MatMul (r, w) }}""").nodes
    assert dict(zip(table.node, table.bytes, strict=True)) == {"rows": 16 + 2 * 32, "mm": 32 + 48 + 24}


@pytest.mark.parametrize(
    ("body", "tensors"),
    [
        ("a = Sin (x) b = Cos (a) c = Sin (b) y = Cos (c)", 3),  # The input, and what one node reads and writes.
        ("a = Sin (x) b = Cos (a) c = Sin (b) y = Sub (a, c)", 4),  # The skip keeps one more.
        ("a = Sin (x) y = Flatten (a)", 2),  # A view takes nothing.
    ],
)
def test_peak_memory(body, tensors):
    assert profile(f"g (float[10,100] x) => (float[10,100] y) {{ {body} }}").peak_bytes == tensors * 4000
