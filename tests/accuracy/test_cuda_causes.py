"""The causes that come from how ONNX Runtime computes on CUDA."""

import numpy as np
import pytest

import onnxlab as ol
from tests.support.models import parse

SCALE = "float[8] g = {1, 2, 1, 2, 1, 2, 1, 2}, float[8] b = {1, 0, 1, 0, 1, 0, 1, 0}"
NUMBERS = "float two = {2}, float one = {1}, float half = {0.5}, float root = {1.4142135}, float eps = {1e-5}"
ROOT = "[pow] p = Pow (c, two) [mean] m = ReduceMean <axes = [-1]> (p) [add] a = Add (m, eps) [sqrt] s = Sqrt (a)"
RMS_NORM = f"[in] c = Neg (x) {ROOT} [div] d = Div (c, s) [scale] y = Mul (g, d)"
LAYER_NORM = f"u = ReduceMean <axes = [-1]> (x) c = Sub (x, u) {ROOT} d = Div (c, s) e = Mul (d, g) y = Add (e, b)"
GELU = "d = Div (x, root) e = Erf (d) a = Add (e, one) [product] m = Mul (x, a) y = Mul (m, half)"
SIGNS = np.float32([[[1, -1] * 4]])


def culprit_of(model, x, keep=()):
    """The only one. Keeping what it names must mend the model."""
    (culprit,) = ol.compare(model, model.cast("float16", keep=keep), x).culprits
    assert ol.compare(model, model.cast("float16", keep=[*keep, *culprit.keep]), x)
    assert "{" not in culprit.message
    return culprit


def pattern(steps):
    return parse(f"g (float[1,1,8] x) => (float[1,1,8] y) <{NUMBERS}, {SCALE}> {{ {steps} }}", 14)


@pytest.mark.parametrize(
    ("op", "count", "value", "kind", "peak"),
    [
        ("ReduceMean", 768, 100, "sum_overflow", 76_800),
        ("ReduceMean", 65_536, 0.25, "count_overflow", 65_536),
        ("ReduceLogSum", 768, 100, "sum_overflow", 76_800),
        ("ReduceLogSumExp", 70_000, 1, "sum_overflow", None),
    ],
)
@pytest.mark.parametrize("source", ["x", "a"])
def test_a_sum_or_a_count_that_overflows_inside_a_kernel_is_the_cause(source, op, count, value, kind, peak):
    steps = f"a = Abs (x) [n] r = {op} <axes = [1]> ({source}) y = Neg (r)"
    culprit = culprit_of(parse(f"g (float[2,N] x) => (float[2,1] y) {{ {steps} }}", 17), np.full((2, count), value))
    assert (culprit.node, culprit.kind, culprit.cause.kind, culprit.keep) == ("n", "overflow", kind, ("n",))
    figures = culprit.cause.figures
    assert (figures["count"], figures["peak"], figures["limit"]) == (
        count,
        peak and pytest.approx(peak, rel=1e-4),
        65_504,
    )


@pytest.mark.parametrize(("length", "value", "kind"), [(4096, 1, "rounding"), (5000, 16, "overflow")])
def test_a_running_sum_that_stalls_is_the_cause(length, value, kind):
    model = parse("g (float[N] x) => (float[N] y) <int64 axis = {0}> { [n] y = CumSum (x, axis) }")
    culprit = culprit_of(model, np.full(length, value))
    assert (culprit.kind, culprit.cause.kind, culprit.cause.figures["peak"]) == (kind, "running_sum", length * value)


def test_an_input_is_not_blamed_for_the_roundings_inside_a_sum():
    model = parse("g (float[N] x) => (float[1] y) { [n] y = ReduceSum (x) }")
    (culprit,) = ol.compare(model, model.cast("bfloat16"), np.ones(2**20)).culprits
    assert culprit.cause.kind == "inner_rounding"


@pytest.mark.parametrize(
    ("steps", "size", "node", "kind", "kernel"),
    [
        (RMS_NORM, 300, "pow", "overflow", "SimplifiedLayerNormalization"),
        (RMS_NORM, 100, "mean", "sum_overflow", "SimplifiedLayerNormalization"),
        (LAYER_NORM, 300, "pow", "overflow", "LayerNormalization"),
        (GELU, 40_000, "product", "overflow", "Gelu"),
    ],
    ids=["square", "sum", "layer norm", "gelu"],
)
def test_an_overflow_in_a_pattern_that_cuda_fuses_is_reported_as_such(steps, size, node, kind, kernel):
    culprit = culprit_of(pattern(steps), SIGNS * size)
    assert (culprit.node, culprit.cause.kind) == (node, kind)
    assert culprit.cause.figures["fused"].figures["op"] == kernel
    assert kernel in culprit.message


@pytest.mark.parametrize(
    ("steps", "size", "keep"),
    [
        (RMS_NORM, 300, ["sqrt"]),
        (RMS_NORM.replace("Neg (x)", "Add (x, x)"), 40_000, []),
        (RMS_NORM.replace("Mul (g, d)", "Add (g, d)"), 300, []),
    ],
    ids=["two types", "before the pattern", "no pattern"],
)
def test_an_overflow_that_no_fusion_removes_is_not_excused(steps, size, keep):
    model = pattern(steps)
    culprits = ol.compare(model, model.cast("float16", keep=keep), SIGNS * size).culprits
    assert {culprit.cause.figures["fused"] for culprit in culprits} == {None}


def test_a_running_phase_fails_both_in_its_sum_and_in_its_sine():
    model = parse("g (float[N] x) => (float[N] y) <int64 axis = {0}> { [sum] p = CumSum (x, axis) [sine] y = Sin (p) }")
    report = ol.compare(model, model.cast("float16"), np.random.default_rng(0).uniform(0.5, 1, 4000))
    assert {c.node: c.cause.kind for c in report.culprits} == {"sum": "running_sum", "sine": "input_rounding"}
