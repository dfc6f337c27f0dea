from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, parse, text
from tests.support.quantized import with_weights

RESNET = next(Path(onnx.__file__).parent.rglob("light_resnet50.onnx"))


def assert_batches(model, changed, axis=0):
    """A batch gives what the old model gives for each of its samples."""
    assert_valid(changed)
    (tensor,) = model.inputs
    samples = np.random.default_rng(0).uniform(size=(5, *tensor.shape)).astype(np.float32)
    expected = np.concatenate([in_runtime(model, {tensor.name: sample})[0] for sample in samples], axis)
    np.testing.assert_allclose(
        in_runtime(changed, {tensor.name: np.concatenate(samples, axis)})[0], expected, atol=1e-5
    )


@pytest.mark.integration
@pytest.mark.parametrize("batch", [5, "N"])
def test_a_resnet_whose_reshape_holds_the_old_batch_takes_another(batch):
    model = ol.load(RESNET)
    changed = model.set_input_shapes({model.inputs[0].name: [batch, 3, 224, 224]})
    assert changed.outputs[0].shape == (batch, 1000)
    assert any(change.kind == "hard_coded_size" for change in changed.changes)
    assert_batches(model, changed)


@pytest.mark.parametrize("batch", [5, "N", None])
@pytest.mark.parametrize(
    "targets",
    [["1, 48"], ["1, -1"], ["-1, 48"], ["6, 8", "1, 6, 8"], ["1, 6, 2, 4", "12, 4", "1, 12, 4"], ["6, -1", "1, 1, 48"]],
)
def test_a_batch_is_followed_through_reshapes_that_merge_and_split_it(targets, batch):
    weights = ", ".join(f"int64[{t.count(',') + 1}] s{i} = {{{t}}}" for i, t in enumerate(targets))
    body = " ".join(f"r{i} = Reshape (t{i}, s{i}) t{i + 1} = Softmax (r{i})" for i in range(len(targets)))
    rank = ",".join("?" * (targets[-1].count(",") + 1))
    model = parse(f"g (float[1,6,8] t0) => (float[{rank}] t{len(targets)}) <{weights}> {{ {body} }}")
    assert_batches(model, model.set_input_shapes({"t0": [batch, 6, 8]}))


@pytest.mark.parametrize("batch", [5, "N"])
def test_a_resize_with_the_old_batch_among_its_sizes_does_not_shrink_the_new_one(batch):
    model = parse("g (float[1,2,4,4] x) => (float[1,2,8,8] y) <int64[4] s = {1, 2, 8, 8}> { y = Resize (x, , , s) }")
    changed = model.set_input_shapes({"x": [batch, 2, 4, 4]})
    assert changed.outputs[0].shape == (batch, 2, 8, 8)
    assert_batches(model, changed)


def test_a_shared_target_is_fixed_only_where_it_must_be():
    model = parse("""g (float[1,2,2] x) => (float[1,4] y) <int64[2] s = {1, 4}, float[4] w = {1, 2, 3, 4}> {
        a = Reshape (x, s) b = Reshape (w, s) y = Add (a, b) }""")
    assert_batches(model, model.set_input_shapes({"x": "N, 2, 2"}))


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        ("[culprit] y = Add (x, ramp)", [1, 8]),
        (
            "i = Constant <value = int64[1,1] {1}> () u = Constant <value = float[1,1] {0}> () "
            "[culprit] y = ScatterElements <axis = 1> (x, i, u)",
            ["N", 4],
        ),
        (
            "n = Constant <value_ints = [4]> () [culprit] y = ReverseSequence <batch_axis = 0, time_axis = 1> (x, n)",
            [1, 7],
        ),
        ("k = Constant <value_ints = [4]> () [culprit] y, i = TopK (x, k)", [1, 7]),
        (
            "a = Constant <value_ints = [0]> () u = Unsqueeze (x, a) "
            "[culprit] p = AveragePool <kernel_shape = [4], strides = [4]> (u) y = Flatten (p)",
            [1, 7],
        ),
        ("[culprit] y = Add (x, ramp)", [1, "N"]),
        ("i = Constant <value_ints = [3]> () [culprit] y = Gather <axis = 1> (x, i)", [2, 8]),
        ("i = Constant <value_ints = [3, 2, 1, 0]> () [culprit] y = Gather <axis = 1> (x, i)", [1, 8]),
        ("i = Constant <value = int64[1,2] {2, 1}> () [culprit] y = GatherElements <axis = 1> (x, i)", [1, 2]),
        ("[culprit] y = Reshape (x, square)", [1, 9]),
        ("[culprit] s = Squeeze (x) y = Flatten <axis = 0> (s)", [5, 4]),
        (
            "a = Constant <value_ints = [0]> () e = Constant <value_ints = [1]> () [culprit] y = Slice (x, a, e)",
            ["N", 4],
        ),
    ],
)
def test_what_cannot_be_fixed_is_named(body, shape):
    model = parse(
        f"g (float[1,4] x) => (float[?,?] y) <float[4] ramp = {{1, 2, 3, 4}}, int64[2] square = {{2, 2}}> {{ {body} }}"
    )
    with pytest.raises(ol.TransformError, match="'culprit'"):
        model.set_input_shapes({"x": shape})


