import gc
import weakref

import numpy as np
import onnxruntime
import pytest

import onnxlab as ol
from onnxlab.runtime.devices import Device
from onnxlab.runtime.failures import load_failure, run_failure
from tests.support.models import parse

GROW = "g (float[1] x, int64[1] n) => (float[N] y) { [grow] y = Expand (x, n) }"
SMALL, HUGE = {"x": [7], "n": [2]}, {"x": [7], "n": [2**46]}
CUDA = Device("CUDAExecutionProvider")
TAIL = " ; GPU=0 ; hostname=secret ; file=/src/conv.cc ; line=9 ; expr=f(x); "
RUNNING = "Non-zero status code returned while running Conv node. Name:'c1' Status Message: "


@pytest.fixture
def sessions(monkeypatch, in_process):
    """A weak reference to each session that is made."""
    made = []

    class Watched(onnxruntime.InferenceSession):
        def __init__(self, *arguments, **keywords):
            super().__init__(*arguments, **keywords)
            made.append(weakref.ref(self))

    monkeypatch.setattr(onnxruntime, "InferenceSession", Watched)
    return made


def alive(sessions):
    return [session() is not None for session in sessions]


@pytest.mark.parametrize("call", ["run", "profile"])
def test_out_of_memory_names_the_node_frees_every_session_and_harms_nothing(call, sessions):
    other, model = parse(GROW), parse(GROW)
    other.run(SMALL)
    with pytest.raises(ol.RunError, match=r"Out of memory on cpu while running Expand 'grow': .* 281,475 GB") as held:
        getattr(model, call)(HUGE)
    assert (alive(sessions), held.value.__traceback__ is None) == ([False, False], False)
    assert model.run(SMALL)["y"].tolist() == [7, 7]


@pytest.mark.parametrize(
    "text",
    [
        "Failed to allocate memory for requested buffer of size 15728896",
        "Available memory of 1024 is smaller than requested bytes of 4096",
        f"CUDA failure 2: out of memory{TAIL}",
        f"CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED{TAIL}",
        f"CUDNN failure 4004: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED{TAIL}",
        f"CUFFT failure 2: CUFFT_ALLOC_FAILED{TAIL}",
    ],
)
def test_each_way_in_which_cuda_runs_out_of_memory_is_recognised(text):
    message = str(run_failure(RuntimeError(RUNNING + text), CUDA))
    assert message.startswith("Out of memory on cuda while running Conv 'c1'")
    assert "secret" not in message


def test_a_missing_library_is_the_device_s_fault_and_a_node_called_adapter_is_not():
    late = RuntimeError(RUNNING + "cuFFT is unavailable for CUDA Execution Provider: libcufft.so")
    assert isinstance(run_failure(late, CUDA), ol.DeviceError)
    invalid = RuntimeError("Node (/adapter/MatMul) Op (MatMul) [ShapeInferenceError] Incompatible dimensions")
    assert isinstance(load_failure(invalid, CUDA, parse(GROW).to_proto().graph), ol.RunError)


@pytest.mark.parametrize(("dtype", "name"), [("double", "float64"), ("bfloat16", "bfloat16")])
def test_a_type_without_a_kernel_names_the_node_and_the_way_out(dtype, name):
    model = parse(f"g ({dtype}[1,1,2,2] x) => ({dtype}[1,1,1,1] y) {{ [c] y = Conv (x, x) }}", 22)
    with pytest.raises(ol.RunError, match=rf"Conv 'c' has no kernel for {name} on the CPU.*'float32', \['c'\]"):
        model.profile()
    assert "c" in set(model.cast("float32", ["c"]).profile(repeats=1).nodes.node)


def test_float32_is_no_way_out_for_integers():
    with pytest.raises(ol.RunError, match=r"no kernel for int16 on the CPU\. Change its types"):
        parse("g (int16[2] x) => (int16[2] y) { y = Max (x, x) }").run()


def test_a_session_is_reused_and_goes_with_its_model(sessions):
    model = parse(GROW)
    model.run(SMALL), model.run(SMALL)
    assert alive(sessions) == [True]
    del model
    gc.collect()
    assert alive(sessions) == [False]


def test_only_the_two_latest_sessions_are_kept(sessions):
    first, second, third = (parse(GROW) for _ in range(3))
    for model in (first, second, first, third):
        model.run(SMALL)
    assert alive(sessions) == [True, False, True]


def test_a_profile_keeps_no_session(sessions):
    profile = parse(GROW).profile(SMALL, repeats=1)
    assert (profile.latency_ms > 0, alive(sessions)) == (True, [False, False])


def test_a_failure_names_its_node():
    model = parse("g (float[N] x) => (float[2,2] y) <int64[2] s = {2, 2}> { [fold] y = Reshape (x, s) }")
    with pytest.raises(ol.RunError, match="fold"):
        model.run(np.ones(5))
