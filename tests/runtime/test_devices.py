import onnxruntime
import pytest

import onnxlab as ol
from onnxlab.cli import main
from onnxlab.runtime import devices, providers
from tests.support.models import parse

MODEL = parse("g (float[2] x) => (float[2] y) { y = Relu (x) }")
CUDA, TENSORRT = "CUDAExecutionProvider", "TensorrtExecutionProvider"
without_cuda = pytest.mark.skipif(CUDA in onnxruntime.get_available_providers(), reason="This machine has CUDA.")


@pytest.fixture
def forgetful():
    for cached in (caches := (devices._find, providers.load_cuda_libraries)):
        cached.cache_clear()
    yield
    for cached in caches:
        cached.cache_clear()


@pytest.fixture
def broken_cuda(monkeypatch, forgetful, in_process):
    """As onnxruntime-gpu behaves without its libraries: it offers CUDA, and starts on the CPU. Gives the requests."""
    requests, plain = [], onnxruntime.InferenceSession

    def session(model, options, chain, **arguments):
        requests.append((chain, {"enable_fallback": arguments["enable_fallback"]}))
        return plain(model, options, chain and ["CPUExecutionProvider"])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, "CPUExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "InferenceSession", session)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load /lib/libcublas.so.13: no such file"))
    return requests


@without_cuda
@pytest.mark.parametrize("device", ["cuda", "cuda:1", "tensorrt", CUDA, ("cuda", {"use_tf32": 0})], ids=str)
@pytest.mark.parametrize("call", [MODEL.run, MODEL.profile, lambda **where: ol.compare(MODEL, MODEL, **where)])
def test_a_missing_device_is_an_error_with_its_remedy_and_no_run_on_the_cpu(call, device):
    with pytest.raises(
        ol.DeviceError, match=r'pip uninstall -y onnxruntime.*pip install "onnxruntime-gpu\[cuda,cudnn\]"'
    ):
        call(device=device)


def test_a_provider_that_fails_to_load_is_an_error_that_names_the_library(broken_cuda, capsys):
    with pytest.raises(ol.DeviceError, match=rf"could not start its {CUDA} without libcublas\.so\.13\. "):
        MODEL.run(device="cuda")
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("device", "chain"),
    [
        ("cuda:1", [(CUDA, {"device_id": 1, "use_tf32": 1})]),
        (("cuda", {"device_id": 2, "use_tf32": 0}), [(CUDA, {"device_id": 2, "use_tf32": "0"})]),
        (
            ("tensorrt:1", {"trt_fp16_enable": True}),
            [(TENSORRT, {"device_id": 1, "trt_fp16_enable": "True"}), (CUDA, {"device_id": 1, "use_tf32": 1})],
        ),
    ],
)
def test_the_card_and_the_options_reach_the_provider_and_retries_are_off(broken_cuda, device, chain):
    with pytest.raises(ol.DeviceError):
        MODEL.run(device=device)
    assert broken_cuda == [(chain, {"enable_fallback": 0})]


def test_compare_turns_tf32_off(broken_cuda, monkeypatch):
    monkeypatch.setattr(devices, "_try", lambda device: None)
    with pytest.raises(ol.DeviceError):
        ol.compare(MODEL, MODEL, [1, 2], device="cuda")
    assert broken_cuda[-1][0] == [(CUDA, {"device_id": 0, "use_tf32": 0})]


@pytest.mark.parametrize(
    ("device", "problem"),
    [
        ("cudda", "Did you mean 'cuda'"),
        ("cuda:first", "number of a card"),
        ("cpu:1", "number of a card"),
        (("cpu", {"threads": 1}), "takes no options"),
        (("cuda:1", {"device_id": 0}), "Name one card"),
        (("cuda", {"enable_cuda_graph": True}), "captured graph"),
        (("webgpu", {"preferedLayout": "NCHW"}), "Did you mean 'preferredLayout'"),
        ("QNN", "has no QNNExecutionProvider"),
        (0, "must be a name"),
    ],
    ids=str,
)
def test_a_wrong_device_is_told_why(device, problem):
    with pytest.raises(ol.DeviceError, match=problem):
        MODEL.run(device=device)


@pytest.mark.parametrize("name", ["CPU", "CPUExecutionProvider"])
def test_a_provider_goes_by_any_of_its_names(name):
    assert MODEL.run([-1, 2], device=name)["y"].tolist() == [0, 2]


@without_cuda
def test_gpu_never_settles_for_the_cpu(monkeypatch, forgetful):
    monkeypatch.setattr(providers, "installed", lambda: {"cpu": "CPUExecutionProvider"})
    with pytest.raises(ol.DeviceError, match=r"No GPU is available.*'cuda'.*'webgpu'"):
        MODEL.run(device="gpu")


def test_builds_that_overwrite_each_other_are_recognised(tmp_path, monkeypatch, broken_cuda):
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (folder := tmp_path / f"{name}-1.32.0.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Name: {name}\nVersion: 1.32.0\n")
        (folder / "RECORD").write_text("onnxruntime/__init__.py,,\n")
    (tmp_path / "onnxruntime").mkdir()
    (tmp_path / "onnxruntime/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    fix = '`pip uninstall -y onnxruntime onnxruntime-gpu`, then `pip install "onnxruntime-gpu[cuda,cudnn]"`'
    cpu, cuda, *_ = ol.devices()
    assert (cpu.works, cuda.works) == (True, False)
    assert fix in cpu.message
    assert fix in cuda.message


@without_cuda
def test_the_command_lists_what_works_and_what_to_install(capsys):
    assert main(["devices"]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()[1:]}
    assert list(lines)[:4] == ["cpu", "cuda", "tensorrt", "webgpu"]
    assert (lines["cpu"].split()[1], lines["cuda"].split()[1]) == ("yes", "no")
    assert "pip install" in lines["cuda"]
    assert "together" not in lines["cpu"]