def test_open_dimensions_can_be_fixed_and_sizes_follow(unet):
    changed = unet.model.set_input_shapes({"image": (2, 3, 64, 48)})
    assert changed.outputs[0].shape == changed.run()["mask"].shape == (2, 1, 64, 48)


@pytest.mark.parametrize(
    ("shapes", "hint"), [({"imag": [1]}, "Did you mean 'image'"), ({"image": [1.5]}, "not a dimension")]
)
def test_a_bad_name_or_shape_is_explained(shapes, hint, unet):
    with pytest.raises(ol.InputError, match=hint):
        unet.model.set_input_shapes(shapes)


FLAT = """<domain: "local", opset_import: ["" : 18]> Flat (p) => (q) {
    s = Constant <value_ints = [1, -1]> () [flat] q = Reshape (p, s) }"""


@pytest.mark.parametrize("batch", [5, "N"])
@pytest.mark.parametrize(
    "body",
    [
        "y = local.Flat (x)",
        """c = Constant <value = bool {1}> () t = Constant <value_ints = [1, -1]> ()
        y = If (c) <then_branch = a () => (float[?,?] u) { u = Reshape (x, t) },
                    else_branch = b () => (float[?,?] v) { v = Flatten (x) }>""",
    ],
    ids=["function", "branch"],
)
def test_a_reshape_in_a_body_is_fixed_too(body, batch):
    model = parse(f"g (float[1,2,3] x) => (float[1,6] y) {{ {body} }} {FLAT}")
    assert_batches(model, model.set_input_shapes({"x": [batch, 2, 3]}))


def test_calls_that_need_different_fixes_are_refused():
    calls = "a = local.Flat (x) b = local.Flat (w) y = Add (a, b)"
    model = parse(f"g (float[1,2] x) => (float[1,2] y) <float[2] w = {{1, 2}}> {{ {calls} }} {FLAT}")
    with pytest.raises(ol.TransformError, match=r"'flat'.* calls of its function"):
        model.set_input_shapes({"x": [5, 2]})


@pytest.mark.parametrize("batch", [5, "N"])
@pytest.mark.parametrize("opset", [7, 8, 17])
@pytest.mark.parametrize(("op", "gates", "states"), [("LSTM", 4, "h, h"), ("GRU", 3, "h"), ("RNN", 1, "h")])
def test_a_constant_recurrent_state_follows_the_batch(op, gates, states, opset, batch):
    model = with_weights(
        f"""g (float[3,1,4] x) => (float[1,1,2] y) <int32[1] lengths = {{3}}> {{
        steps, y = {op} <hidden_size = 2> (x, w, r, "", lengths, {states}) }}""",
        {"w": (1, 2 * gates, 4), "r": (1, 2 * gates, 2), "h": (1, 1, 2)},
        opset=opset,
    )
    assert_batches(model, model.set_input_shapes({"x": [3, batch, 4]}), axis=1)


def test_a_state_input_that_was_left_at_the_old_batch_is_found_by_the_run():
    model = with_weights(
        """g (float[3,1,4] x, float[1,1,2] h) => (float[1,1,2] y) {
        [encoder] steps, y = RNN <hidden_size = 2> (x, w, r, "", "", h) }""",
        {"w": (1, 2, 4), "r": (1, 2, 2)},
    )
    with pytest.raises(ol.TransformError, match="RNN 'encoder'"):
        model.set_input_shapes({"x": [3, 5, 4]})
    assert model.set_input_shapes({"x": [3, 5, 4], "h": [1, 5, 2]}).outputs[0].shape == (1, 5, 2)


