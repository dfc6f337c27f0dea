"""An ok fix holds on inputs that it never saw. The oracle is ONNX's reference evaluator, in true float16."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import onnxlab as ol
from tests.support.models import distance, in_reference, in_runtime, note_kinds, parse, reason_kinds
from tests.support.quantized import with_weights
from tests.support.stateful import accumulator, decoder

RATES = "float[4] rates = {1, 0.1, 0.01, 0.001}"
ANGLES = "[float] p = Cast <to = 1> (i) [angle] a = Mul (p, rates) [cos] c = Cos (a) [turn] y = Mul (q, c)"


def autocast(*arguments, **options):
    return ol.autocast(*arguments, progress=False, **options)


def true_error(model, fix, inputs):
    return max(map(distance, in_runtime(model, inputs), in_reference(fix.model, inputs)))


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    "positions",
    [
        "n = Shape <end = 1> (q) m = Squeeze (n) r = Range (zero, m, one) i = Unsqueeze (r, last)",
        "t = Slice (q, first, last, last) w = Cast <to = 7> (t) i = CumSum (w, zero)",
    ],
    ids=["Range", "CumSum"],
)
@pytest.mark.parametrize("place", ["main", "function"])
def test_positions_along_an_open_dimension_stay_exact(positions, place):
    constants = f"<{RATES}, int64 zero = {{0}}, int64 one = {{1}}, int64[1] last = {{1}}, int64[1] first = {{0}}>"
    call = 'y = local.f (i, q, rates) } <domain: "local", opset_import: ["" : 18]> f (i, q, rates) => (y) { '
    body = f"{positions} {call if place == 'function' else ''} {ANGLES}"
    model = parse(f"g (float[n,4] q) => (float[n,4] y) {constants} {{ {body} }}")
    fix = autocast(model, {"q": ones(6, 4)})
    assert fix.ok
    assert reason_kinds(fix) == dict.fromkeys(["float", "angle", "cos"], "grows_as_count")
    assert true_error(model, fix, {"q": ones(5000, 4)}) < 1e-3


def test_one_position_that_is_fed_stays_exact_even_if_the_sample_has_0():
    model = parse(f"g (int64[1] position, float[4] q) => (float[4] y) <{RATES}> {{ i = Identity (position) {ANGLES} }}")
    fix = autocast(model, {"position": [0], "q": ones(4)})
    assert true_error(model, fix, {"position": np.array([4097]), "q": ones(4)}) < 1e-3


def test_a_mean_over_an_open_axis_is_kept_up_to_its_division_and_no_further():
    model = parse("""g (float[n,4] x, int64[n,1] mask) => (float[4] y) <int64[1] rows = {0}> {
        m = Cast <to = 1> (mask)  w = Mul (x, m)  [sum] s = ReduceSum <keepdims = 0> (w, rows)
        [count] n = ReduceSum <keepdims = 0> (m, rows)  [mean] d = Div (s, n)  e = Add (d, d)  y = Tanh (e) }""")
    fix = autocast(model, {"x": ones(6, 4), "mask": np.ones((6, 1), np.int64)})
    assert fix.kept == ["sum", "count", "mean"]
    assert true_error(model, fix, {"x": ones(70_000, 4), "mask": np.ones((70_000, 1), np.int64)}) < 1e-3


def test_a_gram_matrix_grows_with_the_length_and_attention_does_not():
    model = parse("""g (float[n,4] x) => (float[4,4] gram, float[n,4] y) {
        [turn] t = Transpose (x)  [gram] gram = MatMul (t, x)
        s = MatMul (x, t)  p = Softmax (s)  y = MatMul (p, x) }""")
    assert reason_kinds(autocast(model, ones(8, 4))) == {"turn": "fused", "gram": "open_sum"}


def test_a_total_that_a_loop_adds_up_is_exact_for_any_number_of_turns():
    model = parse("""g (float n) => (float y) <bool go = {1}, float zero = {0}, float one = {1}> {
        y = Loop ("", go, zero) <body = b (int64 i, bool c, float t) => (bool more, float u) {
            u = Add (t, one)  more = Less (u, n) }> }""")
    assert autocast(model, {"n": 10}).model.run({"n": 70_001})["y"] == 70_001


@pytest.mark.parametrize("product", ['Einsum <equation = "nd,ne->de"> (k, x)', "Gemm <transA = 1> (k, x)"])
def test_any_product_over_an_open_axis_is_kept(product):
    model = parse(f"g (float[n,4] x) => (float[4,4] y) {{ k = Abs (x) [sum] s = {product} y = Softmax (s) }}")
    fix = autocast(model, np.random.default_rng(0).normal(size=(6, 4)))
    assert true_error(model, fix, {"x": 4 * ones(5000, 4)}) < 1e-3


@pytest.mark.parametrize("dtype", ["int64", "float"])
def test_a_timestep_under_any_name_and_the_rates_that_it_meets_stay_exact(dtype):
    model = parse(f"""g ({dtype}[1] i, float[8] q) => (float[8] y) <float[8] logs = {{0, -1, -2, -3, -4, -5, -6, -7}}>
        {{ rates = Exp (logs) {ANGLES} }}""")
    inputs = {"i": np.array([997], dtype.replace("float", "float32")), "q": ones(8)}
    assert true_error(model, autocast(model), inputs) < 1e-3


def test_what_a_phase_is_added_up_from_stays_exact():
    model = parse("""g (float[n] pitch) => (float[n] y) <float rate = {2546.479}, int64 zero = {0}> {
        step = Div (pitch, rate)  phase = CumSum (step, zero)  y = Sin (phase) }""")
    fix = autocast(model, np.linspace(100, 200, 16))
    assert distance(in_runtime(model, long := {"pitch": 220 * ones(16_000)})[0], fix.model.run(long)["y"]) < 1e-3


def test_the_grid_of_an_image_of_any_size_stays_exact():
    model = parse("""g (float[1,1,h,w] x, float[1,h,w,2] flow) => (float[1,1,h,w] y) <float k = {0.9}> {
        [shrink] grid = Mul (flow, k)  [warp] s = GridSample (x, grid)  y = Neg (s) }""")
    assert reason_kinds(autocast(model)) == {"shrink": "coordinates", "warp": "coordinates"}


def test_a_jump_that_one_input_shows_keeps_all_that_leads_to_it():
    model = parse("""g (float[4] x, float[4] z) => (int64[1] y, float[4] w) { [a] a = Exp (x)  [b] b = Sqrt (a)
        [c] c = Tanh (b)  [pick] y = ArgMax (c)  w = Neg (z) }""")
    fix = autocast(model, {"x": [0, 1, 1.0001, 0], "z": ones(4)})
    assert (fix.ok, fix.kept) == (True, ["a", "b", "c", "pick"])


def test_derived_inputs_do_not_stand_in_for_samples_that_compare_nothing():
    model = parse(
        """g (float[8] x) => (float[k] y) <float least = {1.1}> { c = Greater (x, least) y = Compress (x, c) }"""
    )
    with pytest.raises(ol.InputError, match="nothing can be compared"):
        autocast(model, np.linspace(0, 1, 8))


def test_an_operator_that_cannot_be_cast_is_named():
    model = with_weights(
        "g (float[3,1,4] x) => (float[3,1,1,4] y) { y = RNN <hidden_size = 4> (x, w, r) }",
        {"w": (1, 4, 4), "r": (1, 4, 4)},
    )
    assert "cannot_cast" in note_kinds(autocast(model, dtype="bfloat16"))


def test_fixed_axes_and_fixed_lengths_keep_nothing():
    model = parse("""g (float[n,8] x) => (float[n,1] y) <int64[1] last = {1}> {
        shape = Shape (x)  w = Gather (shape, last)  f = Cast <to = 1> (w)
        m = Mul (x, f)  y = ReduceSum (m, last) }""")
    assert autocast(model, ones(6, 8)).kept == []


def test_the_sum_inside_a_mean_gets_headroom():
    model = parse("g (float[2,768] x) => (float[2,1] y) <int64[1] last = {1}> { [mean] y = ReduceMean (x, last) }")
    assert reason_kinds(autocast(model, 50 * ones(2, 768))) == {"mean": "sum_too_large"}
    assert autocast(model, 30 * ones(2, 768)).kept == []


def test_an_exponential_gets_the_headroom_of_its_input():
    model = parse("g (float[4] x) => (float[4] y) { [exp] e = Exp (x) [root] y = Sqrt (e) }")
    fix = autocast(model, 7 * ones(4))
    assert true_error(model, fix, {"x": 14 * ones(4)}) < 1e-2


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("given", [0, 1])
def test_nine_in_ten_unseen_inputs_are_within_the_tolerance_and_none_over_twice(seed, given):
    rng, tolerance = np.random.default_rng(seed), 3e-3
    layers = " ".join(f"m{i} = MatMul (t{i}, w{i}) t{i + 1} = Sin (m{i})" for i in range(6))
    weights = {f"w{i}": rng.normal(0, rng.uniform(0.2, 0.6), (32, 32)) for i in range(6)}
    model = with_weights(f"g (float[n,32] t0) => (float[n,32] t6) {{ {layers} }}", weights)
    samples = [{"t0": rng.normal(size=(rng.integers(2, 40), 32)).astype(np.float32)} for _ in range(21)]
    assert not ol.compare(model, model.cast("float16"), samples, tolerance=tolerance, progress=False).ok
    fix = autocast(model, samples[:given] or None, tolerance=tolerance)
    errors = np.sort([true_error(model, fix, each) for each in samples[1:]])
    assert fix.ok
    assert errors[-3] <= tolerance
    assert errors[-1] <= 2 * tolerance
    assert fix.weight_share > 0.15
    assert fix.coverage.derived >= 22


def test_a_fix_that_meets_the_tolerance_on_its_sample_alone_is_not_ok():
    model = parse("g (float[4] x) => (float[4] y) { s = Mul (x, x) y = Sqrt (s) }")
    fix = autocast(model, 1e-3 * ones(4))
    whole = fix.at(int(fix.points.kept.idxmin()))
    assert (fix.ok, whole.ok, whole.kept) == (True, False, [])
    assert whole.error <= whole.tolerance < whole.unseen_error
    assert "Not OK" in whole._repr_html_()


def test_a_search_that_had_no_time_for_its_rules_is_not_ok():
    fix = autocast(parse("g (float[4] x) => (float[4] y) { y = Relu (x) }"), ones(4), budget_s=0)
    assert (fix.ok, fix.error) == (False, 0)
    assert "unprepared" in note_kinds(fix)


def test_inputs_that_the_reference_cannot_take_are_not_derived():
    model = parse("g (float[n] x) => (float[n] y) <float[8] p = {1,2,3,4,5,6,7,8}> { a = Asin (x) y = Add (a, p) }")
    fix = autocast(model, np.linspace(0, 0.9, 8))
    assert (fix.ok, fix.kept, fix.coverage.dimensions) == (True, [], {"n": (8, 8)})
    assert fix.coverage.derived > 0
    assert fix.coverage.values["x"][1] <= 1


def test_nothing_compared_is_never_a_fix():
    with pytest.raises(ol.InputError, match="nothing can be compared"):
        autocast(parse("g (float[4] x) => (float[4] y) { y = Sqrt (x) }"), -ones(4))


def test_the_weights_of_a_node_that_needs_only_range_are_stored_in_float16():
    graph = "g (float[2,32] x) => (float[2,32] y) { [up] u = MatMul (x, a) [mine] m = MatMul (u, b) y = Tanh (m) }"
    rng = np.random.default_rng(0)
    model = with_weights(graph, {"a": rng.uniform(1, 2, (32, 32)), "b": rng.uniform(1e-7, 2e-7, (32, 32))})
    fix = autocast(model, 2000 * ones(2, 32), keep="mine")
    assert (fix.ok, fix.stored, fix.weight_share) == (True, ["up"], 0.5)
    assert fix.model.to_proto() == model.cast("float16", keep=fix.kept, store=fix.stored).to_proto()
    assert true_error(model, fix, {"x": 3000 * ones(2, 32)}) < 1e-2


def test_keep_makes_the_model_again_beside_a_branch_that_never_ran():
    model = parse("""g (float[4] x, bool c) => (float[4] y) { y = If (c) <
        then_branch = t () => (float[4] a) { a = Neg (x) }, else_branch = e () => (float[4] b) { b = Mul (x, x) }> }""")
    fix = autocast(model, {"x": ones(4), "c": True})
    assert fix.model.to_proto() == model.cast("float16", keep=fix.kept).to_proto()
    assert true_error(model, fix, {"x": 300 * ones(4), "c": np.array(False)}) == 0


def test_only_the_chosen_outputs_need_a_fix():
    model = parse("g (float[4] x) => (float[4] y, float[4] z) { y = Relu (x) [square] s = Mul (x, x) z = Sqrt (s) }")
    assert autocast(model, 1e-4 * ones(4), outputs="y").kept == []
    assert "square" in autocast(model, 1e-4 * ones(4)).kept


def test_a_quantile_lets_a_rare_sample_fail():
    model = parse("g (float[4] x) => (float[4] y) { s = Mul (x, x) y = Sqrt (s) }")
    samples = [{"x": value * ones(4)} for value in (*range(1, 40), 1e-4)]
    fix = autocast(model, samples, aggregate=0.9)
    assert (fix.ok, fix.kept, fix.errors.y[39]) == (True, [], 1)
    assert autocast(model, samples).kept


def test_a_stream_that_drifts_over_its_steps_is_fixed():
    model, chunks = accumulator(), [{"x": [[0.1]], "state": [[0.0]]}]
    assert autocast(model, chunks).kept == []
    fix = autocast(model, chunks, steps=60, tolerance=2e-3)
    assert fix.ok
    assert "add" in fix.kept
    assert ol.compare(model, fix.model, chunks, steps=1000, progress=False).ok


def test_a_cache_can_be_float16_beside_float32_logits():
    fix = autocast(decoder(), {"input_ids": [[3, 1, 4, 1, 5, 9]]}, steps=4, keep_io="logits")
    graph = fix.model.to_proto().graph
    types = {info.name: info.type.tensor_type.elem_type for info in (*graph.input, *graph.output)}
    assert fix.ok
    assert [types[name] for name in ("logits", "past_key_values.0.key", "present.0.key")] == [
        1,
        *[onnx.TensorProto.FLOAT16] * 2,
    ]
    casts = [node for node in graph.node if node.op_type == "Cast"]
    assert not any(node.input[0] == "past_key_values.0.key" or node.output[0] == "present.0.key" for node in casts)


def test_an_executor_gives_the_same_fix():
    model = parse("g (float[4] x) => (float[4] y) { s = Mul (x, x) y = Sqrt (s) }")
    with ThreadPoolExecutor(2) as pool:
        a, b = (autocast(model, 1e-4 * ones(4), executor=each) for each in (None, pool))
    assert a.kept == b.kept != []
    assert a.errors.equals(b.errors)
