import itertools

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import (
    assert_valid,
    cases,
    distance,
    header,
    in_reference,
    in_runtime,
    note_kinds,
    parse,
    reason_kinds,
    sample,
)
from tests.support.quantized import with_weights

SQUARE = """g (float[4] x) => (float[4] y) {
  [abs] a = Abs (x)  [square] s = Mul (a, a)  [root] r = Sqrt (s)  [neg] n = Neg (r)  [out] y = Abs (n)
}"""


def constant(value):
    return {"x": np.full(4, value, np.float32)}


def true_error(model, fix, inputs):
    return distance(in_runtime(model, inputs)[0], in_reference(fix.model, inputs)[0])


def stack(layers, faults):
    """Residual layers. A fault scales a layer's input out of float16's range, and back."""
    steps = []
    for i in range(layers):
        steps += [
            f'["/{i}/up"] u{i} = Mul (t{i}, k{i}) ["/{i}/abs"] a{i} = Abs (u{i}) ["/{i}/down"] d{i} = Div (a{i}, k{i})'
        ]
        steps += [f'["/{i}/tanh"] h{i} = Tanh (d{i}) ["/{i}/dense"] m{i} = MatMul (h{i}, w{i})']
        steps += [f'["/{i}/add"] t{i + 1} = Add (m{i}, t{i})']
    weights = {f"w{i}": (8, 8) for i in range(layers)} | {f"k{i}": np.array(faults.get(i, 2.0)) for i in range(layers)}
    return with_weights(f"g (float[4,8] t0) => (float[4,8] t{layers}) {{ {' '.join(steps)} }}", weights, 0.2)


def lone_nodes(model):
    """Those that read only Casts and weights, and that only Casts read, away from the model's ends."""
    graph = model.to_proto().graph
    casts = [node for node in graph.node if node.op_type == "Cast"]
    ends = {info.name for info in (*graph.input, *graph.output)}
    narrowed = {c.output[0] for c in casts if c.attribute[0].i == onnx.TensorProto.FLOAT16 and c.input[0] not in ends}
    widened = {c.input[0] for c in casts if c.output[0] not in ends}
    read = {name for node in graph.node if node.op_type != "Cast" for name in node.input}
    weights = {weight.name for weight in graph.initializer}
    fed = (node for node in graph.node if narrowed & set(node.input) and set(node.input) <= narrowed | weights)
    return [node.name for node in fed if node.output[0] in widened - read]


@pytest.mark.parametrize("case", cases("precision"), ids=lambda case: case.stem)
def test_a_small_fix_holds_in_true_float16(case):
    model, expected = ol.load(case), header(case)
    fix = ol.autocast(model, sample(model))
    assert fix.ok
    assert len(fix.kept) <= len(expected["fix"].split()) + 1
    assert_valid(fix.model)
    columns = [int(expected["split"])] if "split" in expected else []
    outputs = in_runtime(model, sample(model))[0], in_reference(fix.model, sample(model))[0]
    assert max(map(distance, *(np.split(output, columns, -1) for output in outputs))) < 1e-2


def test_the_error_is_that_of_the_returned_model_which_a_cast_rebuilds(block):
    fix = ol.autocast(*block, keep="/Add")
    assert "/Add" in fix.kept
    assert fix.error == ol.compare(block.model, fix.model, block.inputs).error
    assert fix.model.to_proto() == block.model.cast("float16", keep=fix.kept).to_proto()


def test_without_time_it_gives_its_best_and_says_that_it_is_not_ok(block):
    fix = ol.autocast(*block, budget_s=0)
    assert not fix.ok
    assert "out_of_time" in note_kinds(fix)


def test_bfloat16_has_the_range_that_float16_lacks(block):
    fix = ol.autocast(*block, dtype="bfloat16", tolerance=5e-2)
    assert (fix.ok, fix.kept) == (True, [])


def test_a_model_that_is_cast_already_is_refused(block):
    with pytest.raises(ol.InputError, match="float32 original"):
        ol.autocast(block.model.cast("float16"), block.inputs)


def test_a_tolerance_that_float16_cannot_meet_keeps_everything(block):
    fix = ol.autocast(*block, tolerance=1e-7)
    assert fix.ok
    assert not fix.model.select(dtype="float16")