@pytest.mark.parametrize("batch", [5, "N"])
@pytest.mark.parametrize(
    "body",
    [
        "y = Concat <axis = 1> (token, x)",
        "i = Constant <value = int64[1,3,2] {0, 2, 0, 0, 0, 1}> () y = GatherND (x, i)",
        "i = Constant <value_ints = [0]> () y = Gather (x, i)",
        "s = Constant <value_ints = [1, 3, 2]> () y = Expand (x, s)",
        "i = Constant <value = int64[1,1,2] {2, 0}> () y = GatherElements <axis = 1> (x, i)",
        """n = Constant <value_int = 2> () y = Loop (n, "", x) <body = b (int64 i, bool c, float[1,3,2] v)
        => (bool d, float[1,3,2] w) { d = Identity (c) w = Tanh (v) }>""",
    ],
    ids=["class token", "index table", "all rows", "expand", "elements", "loop"],
)
def test_what_was_made_for_one_sample_follows_the_batch(body, batch):
    model = parse(f"g (float[1,3,2] x) => (float[?,?,?] y) <float[1,1,2] token = {{1, 2}}> {{ {body} }}")
    assert_batches(model, model.set_input_shapes({"x": [batch, 3, 2]}))


@pytest.mark.parametrize("batch", [5, "N"])
@pytest.mark.parametrize(
    "pick",
    [
        "rows = Flatten <axis = 2> (x) o = Mul (zero, three) i = Add (best, o) y = Gather (rows, i)",
        "a = Unsqueeze (zero, zero) b = Unsqueeze (best, one) i = Concat <axis = -1> (a, b) y = GatherND (x, i)",
    ],
)
def test_each_sample_picks_its_own_row(pick, batch):
    constants = "int64[1] zero = {0}, int64[1] one = {1}, int64[1] three = {3}, int64[1] last = {2}"
    best = "m = ReduceMax <keepdims = 0> (x, last) best = ArgMax <axis = 1, keepdims = 0> (m)"
    model = parse(f"g (float[1,3,2] x) => (float[1,2] y) <{constants}> {{ {best} {pick} }}")
    assert_batches(model, model.set_input_shapes({"x": [batch, 3, 2]}))


def test_a_target_that_is_computed_from_constants_is_fixed():
    model = parse("""g (float[1,3,2] x) => (float[1,6] y) <float[2] f = {1, -1}> {
        s = Cast <to = 7> (f) y = Reshape (x, s) }""")
    assert_batches(model, model.set_input_shapes({"x": [5, 3, 2]}))


@pytest.mark.parametrize("length", [2, 6, "L"])
def test_constant_position_ids_follow_the_length(length):
    table, x = (
        np.arange(16, dtype=np.float32).reshape(8, 2),
        np.ones((1, 6 if length == "L" else length, 2), np.float32),
    )
    model = with_weights(
        """g (float[1,4,2] x) => (float[1,4,2] y) <int64[1,4] ids = {1, 2, 3, 4}> {
        p = Gather (table, ids) a = Add (x, p) y = Mul (a, twos) }""",
        {"table": table, "twos": np.full((1, 4, 2), 2)},
    )
    changed = model.set_input_shapes({"x": [1, length, 2]})
    np.testing.assert_array_equal(in_runtime(changed, {"x": x})[0], 2 * (x + table[1 : 1 + x.shape[1]]))
    assert [c.figures["fails"] for c in changed.changes if c.kind == "size_limit"] == (
        [{"L": 12}] if length == "L" else []
    )
    with pytest.raises(ol.TransformError, match="Gather"):
        model.set_input_shapes({"x": [1, 8, 2]})


def test_an_index_that_stays_is_reported():
    model = parse("g (float[1,4] x) => (float[1] y) <int64 i = {0}> { [first] y = Gather <axis = 1> (x, i) }")
    changes = model.set_input_shapes({"x": [2, 8]}).changes
    assert any(
        (c.node, c.applied, c.kind) == ("first", False, "fixed_index") and "index 0" in c.message for c in changes
    )


@pytest.mark.parametrize("batch", [5, "N"])
@pytest.mark.parametrize("opset", [5, 8])
def test_an_ir3_model_takes_another_batch_and_its_weights_stay_constants(opset, batch):
    graph = "g (float[1,2,4] x, int64[2] s = {1, 8}) => (float[1,8] y) { y = Reshape (x, s) }"
    model = ol.load(text(graph, opset).replace("ir_version: 9", "ir_version: 3"))
    changed = model.set_input_shapes({"x": [batch, 2, 4]})
    assert_batches(model, changed)
    assert [info.name for info in changed.to_proto().graph.input] == ["x"]


def test_indices_that_reach_only_the_first_sample_are_refused():
    model = parse("""g (float[1,3] x) => (float[1,3] y) <int64[1,1] rows = {0}, int64[1,3] columns = {0, 1, 2}> {
        width = Shape <start = 1> (x) o = Mul (rows, width) i = Add (o, columns) all = Constant <value_ints = [-1]> ()
        flat = Reshape (x, all) [pick] p = Gather (flat, i) y = Add (x, p) }""")
    with pytest.raises(ol.TransformError, match="'pick' has indices into axis 0 for the old batch only"):
        model.set_input_shapes({"x": [5, 3]})
