import dataclasses
import doctest
import subprocess
import sys

import numpy as np
import onnx
import onnx_ir as ir
import pytest

import onnxlab as ol
from onnxlab.difference import result, values
from tests.support.models import parse, text

BASE = """g (float[2,3] x) => (float[2,3] y) <float[3] w = {0.1, 0.2, 0.3}> {
    [scale] a = Mul (x, w)
    [relu] b = Relu (a)
    [soft] c = Softmax <axis = 0> (b)
    [sum] y = Add (c, a) }"""
MODEL = parse(BASE)


def records(diff):
    return {(verb, r.kind, r.name): r.message for verb, found in diff._lists.items() for r in found}


def against(old, new, base=BASE):
    assert old in base
    return records(ol.diff(text(base), text(base.replace(old, new))))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("<axis = 0>", "", {("changed", "node", "soft"): "axis: 0 → -1"}),
        ("Relu", "Tanh", {("changed", "node", "relu"): "operator: Relu → Tanh"}),
        ("Add (c, a)", "Add (c, b)", {("changed", "node", "sum"): "input 1: 'a' → 'b'"}),
        ("0.2", "0.23", {("changed", "weight", "w"): "values differ, by up to 0.03"}),
        ("float[3] w", "float[1,3] w", {("changed", "weight", "w"): "shape: [3] → [1,3]"}),
        ("b = Relu (a)", "r = Relu (a) [neg] b = Neg (r)", {("added", "node", "neg"): "Neg"}),
        ("float[2,3] x", "float[N,3] x", {("changed", "input", "x"): "shape: [2,3] → [N,3]"}),
        ("float[2,3] x", "float[2,3] x, bool z", {("added", "input", "z"): "bool[]"}),
        ("float[2,3] y", "float[2,3] b, float[2,3] y", {("added", "output", "b"): "float32[2,3]"}),
        (
            "float[2,3] y",
            "float[2,3] c",
            {("added", "output", "c"): "float32[2,3]", ("removed", "output", "y"): "float32[2,3]"},
        ),
    ],
)
def test_one_edit_gives_its_record_and_no_other(old, new, expected):
    assert against(old, new) == expected


def test_a_bypassed_node_does_not_change_its_readers():
    assert records(ol.diff(MODEL, MODEL.bypass("relu"))) == {("removed", "node", "relu"): "Relu"}
    assert set(records(ol.diff(MODEL, MODEL.bypass("scale")))) == {
        ("removed", "node", "scale"),
        ("removed", "weight", "w"),
    }


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_a_cast_adds_casts_and_retypes_in_both_directions(dtype):
    cast = MODEL.cast(dtype)
    forth, back = ol.diff(MODEL, cast), ol.diff(cast, MODEL)
    assert {r.name: r.message for r in forth.retyped} == dict.fromkeys(
        ["w", "scale", "relu", "soft", "sum"], f"float32 → {dtype}"
    )
    assert [r.message for r in forth.added] == [r.message for r in back.removed] == ["Cast", "Cast"]
    assert forth.changed == forth.removed == back.changed == back.added == ()
    assert forth.renamed == {}


def test_a_weight_can_be_clamped_or_both_retyped_and_changed():
    huge = parse(BASE.replace("0.2", "1e30"))
    clamped = records(ol.diff(huge, huge.cast("float16")))
    assert clamped["retyped", "weight", "w"] == "float32 → float16, with values clamped"
    assert ("changed", "weight", "w") not in clamped
    both = ol.diff(MODEL, parse(BASE.replace("0.2", "0.201")).cast("float16", keep_io=False))
    assert ([r.name for r in both.changed], "w" in both.retyped, "x" in both.retyped) == (["w"], True, True)


def with_weight(array):
    proto = MODEL.to_proto()
    proto.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.asarray(array), "w"))
    return ol.load(proto)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ([np.nan, np.inf, 0.0], [np.nan, np.inf, -0.0], None),
        ([1.0, 1, 1, 1, 1], [1.25, 1, 1, 1, 3], "values differ, by up to 2"),
        ([1.0, 1, 1], [2, 1, np.nan], "values differ, in some places by being NaN or inf"),
        ([2**62], [2**62 + 1], "values differ"),
        (np.uint8([1]), np.uint8([3]), "values differ, by up to 2"),
        (["a", "b"], ["a", "c"], "values differ"),
        (["a", "b"], ["a", "b"], None),
    ],
)
def test_values_are_compared_exactly_in_every_chunk(old, new, message, monkeypatch):
    monkeypatch.setattr(values, "_CHUNK", 2)
    assert [r.message for r in ol.diff(with_weight(old), with_weight(new)).changed] == [message] * bool(message)