@settings(max_examples=3)
@given(st.dictionaries(st.integers(0, 11), st.sampled_from([1e6, 1e-7]), min_size=1, max_size=3))
def test_planted_faults_cost_their_own_nodes_and_no_weight(faults):
    model = stack(12, faults)
    fix = ol.autocast(model, sample(model))
    assert set(fix.kept) == {f"/{i}/{name}" for i in faults for name in ("up", "abs", "down")}
    assert true_error(model, fix, sample(model)) < 1e-2
    assert fix.weight_share > 0.99


def test_where_the_error_is_spread_it_is_met_and_no_node_is_left_alone():
    model = stack(4, {})
    whole = ol.compare(model, model.cast("float16"), sample(model)).error
    fix = ol.autocast(model, sample(model), tolerance=0.9 * whole)
    assert fix.ok
    assert 0 < len(fix.kept) < len(model.nodes)
    assert lone_nodes(fix.model) == []


def test_a_node_between_two_kept_ones_is_kept_too():
    model = parse(SQUARE)
    assert lone_nodes(model.cast("float16", keep=["square", "neg"])) == ["root"]
    fix = ol.autocast(model, constant(1), keep=["square", "neg"])
    assert fix.kept == ["square", "root", "neg"]
    assert reason_kinds(fix)["root"] == "between_casts"


def test_the_runtime_fuses_the_fix_as_it_does_the_original(block, tmp_path):
    def norms(model):
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "optimized.onnx"), 4
        ort.InferenceSession(model.to_proto().SerializeToString(), options)
        return sum("LayerNorm" in node.op_type for node in onnx.load(tmp_path / "optimized.onnx").graph.node)

    fix = ol.autocast(*block)
    assert norms(fix.model) == norms(block.model) == 2
    assert norms(block.model.cast("float16", keep=["/attention_norm/Pow", "/attention_norm/ReduceMean_1"])) == 1
    (cause,) = (each.cause for each in fix.reason_data if each.node == "/attention_norm/Div")
    assert (cause.kind, cause.nodes) == ("fused", ("/attention_norm/Pow",))


def test_headroom_lets_a_fix_survive_louder_inputs():
    model = parse(SQUARE)
    tight, roomy = ol.autocast(model, constant(200), headroom=1), ol.autocast(model, constant(200))
    assert (tight.kept, roomy.kept) == ([], ["square", "root"])
    assert "reaches 40,000, within a factor of 2" in roomy.reasons["square"]
    assert true_error(model, roomy, constant(280)) < 1e-3 < true_error(model, tight, constant(280))
    assert ol.autocast(model, constant(100), headroom=8).kept == ["square", "root"]


def test_held_out_samples_are_reported_apart():
    model = stack(2, {0: 1e-7})
    samples = [sample(model, seed) for seed in range(8)]
    fix = ol.autocast(model, iter(samples))
    errors = [ol.compare(model, fix.model, each).error for each in samples]
    assert (fix.error, fix.held_out_error) == (max(errors), max(errors[3], errors[7]))
    assert ol.autocast(model, samples[0]).held_out_error is None


def test_a_held_out_sample_that_fails_joins_the_search(monkeypatch):
    model = parse(SQUARE)
    monkeypatch.setattr("onnxlab.search.held_out._TRIES", 0)  # Or an input derived from it would join in its place.
    fix = ol.autocast(model, [constant(1), constant(2), constant(1e-4)])
    assert (fix.ok, fix.kept, fix.held_out_error) == (True, ["square", "root"], None)
    assert [note.figures["index"] for note in fix.note_data if note.kind == "sample_joined"] == [2]


def test_two_samples_with_a_fault_each():
    model = parse(
        """g (float[4] x, float[4] z) => (float[4] y, float[4] w) {
          [x2] a = Mul (x, x) [xr] y = Sqrt (a) [z2] b = Mul (z, z) [zr] w = Sqrt (b)
        }"""
    )
    one, tiny = constant(1)["x"], constant(1e-4)["x"]
    fix = ol.autocast(model, [{"x": tiny, "z": one}, {"x": one, "z": tiny}, {"x": one, "z": one}])
    assert (fix.kept, fix.error, fix.held_out_error) == (["x2", "xr", "z2", "zr"], 0, 0)


