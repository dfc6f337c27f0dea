"""Weights that are stored in 16 bits, and inputs and outputs that are chosen by name."""

from collections import Counter

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import onnxlab as ol
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.optimized import optimized
from onnxlab.runtime.program import Program
from tests.support.models import assert_valid, in_runtime, parse, sample

WEIGHT = np.random.default_rng(0).normal(0, 0.2, (32, 32)).astype(np.float32)
ROUNDED = WEIGHT.astype(np.float16).astype(np.float32)


def listed(values):
    return "{" + ", ".join(f"{value:.9e}" for value in values.flat) + "}"


def product(weight=WEIGHT):
    shape = ",".join(map(str, weight.shape))
    return parse(
        f"g (float[{shape}] x) => (float[{shape}] y) <float[{shape}] w = {listed(weight)}> {{ [a] y = Mul (x, w) }}"
    )


def weight_types(model):
    return [onnx.numpy_helper.to_array(weight).dtype.name for weight in model.to_proto().graph.initializer]


def dtypes(model):
    return {tensor.name: tensor.dtype.name for tensor in (*model.inputs, *model.outputs)}


CONSTANT = f"w = Constant <value = float[32,32] {listed(WEIGHT)}> ()"
PLACES = {
    "initializer": f"<float[32,32] w = {listed(WEIGHT)}> {{ [a] y = MatMul (x, w) }}",
    "constant": f"{{ {CONSTANT} [a] y = MatMul (x, w) }}",
    "branch": f"""<bool c = {{1}}> {{ [a] y = If (c) <
        then_branch = t () => (float[2,32] p) {{ {CONSTANT} p = MatMul (x, w) }},
        else_branch = e () => (float[2,32] q) {{ q = Neg (x) }}> }}""",
    "outer weight": f"""<bool c = {{1}}, float[32,32] w = {listed(WEIGHT)}> {{ [a] y = If (c) <
        then_branch = t () => (float[2,32] p) {{ p = MatMul (x, w) }},
        else_branch = e () => (float[2,32] q) {{ q = Neg (x) }}> }}""",
}
SHARED = parse(f"""g (float[2,32] x) => (float[2,32] y) <float[32,32] w = {listed(WEIGHT)}> {{
    [a] p = MatMul (x, w) [b] y = MatMul (p, w) }}""")
CACHED = parse("""g (float[1,4] x, float[N,4] past_key, float[N,4] past_value)
    => (float[M,4] logits, float[M,4] present_key, float[M,4] present_value) {
    [k] present_key = Concat <axis = 0> (past_key, x) [v] present_value = Concat <axis = 0> (past_value, x)
    [head] logits = Mul (present_key, present_value) }""")


@pytest.mark.parametrize("place", PLACES)
def test_a_stored_node_computes_in_float32_with_a_weight_of_half_the_size(place):
    model = parse("g (float[2,32] x) => (float[2,32] y) " + PLACES[place])
    stored, inputs = model.cast("float16", keep="a", store="a"), sample(model)
    assert_valid(stored)
    assert stored.to_proto().ByteSize() < model.to_proto().ByteSize() - WEIGHT.nbytes * 0.4
    assert [change.figures["tensor"] for change in stored.changes if change.kind == "stored"] == ["w"]
    for found in (in_runtime(stored, inputs)[0], stored.run(inputs)["y"]):
        np.testing.assert_allclose(found, inputs["x"] @ ROUNDED, atol=2e-6)


@pytest.mark.parametrize(
    "weight",
    [WEIGHT[0], WEIGHT * 1e6, WEIGHT * 1e-6, np.append(WEIGHT, 1e-12)],
    ids=["short", "too large", "subnormal", "a vector with a value that would be 0"],
)
def test_a_weight_that_is_small_or_does_not_fit_stays_float32(weight):
    assert weight_types(product(weight).cast("float16", store="a")) == ["float32"]


def test_bfloat16_stores_what_float16_cannot():
    assert weight_types(product(WEIGHT * 1e6).cast("bfloat16", store="a")) == ["bfloat16"]


def test_a_table_of_indices_is_not_rounded():
    model = parse(f"""g (int64[1] i) => (int64[1] y) <float[1024] w = {listed(np.arange(3001.0, 4025))}> {{
        [a] p = Gather (w, i) y = Cast <to = 7> (p) }}""")
    assert in_runtime(model.cast("float16", store="a"), {"i": np.array([0])})[0] == 3001


@given(st.fixed_dictionaries({name: st.sampled_from(["cast", "keep", "store"]) for name in "ab"}))
def test_a_shared_weight_is_there_once_and_float32_only_for_a_kept_reader(roles):
    options = {role: [name for name in roles if roles[name] == role] for role in ("keep", "store")}
    half, inputs = SHARED.cast("float16", **options), sample(SHARED)
    assert_valid(half)
    assert weight_types(half) == ["float32" if options["keep"] else "float16"]
    np.testing.assert_allclose(in_runtime(half, inputs)[0], inputs["x"] @ WEIGHT @ WEIGHT, atol=1e-2)
    assert len(half.cast("float16", **options).nodes) == len(half.nodes)
    assert not half.cast("float16", keep_io=False).select(op="Cast")


def test_a_stored_convolution_is_fused_in_a_faithful_run_as_in_float32():
    model = parse(f"""g (float[1,32,4,4] x) => (float[1,32,4,4] y)
        <float[32,32,1,1] w = {listed(WEIGHT)}, float[32,1,1] b = {listed(WEIGHT[0])}> {{
        [a] p = Conv (x, w) [b] q = Add (p, b) [c] y = Relu (q) }}""")
    stored = model.cast("float16", store=["a", "b", "c"])
    assert weight_types(stored) == ["float16", "float32"]
    assert [node.op_type for node in optimized(Program(stored._ir, CPU), ["y"]).graph] == ["FusedConv"]


def test_only_a_16_bit_type_can_store():
    with pytest.raises(ol.InputError, match="float16"):
        SHARED.cast("float64", store="a")


def test_a_cache_takes_the_new_type_and_needs_no_cast():
    half = CACHED.cast("float16", keep_io=["x", "log*"])
    assert_valid(half)
    assert Counter(dtypes(half).values()) == {"float16": 4, "float32": 2}
    assert len(half.select(op="Cast")) == 2


@given(st.sets(st.sampled_from(list(dtypes(CACHED)))), st.sets(st.sampled_from(["k", "v", "head"])))
def test_exactly_the_named_inputs_and_outputs_keep_their_type_whatever_is_kept(named, keep):
    half = CACHED.cast("float16", keep=keep, keep_io=named)
    assert_valid(half)
    assert dtypes(half) == {name: "float32" if name in named else "float16" for name in dtypes(CACHED)}
    inputs = {tensor.name: np.full((1, 4), 3, tensor.dtype) for tensor in half.inputs}
    assert [output.max() for output in in_runtime(half, inputs)] == [9, 3, 3]


@pytest.mark.parametrize(("keep_io", "hint"), [("logit", "'logits'"), (["cache*"], "model.inputs"), ([3], "names")])
def test_a_name_that_is_no_input_or_output_is_an_error(keep_io, hint):
    with pytest.raises(ol.InputError, match=hint):
        CACHED.cast("float16", keep_io=keep_io)
