"""Findings that name the true cause, and leave no fault unsaid."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnxruntime.quantization import CalibrationDataReader, quantize_static

import onnxlab as ol
from tests.support.models import distance, in_runtime, loads, note_kinds, parse
from tests.support.quantized import with_weights

SQUARE = "g (float[4] x) => (float[4] y) { [square] s = Mul (x, x) [undo] y = Div (s, x) }"
LARGE = {"x": np.full(4, 300, np.float32)}


@pytest.mark.parametrize("low", [-1e4, -1e9, -3.4e38])
def test_a_quantized_mask_is_blamed_where_it_is_added(low, tmp_path):
    model = parse("""g (float[8,8] x, float[8,8] mask) => (float[8,8] y) {
        [score] s = MatMul (x, x)  [add] a = Add (s, mask)  [softmax] y = Softmax (a) }""")
    inputs = {"x": np.random.default_rng(0).normal(0, 0.7, (8, 8)), "mask": np.triu(np.full((8, 8), low), 1)}
    inputs = {name: value.astype(np.float32) for name, value in inputs.items()}

    class Once(CalibrationDataReader):
        samples = iter([inputs])

        def get_next(self):
            return next(self.samples, None)

    quantize_static(model.save(tmp_path / "model.onnx"), tmp_path / "int8.onnx", Once())
    report = ol.compare(model, int8 := ol.load(tmp_path / "int8.onnx"), inputs)
    assert (report.culprits[0].node, report.culprits[0].cause.kind) == ("add", "quantized_mask")
    fixed = int8.dequantize(report.culprits[0].keep, reference=model)
    assert distance(in_runtime(model, inputs)[0], in_runtime(fixed, inputs)[0]) < report.error / 10


def test_an_overflow_within_the_tolerance_is_a_risk():
    model = parse("""g (float[4] x) => (float[4] y) {
        [square] s = Mul (x, x)  [twice] t = Add (s, s)  [small] r = Reciprocal (t)  y = Add (x, r) }""")
    report = ol.compare(model, model.cast("float16"), LARGE)
    assert report.ok
    assert [(risk.node, risk.kind) for risk in report.risks] == [("square", "harmless_overflow")]


def test_a_wrong_length_is_blamed_on_the_rounding_that_decides_it():
    model = parse("""g (float[4] x) => (float[N] y, float[4] d) <float zero = {0}, float one = {1}> {
        [grow] e = Exp (x)  [third] d = Mul (e, x)  [frames] c = Ceil (d)  [total] t = ReduceSum <keepdims = 0> (c)
        [count] n = Cast <to = 7> (t)  z = Cast <to = 7> (zero)  o = Cast <to = 7> (one)  [range] r = Range (z, n, o)
        f = Cast <to = 1> (r)  [late] y = Sin (f) }""")
    half = model.cast("float16", ["grow", "third", "late"])
    inputs = {"x": np.float32([0.567141, 0.3, 0.4, 0.2])}  # The first x * exp(x) is just under 1.
    report = ol.compare(model, half, inputs)
    assert [(culprit.node, culprit.kind) for culprit in report.culprits] == [("frames", "decision")]
    assert (report.culprits[0].cause.kind, report.culprits[0].cause.figures["later"]) == ("decides_shape", "range")
    assert ol.compare(model, model.cast("float16", keep=report.culprits[0].keep), inputs).ok


def test_a_bfloat16_model_that_the_plain_cpu_cannot_load_says_so():
    fix = ol.autocast(parse(SQUARE), LARGE, dtype="bfloat16")
    assert fix.ok
    assert ("no_bfloat16_kernels" in note_kinds(fix)) == (not loads(fix.model))


def test_swapped_models_are_pointed_out():
    model = parse(SQUARE)
    report = ol.compare(model.cast("float16"), model, LARGE)
    assert "swapped_models" in note_kinds(report)


def test_a_finding_names_the_module_that_the_node_s_name_does_not():
    proto = parse(SQUARE).to_proto()
    proto.graph.node[0].metadata_props.add(key="namespace", value=": Net/layers.2: Norm/pow_1: aten.pow")
    model = ol.load(proto)
    assert ol.compare(model, model.cast("float16"), LARGE).culprits[0].message.startswith("square (Mul in /layers.2)")


def test_a_culprit_in_a_body_can_be_drawn():
    model = parse("""g (float[4] x) => (float[4] y) { [call] y = local.F (x) }
        <domain: "local", opset_import: ["" : 18]> F (u) => (v) { [square] s = Mul (u, u) v = Div (s, u) }""")
    report = ol.compare(model, model.cast("float16"), LARGE)
    assert report.culprits[0].node == "square"
    assert report.plot_tensor("square").subfigs[0].get_suptitle() == "s"


def test_a_folder_is_its_samples(tmp_path):
    model = parse(SQUARE)
    np.savez(tmp_path / "a.npz", x=np.ones(4))
    np.savez(tmp_path / "b.npz", **LARGE)
    assert ol.compare(model, model.cast("float16"), tmp_path).sample == 1
    assert ol.explore(model, tmp_path)._conditions.sample(model) == tmp_path / "a.npz"


@pytest.mark.parametrize(
    ("dtype", "top", "shape", "layout"),
    [
        (np.int8, 127, (), ""),
        (np.int8, 127, 16, ""),
        (np.int8, 127, (4, 2), "<block_size = 8>"),
        (ml_dtypes.int4, 7, (), ""),
        (ml_dtypes.float8_e4m3fn, 448, (), ""),
        (None, 255, (), ""),
    ],
    ids=["int8", "int8 per axis", "int8 per block", "int4", "float8", "no zero point"],
)
def test_a_range_that_is_too_small_is_clipping_at_the_same_node_in_every_format(dtype, top, shape, layout):
    rng = np.random.default_rng(0)
    w, x = rng.normal(size=(16, 16)).astype(np.float32), -np.abs(rng.normal(0, 3, (4, 16))).astype(np.float32)

    def model(body, **weights):
        head = '<ir_version: 10, opset_import: ["" : 21]> g (float[4,16] x) => (float[4,16] y)'
        proto = onnx.parser.parse_model(f"{head} {{ [neg] a = Neg (x) {body} }}")
        proto.graph.initializer.extend(map(onnx.numpy_helper.from_array, [w, *weights.values()], ["w", *weights]))
        return proto

    given = {"s": np.full(shape, 2 / top, np.float32)} | ({"z": np.zeros(shape, dtype)} if dtype else {})
    names = ", ".join(given)
    body = f"q = QuantizeLinear {layout} (a, {names}) d = DequantizeLinear {layout} (q, {names}) y = MatMul (d, w)"
    (culprit,) = ol.compare(model("y = MatMul (a, w)"), model(body, **given), x).culprits
    assert (culprit.node, culprit.kind) == ("neg", "clipping")
    assert (culprit.cause.figures["extreme"], culprit.cause.figures["high"]) == pytest.approx((-x.min(), 2))


@pytest.mark.parametrize("role", ["input", "constant"])
def test_a_finding_quotes_the_input_that_causes_the_error_and_not_the_largest(role):
    rng = np.random.default_rng(0)
    features = rng.choice([-50, 50], (1, 1, 2, 1500)).astype(np.float32)  # These are exact in float16.
    grid = rng.uniform(-1, 1, (1, 1, 64, 2)).astype(np.float32)
    fed = ", float[1,1,64,2] grid" if role == "input" else ""
    graph = f"g (float[1,1,2,1500] features{fed}) => (float[1,1,1,64] y) {{ y = GridSample (features, grid) }}"
    model = with_weights(graph, {} if fed else {"grid": grid})
    inputs = {"features": features} | ({"grid": grid} if fed else {})
    cause = ol.compare(model, model.cast("float16"), inputs).culprits[0].cause
    assert (cause.kind, cause.figures["role"], cause.figures["tensor"]) == ("input_rounding", role, "grid")
    assert (cause.figures["peak"], cause.figures["step"]) == (np.abs(grid).max(), np.spacing(np.float16(0.9)))
