"""`model.session()` and `record`, in a decoding loop that is written for plain ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnxruntime
import pytest

import onnxlab as ol
from tests.support.models import parse, session

STEP = ol.load("""<ir_version: 9, opset_import: ["" : 18], producer_name: "maker", metadata_props: ["rate" : "22050"]>
    decoder (float[batch,2] state) => (float[batch,2] doubled, float[batch,2] same) {
    doubled = Add (state, state) [square] s = Mul (state, state) same = Div (s, state) }""")


def pipeline(session, steps=3):
    (port,), state = session.get_inputs(), np.float32([[100, 1]])
    for _ in range(steps):
        same, state[:] = session.run(["same", "doubled"], {port.name: state})
    return same.tolist()


def described(session):
    meta = session.get_modelmeta()
    return (
        [
            [(port.name, port.type, port.shape) for port in side]
            for side in (session.get_inputs(), session.get_outputs())
        ],
        (meta.graph_name, meta.producer_name, meta.custom_metadata_map, meta.version, meta.description),
        (session.get_providers(), session.get_provider_options(), session.get_overridable_initializers()),
    )


def test_a_pipeline_sees_the_overflow_that_plain_onnx_runtime_hides():
    half = STEP.cast("float16")
    assert pipeline(STEP.session()) == pipeline(session(STEP)) == pipeline(session(half)) == [[400, 4]]
    assert pipeline(half.session()) == [[np.inf, 4]]


@pytest.mark.gpu
def test_a_pipeline_runs_on_a_device(webgpu):
    stand_in = STEP.cast("float16").session(device=webgpu)
    assert (pipeline(stand_in), stand_in.get_providers()[0]) == ([[np.inf, 4]], "WebGpuExecutionProvider")


@pytest.mark.parametrize(
    "model",
    [
        STEP,
        STEP.cast("float16", keep_io=False),
        parse("g (float16[?,2] x) => (seq(float16) y, float16[?,2] x) { y = SequenceConstruct (x) }"),
    ],
    ids=["float32", "float16", "sequence"],
)
def test_it_describes_itself_as_a_real_session_does(model):
    real = onnxruntime.InferenceSession(model.to_proto().SerializeToString(), providers=["CPUExecutionProvider"])
    assert described(model.session()) == described(real)
    assert isinstance(model.session(), onnxruntime.InferenceSession)


def test_outputs_have_their_declared_types_also_bfloat16():
    outputs = STEP.cast("bfloat16", keep_io=False).session().run(None, input_feed={"state": [[1, 2]]})
    assert [(out.dtype, out.tolist()) for out in outputs] == [(ml_dtypes.bfloat16, [v]) for v in ([2, 4], [1, 2])]


def test_a_binding_is_faithful_or_refused():
    stand_in = STEP.cast("float16").session()
    binding = stand_in.io_binding()
    binding.bind_cpu_input("state", np.float32([[300, 3]]))
    binding.bind_output("same")
    with ol.record(stand_in), pytest.warns(UserWarning, match="IO binding"):
        stand_in.run_with_iobinding(binding)
    assert binding.copy_outputs_to_cpu()[0].tolist() == [[np.inf, 3]]
    with pytest.raises(ol.RunError, match="keep_io=True"):
        STEP.cast("float16", keep_io=False).session().io_binding()


def test_a_pipeline_s_mistakes_are_named():
    stand_in = STEP.session()
    with pytest.raises(ol.InputError, match="Did you mean 'same'"):
        stand_in.run(["sane"], {"state": [[1, 2]]})
    with pytest.raises(ol.InputError, match="takes 'state' float32"):
        stand_in.run(None, {})
    stand_in.set_providers(["CPUExecutionProvider"])
    with pytest.raises(ol.DeviceError, match="runs on cpu"):
        stand_in.set_providers([("CUDAExecutionProvider", {})])


@pytest.mark.parametrize("make", [session, ol.Model.session], ids=["plain", "stand-in"])
def test_recorded_feeds_are_copies_that_compare_takes(make):
    with ol.record(running := make(STEP)) as feeds:
        assert pipeline(running) == [[400, 4]]
    pipeline(running)
    assert [feed["state"].tolist() for feed in feeds] == [[[100, 1]], [[200, 2]], [[400, 4]]]
    assert ol.compare(STEP, STEP.cast("float16"), feeds[:2]).ok
    assert ol.compare(STEP, STEP.cast("float16"), feeds).culprits[0].node == "square"


def test_the_session_is_restored_after_an_error_and_recorders_nest():
    before = dict(vars(running := session(STEP)))
    with pytest.raises(ValueError, match="missing"), ol.record(running) as outer:
        with ol.record(running, limit=2) as inner:
            held = running.run
            pipeline(running)
        held(None, input_feed={"state": [[1, 2]]})
        running.run(None, {})
    assert (len(inner), len(outer), vars(running)) == (2, 5, before)


def test_ort_values_are_recorded_as_arrays():
    value = onnxruntime.OrtValue.ortvalue_from_numpy(state := np.float32([[1, 2]]))
    with ol.record(running := session(STEP)) as feeds:
        running.run_with_ort_values(None, {"state": value})
    state[:] = 0
    assert feeds[0]["state"].tolist() == [[1, 2]]


@pytest.mark.parametrize("thing", [STEP, "model.onnx"], ids=["model", "path"])
def test_only_a_session_can_be_recorded(thing):
    with pytest.raises(ol.InputError, match="takes an InferenceSession"), ol.record(thing):
        pass
