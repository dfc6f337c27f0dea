"""Which outputs count, how samples combine, and what happens where nothing can be compared."""

import tracemalloc

import numpy as np
import pytest

import onnxlab as ol


def model(text):
    return ol.load('<ir_version: 9, opset_import: ["": 18]> g ' + text)


def compare(*arguments, **options):
    return ol.compare(*arguments, progress=False, **options)


def kinds(result):
    return {note.kind: note.figures for note in result.note_data}


def scaled(logits, cache):
    return model(f"""(float[n] x) => (float[n] logits, float[n] present_0, float[n] present_1)
        <float a = {{{logits}}}, float b = {{{cache}}}>
        {{ [head] logits = Mul (x, a) [cache] present_0 = Mul (x, b) present_1 = Neg (present_0) }}""")


def test_outputs_chooses_those_that_count_and_the_report_names_the_worst():
    a, b, x = scaled(1.0, 1.0), scaled(1.001, 1.5), [1.0, 2.0]
    whole = compare(a, b, x)
    assert (whole.ok, whole.worst_output) == (False, "present_0")
    np.testing.assert_allclose(whole.errors.loc[0], [0.001, 0.5, 0.5], rtol=1e-3)
    assert compare(a, b, x, outputs="logits").ok
    assert list(compare(a, b, x, outputs=["present*"]).errors) == ["present_0", "present_1"]
    seen = []
    compare(a, b, x, outputs="logits", metric=lambda expected, found: seen.append(list(expected)) or 0)
    assert {tuple(names) for names in seen} == {("logits",)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outputs": "logit"}, "no output of the model. Did you mean 'logits'"),
        ({"outputs": []}, "`outputs` is empty"),
        ({"outputs": [0]}, "takes names or globs"),
        ({"aggregate": "median"}, "'max', 'mean' or a quantile"),
        ({"aggregate": 95}, "quantile such as 0.95"),
        ({"aggregate": True}, "`aggregate` is True"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(ol.InputError, match=message):
        compare(scaled(1.0, 1.0), scaled(1.0, 1.0), [1.0], **options)


@pytest.mark.parametrize(
    ("aggregate", "error"), [("max", 1), ("mean", 0.1 * sum(1 / n for n in range(1, 11))), (0.9, 0.5)]
)
def test_samples_combine_as_asked(aggregate, error):
    a = model("(float[1] x) => (float[1] y) { y = Identity (x) }")
    b = model("(float[1] x) => (float[1] y) <float one = {1}> { y = Add (x, one) }")
    report = compare(a, b, [{"x": [n]} for n in range(10, 0, -1)], aggregate=aggregate, tolerance=0.6)
    assert (report.error, report.sample) == (pytest.approx(error), 9)
    np.testing.assert_allclose(report.errors.y, 1 / np.arange(10, 0, -1))
    assert bool(report.culprits) == (not report.ok) == (aggregate == "max")


def test_the_mean_of_top1_is_that_of_one_batch():
    a = model("(float[n, 2] x) => (float[n, 2] y) { y = Relu (x) }")
    rows = [[1.0, 2.0]] * 19 + [[1.0, 1.0001]]
    each = compare(a, a.cast("float16"), [{"x": [row]} for row in rows], metric=ol.metrics.top1, aggregate="mean")
    assert each.error == compare(a, a.cast("float16"), {"x": rows}, metric=ol.metrics.top1).error == 0.05
    assert list(each.errors) == ["top1"]


@pytest.mark.parametrize("metric", [None, ol.metrics.cosine, lambda *_: 0])
@pytest.mark.parametrize("x", [np.full(4, np.nan), np.zeros(0)])
def test_nothing_compared_is_never_ok(x, metric):
    a, b = (model(f"(float[n] x) => (float[n] y) {{ y = {op} (x) }}") for op in ("Sqrt", "Neg"))
    with pytest.raises(ol.InputError, match="nothing can be compared"):
        compare(a, b, x, metric=metric)


def test_an_output_that_is_always_nan_is_not_ok_because_another_is():
    a = model("(float[n] x) => (float[n] y, float[n] z) { y = Sqrt (x) z = Exp (x) }")
    with pytest.raises(ol.InputError, match="output 'y' is NaN"):
        compare(a, a.cast("float16"), [-1.0, -2.0])
    assert compare(a, a.cast("float16"), [-1.0, -2.0], outputs="z").ok


def test_samples_without_numbers_are_skipped_and_do_not_lower_the_mean():
    a = model("(float[n] x) => (float[n] y) { y = Sqrt (x) }")
    good, bad = {"x": [1.234, 2.345]}, {"x": [np.nan]}
    report = compare(a, a.cast("float16"), [bad, good, bad], aggregate="mean")
    assert report.error == compare(a, a.cast("float16"), good).error > 0
    assert kinds(report)["samples_skipped"] == {"number": 2, "total": 3, "index": 0}
    assert report.errors.y.isna().tolist() == [True, False, True]


_MOVES = [
    "{o} = Transpose ({i})",
    "{o}_ = Flatten <axis = 0> ({i}) {o} = Reshape ({o}_, rows)",
    "{o} = Concat <axis = 0> ({i}, {i})",
    "{o}_, {o}__ = Split <axis = 0, num_outputs = 2> ({i}) {o} = Concat <axis = 0> ({o}__, {o}_)",
    "{o}_ = Unsqueeze ({i}, zero) {o} = Gather ({o}_, first)",
    "{o}_ = Cast <to = 11> ({i}) {o} = Cast <to = 1> ({o}_)",
    "{o} = Tile ({i}, twice)",
]


@pytest.mark.parametrize("seed", range(8))
def test_a_dead_part_is_seen_through_any_reshaping(seed):
    rng = np.random.default_rng(seed)
    moves = " ".join(
        _MOVES[k].format(i=f"t{n}", o=f"t{n + 1}") for n, k in enumerate(rng.integers(len(_MOVES), size=4))
    )

    def detector(gain):
        return model(f"""(float[4, 2] x) => (float[a, b] t4) <float side = {{640}}, float gain = {{{gain}}},
            int64[2] rows = {{2, -1}}, int64[1] zero = {{0}}, int64 first = {{0}}, int64[2] twice = {{1, 2}}>
            {{ boxes = Mul (x, side) scores = Mul (x, gain) t0 = Concat <axis = 1> (boxes, scores) {moves} }}""")

    x = rng.uniform(0.5, 1, (4, 2))
    assert compare(detector(1.0), detector(0.0), x).error == 1
    assert compare(detector(1.0), detector(1.0), x).error == 0


def test_a_part_that_is_assigned_in_place_counts_by_itself():
    def detector(gain):
        return model(f"""(float[2, 3] x) => (float[2, 3] y) <float[2, 1] gain = {{1000, {gain}}},
            int64[1, 1] row = {{0}}, int64[1] first = {{0}}>
            {{ s = Mul (x, gain) boxes = Gather (s, first) y = ScatterND (s, row, boxes) }}""")

    assert compare(detector(1), detector(0), np.ones((2, 3))).error == 1


def test_many_samples_take_no_more_memory_than_few():
    a = model("(float[n] x) => (float[n] y) { y = Relu (x) }")

    def peak(number):
        tracemalloc.start()
        compare(a, a, ({"x": np.full(2**18, n + 1, np.float32)} for n in range(number)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(100) < 1.1 * peak(10)


def test_an_empty_output_beside_a_full_one_is_pointed_out():
    a = model("(float[n] x) => (int64[1, k] found, float[n] y) { found = NonZero (x) y = Exp (x) }")
    assert kinds(compare(a, a, [0.0]))["empty_output"] == {"output": "found"}