@pytest.mark.parametrize(
    "graph",
    [
        """g (float[4] x) => (float[4] y) <bool c = {1}> {
          y = If (c) <then_branch = t () => (float[4] o) { BODY }, else_branch = e () => (float[4] p) { p = Neg (x) }>
        }""",
        """g (float[4] x) => (float[4] y) { y = local.f (x) }
        <domain: "local", opset_import: ["" : 18]> f (x) => (o) { BODY }""",
    ],
    ids=["If", "function"],
)
def test_a_fault_in_a_body_keeps_only_its_own_nodes(graph):
    body = "a = Abs (x) [square] s = Mul (a, a) [root] r = Sqrt (s) n = Neg (r) o = Abs (n)"
    model = parse(graph.replace("BODY", body))
    fix = ol.autocast(model, constant(300))
    assert [name for name, kind in reason_kinds(fix).items() if kind != "never_ran"] == ["square", "root"]
    assert true_error(model, fix, constant(300)) < 1e-3


def test_a_loop_whose_sum_needs_float32_is_kept_with_its_body():
    model = parse(
        """g (float[4] x) => (float[4] y) <int64 n = {3000}, bool go = {1}> {
          [loop] s = Loop (n, go, x) <body = b (int64 i, bool c, float[4] t) => (bool d, float[4] u) {
            d = Identity (c)  [sum] u = Add (t, x)
          }>
          r = Sqrt (s)  y = Neg (r)
        }"""
    )
    fix = ol.autocast(model, constant(1))
    assert (fix.ok, set(fix.kept)) == (True, {"loop", "sum"})
    assert fix.model.to_proto() == model.cast("float16", keep=fix.kept).to_proto()


