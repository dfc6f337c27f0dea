import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import assert_valid, cases, in_reference, in_runtime, loads, names, parse, sample
from tests.support.strategies import graphs, subsets

CHAIN = parse("g (float[2] x) => (float[2] y) { [a] p = Relu (x) [b] q = Exp (p) [c] y = Neg (q) }")
LOOP = parse("""g (float[3] x) => (float[3] y, float[4,3] trace) <int64 n = {4}, float half = {0.5}> {
    [loop] y, trace = Loop (n, , x) <body = step (int64 i, bool go, float[3] v) => (bool on, float[3] w, float[3] t) {
        on = Identity (go) [shrink] m = Mul (v, half) [grow] w = Add (m, x) [copy] t = Tanh (w) }> }""")
SCAN = parse("""g (float[3] x, float[4,3] rows) => (float[3] y, float[4,3] trace) {
    y, trace = Scan (x, rows) <num_scan_inputs = 1, body = step (float[3] v, float[3] r) => (float[3] w, float[3] t) {
        [grow] w = Add (v, r) t = Tanh (w) }> }""")
SEQUENCE = parse("""g (float[4] x) => (float[4] y) {
    s = SplitToSequence (x) [grow] e = Exp (x) t = SequenceInsert (s, e) c = ConcatFromSequence <axis = 0> (t)
    y, rest = Split <num_outputs = 2> (c) }""")


def interface(model):
    return [(tensor.name, tensor.dtype) for tensor in (*model.inputs, *model.outputs)]


def assert_agrees(model, cast, run=in_runtime):
    assert_valid(cast)
    assert interface(cast) == interface(model)
    for expected, found in zip(in_runtime(model, sample(model)), run(cast, sample(model)), strict=True):
        np.testing.assert_allclose(found, expected, rtol=2e-2, atol=1e-2)


@pytest.mark.parametrize("case", cases("cast"), ids=lambda case: case.stem)
def test_a_known_trap_casts_to_a_valid_model_with_the_same_values(case):
    model = ol.load(case)
    half = model.cast("float16")
    assert_agrees(model, half)
    assert half.select(dtype="float16")
    assert all(np.isfinite(value).all() for value in half.run(sample(model)).values())


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize("nodes", [None, "grow"])
@pytest.mark.parametrize("model", [LOOP, SCAN, SEQUENCE], ids=["loop", "scan", "sequence"])
def test_a_cast_reaches_into_bodies_and_past_sequences(model, nodes, dtype):
    cast = model.cast(dtype, nodes)
    assert "grow" in cast.select(dtype=dtype)
    assert_agrees(model, cast, lambda model, inputs: model.run(inputs).values())


def test_only_the_chosen_nodes_change():
    assert names(CHAIN.cast("float16", ["a", "b"], keep="a").select(dtype="float16", op=["Relu", "Exp", "Neg"])) == [
        "b"
    ]


def test_without_keep_io_the_interface_is_cast_and_needs_no_cast_node():
    half = CHAIN.cast("float16", keep_io=False)
    assert_valid(half)
    assert interface(half) == [("x", np.float16), ("y", np.float16)]
    assert names(half.nodes) == ["a", "b", "c"]


def test_casting_back_and_forth_piles_up_no_casts():
    assert names(CHAIN.cast("float16").cast("float32").cast("float16").cast("float32").nodes) == ["a", "b", "c"]


def test_a_constant_that_does_not_fit_is_clamped_and_reported():
    model = parse("g (float[2] x) => (float[2] y) <float low = {-1e9}> { [mask] y = Add (x, low) }")
    half = model.cast("float16")
    assert half.tensor("low").value == -65504
    assert any(
        (change.node, change.kind, change.figures.get("new")) == ("mask", "clamped", -65504) for change in half.changes
    )


@pytest.mark.parametrize("dtype", ["fp16", "int8", "float", None])
def test_a_type_that_is_no_known_float_is_refused(dtype):
    with pytest.raises(ol.InputError, match="'float16'"):
        CHAIN.cast(dtype)


@given(graphs(), st.data())
def test_any_chain_of_partial_casts_is_valid_and_close(model, data):
    cast = model
    for dtype in data.draw(st.lists(st.sampled_from(["float16", "float32", "float64"]), min_size=1, max_size=3)):
        chosen, kept = data.draw(subsets(model)), data.draw(subsets(model))
        before = {node.name: node.outputs[0].dtype for node in cast.nodes if node.op != "Cast"}
        cast = cast.cast(dtype, chosen, keep=kept)
        after = {node.name: node.outputs[0].dtype for node in cast.nodes if node.op != "Cast"}
        assert after == before | dict.fromkeys(set(chosen) - set(kept), np.dtype(dtype))
    assert_agrees(model, cast, in_reference)
    casts = Counter((node.inputs[0].name, node.attributes["to"]) for node in cast.select(op="Cast"))
    assert max(casts.values(), default=1) == 1


NORM = parse("""g (float[2,4] x) => (float[2,4] y)
    <int64[1] last = {-1}, float two = {2}, float eps = {1e-3},
     float[4] gain = {1, 2, 1, 0.5}, float[4] bias = {0, 1, 0, 1}> {
    [before] a = Exp (x)
    [centre] m = ReduceMean (a, last) [centre] c = Sub (a, m)
    [spread] p = Pow (c, two) [spread] v = ReduceMean (p, last) [spread] e = Add (v, eps) [spread] r = Sqrt (e)
    [spread] d = Div (c, r)
    [affine] s = Mul (d, gain) [affine] y = Add (s, bias) }""")


@pytest.mark.parametrize("chosen", list(itertools.product([False, True], repeat=4)))
def test_onnx_runtime_loads_a_spelled_out_layer_norm_wherever_casts_cut_it(chosen):
    parts = itertools.compress(["before", "centre*", "spread*", "affine*"], chosen)
    half = NORM.cast("float16", NORM.select(name=parts))
    assert_agrees(NORM, half)
    assert ol.compare(NORM, half, sample(NORM)).ok
    assert names(half.cast("float32").nodes) == names(NORM.nodes)


@pytest.mark.parametrize("dtype", ["bfloat16", "float64"])
def test_changes_name_the_nodes_that_the_cpu_provider_has_no_kernel_for(dtype):
    def model(body):
        return parse(f"g (float[1,1,2,2] x) => (float[1,1,2,2] y) {{ {body} }}", 22).cast(dtype)

    ops = ["Transpose (x)", "Add (x, x)", "Erf (x)"]
    named = [any(change.kind == "no_cpu_kernel" for change in model(f"y = {op}").changes) for op in ops]
    assert named == [not loads(model(f"y = {op}")) for op in ops]
    assert True in named


def test_an_operator_of_onnx_runtime_s_own_is_cast_by_its_schema():
    model = ol.load("""<ir_version: 9, opset_import: ["" : 18, "com.microsoft" : 1]>
        g (float[2,4] x) => (float[2,4] y) <float[4] b = {1, 2, 3, 4}> { [gelu] y = com.microsoft.BiasGelu (x, b) }""")
    half = model.cast("float16")
    assert "gelu" in half.select(dtype="float16")
    assert_agrees(model, half)