def test_shared_weights_are_not_read(unet, monkeypatch):
    other = unet.model.rename("head.conv.weight", "last").set_attribute("/up.1/Resize", "mode", "cubic")
    for method in ("numpy", "tobytes"):
        monkeypatch.setattr(ir.Tensor, method, lambda _: pytest.fail("A weight was read."))
    diff = ol.diff(unet.model, other)
    assert (list(records(diff)), diff.renamed) == ([("changed", "node", "/up.1/Resize")], {"head.conv.weight": "last"})


def test_the_form_of_a_constant_and_of_a_default_does_not_count():
    weight = "g (float[2] x) => (float[2] y) <float k = {2}> { a = Mul (x, k) b = Add (a, k) y = Softmax (b) }"
    constants = """g (float[2] x) => (float[2] y) { k = Constant <value = float {2}> () a = Mul (x, k)
        [again] j = Constant <value_float = 2.0> () b = Add (a, j) y = Softmax <axis = -1> (b) }"""
    assert not ol.diff(text(weight), text(constants))
    assert not ol.diff(text(constants), text(weight))
    assert against("2.0", "3.0", constants) == {("changed", "node", "again"): "values differ, by up to 1"}


def test_an_opset_counts_where_it_changes_the_meaning():
    assert list(records(ol.diff(text(BASE, 12), text(BASE, 13)))) == [("changed", "node", "soft")]


def test_outputs_that_trade_places_are_changed():
    base = BASE.replace("(float[2,3] y)", "(float[2,3] y, float[2,3] b)")
    assert against("y, float[2,3] b", "b, float[2,3] y", base) == {
        ("changed", "output", "y"): "position: 0 → 1",
        ("changed", "output", "b"): "position: 1 → 0",
    }


BODIES = """g (float[2] x, bool c) => (float[2] y) {
    [call] a = local.Step (x, x)
    [choose] y = If (c) <then_branch = t () => (float[2] p) { [inner] p = Neg (a) },
                         else_branch = e () => (float[2] q) { [other] q = Abs (a) }> }
    <domain: "local", opset_import: ["" : 18]> Step <slope: float = 0.5> (u, v) => (r) {
        [minus] d = Sub (u, v) [leak] r = LeakyRelu <alpha: float = @slope> (d) }"""


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("Neg (a)", "Neg (x)", "inner"),
        ("Sub (u, v)", "Sub (v, u)", "minus"),
        ("=> (r)", "=> (d)", "call"),
        ("= 0.5", "= 0.25", "call"),
        ("<alpha: float = @slope>", "<alpha = 0.5>", "leak"),
    ],
)
def test_subgraphs_and_functions_are_compared(old, new, changed):
    assert list(against(old, new, BODIES)) == [("changed", "node", changed)]


def test_branches_that_trade_places_are_noticed():
    swapped = BODIES.replace("then_branch", "@@").replace("else_branch", "then_branch").replace("@@", "else_branch")
    assert ol.diff(text(BODIES), text(swapped)).changed


def test_broken_models_are_compared():
    broken = "g (float[2] x) => (float[2] y) { [p] a = Add (x, b) [q] b = Add (a, ghost) [r] y = Relu (b) }"
    assert not ol.diff(text(broken), text(broken))
    assert against("ghost", "x", broken) == {("changed", "node", "q"): "input 1: 'ghost' → 'x'"}


def test_the_result_is_frozen_and_short():
    diff = ol.diff(MODEL, MODEL.rename("soft", "softmax").bypass("relu"))
    assert repr(diff) == "<Diff: 1 removed; 1 renamed>"
    assert ("relu" in diff.removed, diff.removed[0] in diff.removed, "soft" in diff.removed) == (True, True, False)
    with pytest.raises(dataclasses.FrozenInstanceError):
        diff.added = ()
    with pytest.raises(TypeError):
        diff.renamed["soft"] = "hard"


def test_print_lists_the_records_as_text():
    assert str(ol.diff(MODEL, MODEL.rename("soft", "\x1b[2J").bypass("relu"))).splitlines() == [
        "1 removed; 1 renamed",
        "Removed",
        "  node relu: Relu",
        "Renamed",
        "  soft → \\x1b[2J",
    ]


def test_diff_stays_a_function_and_its_example_runs():
    code = "import onnxlab.difference.result, onnxlab as ol; print(type(ol.diff).__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "function"
    assert tuple(doctest.testmod(result)) == (0, 2)