def test_an_interruption_at_any_step_gives_a_measured_model():
    model, steps = stack(6, {2: 1e-7}), []
    assert ol.autocast(model, sample(model), progress=lambda fraction, _: steps.append(fraction)).ok
    assert steps == sorted(steps)
    verdicts = []
    for last in (1, len(steps) // 2, len(steps) - 1):

        def interrupt(*_, calls=itertools.count(), last=last):  # noqa: B008
            if next(calls) == last:
                raise KeyboardInterrupt

        fix = ol.autocast(model, sample(model), progress=interrupt)
        assert fix.error == ol.compare(model, fix.model, sample(model)).error
        assert "interrupted" in note_kinds(fix)
        verdicts.append(fix.ok)
    assert (verdicts[0], verdicts[-1]) == (False, True)


@pytest.mark.parametrize(
    ("metric", "tolerance"),
    [(ol.metrics.top1, 0), (ol.metrics.cosine, 1e-5), (lambda a, b: distance(a["t3"], b["t3"]) - 5, -4.99)],
)
def test_a_metric_decides(metric, tolerance):
    model = stack(3, {1: 1e-9})
    inputs = {"t0": np.random.default_rng(0).normal(size=(4, 8)).astype(np.float32) / 9}
    fix = ol.autocast(model, inputs, metric=metric, tolerance=tolerance)
    assert (fix.ok, fix.kept) == (True, ["/1/up", "/1/abs", "/1/down"])


def test_a_tolerance_that_nothing_meets_is_not_ok_and_says_so(block):
    fix = ol.autocast(*block, metric=lambda a, b: 1.0)
    assert (fix.ok, bool(fix), fix.error) == (False, False, 1.0)
    assert "tolerance_missed" in note_kinds(fix)


def test_the_figures_are_those_of_the_model():
    model = with_weights(
        "g (float[2,8] x) => (float[2,24] y) { [a] h = MatMul (x, v) t = Tanh (h) [b] y = MatMul (t, w) }",
        {"v": (8, 8), "w": (8, 24)},
    )
    fix = ol.autocast(model, sample(model), keep="a")
    assert (fix.weight_share, fix.casts_added, fix.device, fix.profiles) == (0.75, 2, "cpu", None)
    assert fix.arithmetic_share == (16 + 2 * 2 * 8 * 24) / (16 + 2 * 2 * 8 * 32)


def test_any_point_of_the_plot_can_be_had_and_is_measured_afresh():
    model = stack(8, {3: 1e-7})
    fix = ol.autocast(model, sample(model))
    points, ax = fix.points, fix.plot()
    assert points.weight_share.is_monotonic_increasing
    assert points[points.chosen].error.tolist() == [fix.error]
    assert sum(len(line.get_xdata()) for line in ax.lines[1:-1]) == len(points) >= 3
    for number in (0, len(points) - 1):
        other = fix.at(number)
        assert (
            other.error
            == ol.compare(model, other.model, sample(model)).error
            == pytest.approx(points.error[number], 0.2)
        )
        assert (len(other.kept), other.points.chosen[number]) == (points.kept[number], True)
    assert not other.ok
    with pytest.raises(ol.InputError, match="from 0 to"):
        fix.at(99)


@pytest.mark.parametrize("setting", [{"headroom": 0.5}, {"headroom": np.inf}, {"budget_s": "1"}, {"budget_s": np.nan}])
def test_a_bad_setting_is_named(block, setting):
    with pytest.raises(ol.InputError, match=next(iter(setting))):
        ol.autocast(*block, **setting)


def test_an_error_that_a_rounded_length_hides_is_still_held_down():
    model = parse(
        """g (float[4] x, float[40] d) => (float[4] y, float[N] frames) <float k = {37.3}, int64[1] all = {0}> {
          [square] s = Mul (x, x)  [root] y = Sqrt (s)
          [abs] a = Abs (d)  [stretch] e = Mul (a, k)  [whole] c = Ceil (e)  [total] t = ReduceSum (c, all)
          n = Cast <to = 7> (t)  frames = Expand (t, n)
        }"""
    )
    inputs = constant(1e-4) | {"d": np.full(40, 0.1234, np.float32) * 8}
    assert ol.compare(model, model.cast("float16", keep=["square", "root"]), inputs).ok
    fix = ol.autocast(model, inputs)
    assert reason_kinds(fix)["stretch"] == "before_decision"
    others = [inputs | {"d": sample(model, seed)["d"]} for seed in range(20)]
    assert ol.compare(model, fix.model, others).ok
    assert not ol.compare(model, model.cast("float16", keep=["square", "root"]), others).ok


def test_a_model_that_runs_only_as_a_whole_is_searched_as_a_whole(monkeypatch):
    monkeypatch.setattr("onnxlab.search.pieces._NODES", 1)
    graph = """g (float[1,2,4] x) => (float[1,2,4] y) {
      [square] s = Mul (x, x)  [root] r = Sqrt (s)  c, state = CausalConvWithState (r, w)  y = Neg (c)
    }"""
    model = with_weights(graph, {"w": (2, 1, 3)}, opset=27)
    fix = ol.autocast(model, {"x": np.full((1, 2, 4), 300, np.float32)})
    assert (fix.ok, fix.kept) == (True, ["square", "root"])
    assert reason_kinds(ol.autocast(model, {"x": np.full((1, 2, 4), 250, np.float32)}))["square"] == "result_too_large"


def test_samples_that_keep_failing_end_in_a_fix_for_all(monkeypatch):
    monkeypatch.setattr("onnxlab.search.search._QUICK_ROUNDS", 1)
    model = parse(SQUARE.replace("[out] y = Abs (n)", "[cube] c = Mul (n, s)  [back] y = Div (c, s)"))
    fix = ol.autocast(model, [constant(1), constant(2e-3), constant(1), constant(1e-4)])
    assert fix.ok
    assert true_error(model, fix, constant(1e-4)) < 1e-2


@pytest.mark.gpu
def test_on_a_gpu_the_search_is_proven_there_and_timed_beside_the_original(webgpu):
    model = parse(SQUARE)
    fix = ol.autocast(model, constant(1e-4), device=webgpu)
    assert (fix.ok, fix.kept, fix.device) == (True, ["square", "root"], "webgpu")
    assert fix.error == ol.compare(model, fix.model, constant(1e-4), device=webgpu).error
    assert [(each.device, each.latency_ms > 0) for each in fix.profiles] == [("webgpu", True)] * 2
    assert [note.figures["cpu_kernels"] for note in fix.note_data if note.kind == "latency"] == [0]
    assert "with 0 kernels on the CPU" in " ".join(fix.notes)
