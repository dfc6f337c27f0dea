"""The same tests on each real GPU provider. `pytest -m gpu -k cuda` picks those for an NVIDIA card."""

import numpy as np
import onnxruntime
import pytest

import onnxlab as ol
from tests.support.models import cases, distance, header, in_runtime, parse, sample

pytestmark = pytest.mark.gpu

# No GPU provider has a kernel for Det.
DETOUR = parse("g (float[2,2] x) => (float y) { [before] a = Relu (x) [det] d = Det (a) [after] y = Exp (d) }")
SQUARE = {"x": np.float32([[1, 0.5], [0.25, 1]])}


@pytest.fixture(scope="module", params=["webgpu", "cuda"])
def gpu(request):
    if request.param == "webgpu":
        return request.getfixturevalue("webgpu")
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        pytest.skip("onnxruntime-gpu is not installed.")  # Also in CI, which has no card.
    return "cuda"


def test_float32_agrees_with_the_cpu(gpu, unet):
    found = unet.model.run(unet.inputs, device=(gpu, {"use_tf32": 0}) if gpu == "cuda" else gpu)
    assert distance(in_runtime(unet.model, unet.inputs)[0], found["mask"]) < 1e-5
    assert found.notes[0] == f"Ran on {gpu}."


def test_float16_agrees_with_the_faithful_run(gpu, unet):
    half = unet.model.cast("float16")
    found = half.run(unet.inputs, device=gpu)
    assert distance(half.run(unet.inputs)["mask"], found["mask"]) < 1e-2
    assert not np.array_equal(found["mask"], unet.model.run(unet.inputs)["mask"])


def test_the_device_really_computes_since_it_overflows_where_the_cpu_does_not(gpu):
    half, x = parse("g (float16[2] x) => (float16[2] y) { s = Mul (x, x) y = Div (s, x) }"), np.float16([300, 3])
    assert in_runtime(half, {"x": x})[0].tolist() == [300, 3]
    assert half.run(x, device=gpu, faithful=False)["y"].tolist() == [np.inf, 3]


def test_kernels_are_placed_on_the_device_and_named_after_the_model_s_nodes(gpu, unet):
    profile = unet.model.profile(unet.inputs, device=gpu, repeats=2)
    convolutions = profile.nodes[profile.nodes.op.str.contains("Conv")]
    assert set(convolutions.device) == {gpu}
    assert set(convolutions.node) == {node.name for node in unet.model.nodes if "Conv" in node.op}
    assert profile.nodes.node.all()
    assert (profile.device, len(profile.times_ms)) == (gpu, 2)


def test_a_time_that_is_only_a_launch_is_called_so_everywhere(gpu, monkeypatch):
    monkeypatch.delenv("CUDA_LAUNCH_BLOCKING", raising=False)
    profile = DETOUR.profile(SQUARE, device=gpu, repeats=1)
    assert profile.nodes.set_index("op").launch_only[["Relu", "Det"]].tolist() == [True, False]
    assert "cost of launching" in profile._repr_html_()
    assert "launch time" in profile.plot().get_xlabel()
    assert "launch time" in profile.plot(by="graph").get_legend().get_title().get_text()
    assert "launch times" in DETOUR.profile(SQUARE).versus(profile).plot().get_legend().get_texts()[1].get_text()


def test_a_node_on_the_cpu_and_its_copies_are_listed_and_marked(gpu):
    found = DETOUR.run(SQUARE, device=gpu)
    np.testing.assert_allclose(found["y"], np.exp(0.875), rtol=1e-5)
    assert found.notes[1] == "1 of 3 nodes landed on the CPU: det (Det)."
    assert "2 copies" in found.notes[2]
    profile = DETOUR.profile(SQUARE, device=gpu, repeats=1)
    assert profile.nodes[profile.nodes.device == "cpu"].node.tolist() == ["det"]
    assert profile.nodes[profile.nodes.op.str.startswith("Memcpy")].node.tolist() == ["det", "det"]
    assert {"cpu", "copy"} <= {text.get_text() for text in profile.plot(by="placement").texts}


def test_an_input_that_both_sides_read_counts_as_a_copy(gpu):
    model = parse("g (float[2,2] x) => (float d, float[2,2] y) { d = Det (x) y = Exp (x) }")
    assert model.profile(SQUARE, device=gpu, repeats=1).nodes.op.str.startswith("Memcpy").sum() == 1
    assert "1 copy" in model.run(SQUARE, device=gpu).notes[2]


@pytest.mark.parametrize("call", ["run", "profile"])
def test_a_model_that_would_run_wholly_on_the_cpu_is_refused(gpu, call):
    with pytest.raises(ol.DeviceError, match=rf"Nothing would run on {gpu}.*det \(Det\)"):
        getattr(parse("g (float[2,2] x) => (float y) { [det] y = Det (x) }"), call)(SQUARE, device=gpu)


def test_out_of_memory_names_the_node_and_leaves_the_device_usable(gpu):
    model = parse("g (float[1] x, int64[1] n) => (float[N] y) { [grow] y = Expand (x, n) }")
    with pytest.raises(ol.RunError, match=f"Out of memory on {gpu} while running Expand 'grow'"):
        model.run({"x": [1], "n": [2**46]}, device=gpu)
    assert model.run({"x": [7], "n": [2]}, device=gpu)["y"].tolist() == [7, 7]


def test_a_type_without_a_kernel_names_the_node(gpu):
    with pytest.raises(ol.RunError, match=f"Det 'det' has no kernel for bfloat16 on {gpu}, nor on the CPU"):
        parse("g (bfloat16[2,2] x) => (bfloat16 y) { [det] y = Det (x) }", 22).run(SQUARE, device=gpu)


def test_a_bad_option_is_refused(gpu):
    with pytest.raises(ol.DeviceError, match="no_such_option"):
        DETOUR.run(SQUARE, device=(gpu, {"no_such_option": 1}))


def test_gpu_stands_for_a_device_that_the_list_says_works(gpu):
    working = {status.name for status in ol.devices() if status.works}
    assert gpu in working
    assert DETOUR.profile(SQUARE, device="gpu", repeats=1).device in working - {"cpu"}


def test_an_option_that_names_nodes_holds_in_the_trace_too(webgpu):
    nodes = DETOUR.profile(SQUARE, device=(webgpu, {"forceCpuNodeNames": "after"}), repeats=1).nodes
    assert set(nodes[nodes.device == "cpu"].node) == {"det", "after"}


@pytest.mark.parametrize("case", cases("precision"), ids=lambda case: case.stem)
def test_the_device_shows_the_fault_that_the_emulation_predicts_and_confirms_its_fix(gpu, case):
    model, expected = ol.load(case), header(case)
    report = ol.compare(model, model.cast("float16"), sample(model), device=gpu)
    assert report.ok == (not expected["culprits"])
    assert report.ok or report.culprits[0].node in expected["culprits"].split("|")
    assert ol.compare(model, ol.autocast(model, sample(model)).model, sample(model), device=gpu).ok


def test_autocast_proves_its_fix_on_the_device(gpu, block):
    fix = ol.autocast(*block, device=gpu)
    assert fix.ok
    assert f"Ran on {gpu}." in fix.notes
    assert distance(block.model.run(block.inputs)["hidden"], fix.model.run(block.inputs, device=gpu)["hidden"]) < 1e-2
