"""ONNX Runtime works in a process of its own, so that nothing it does harms the caller."""

import _thread
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import onnxlab as ol
from onnxlab.runtime.stopping import LoopLimit, StoppedError, Stopper
from onnxlab.runtime.worker import channel
from onnxlab.runtime.worker.client import current_worker
from tests.support.models import parse, text

pytestmark = pytest.mark.integration

COUNT = """g (float n) => (float y) <bool go = {1}, float zero = {0}, float one = {1}> {
    [count] y = Loop ("", go, zero) <body = b (int64 i, bool c, float t) => (bool more, float u) {
        [step] u = Add (t, one) more = Less (u, n) }> }"""
COUNTER, FOR_EVER = parse(COUNT), {"n": np.inf}
# One kernel that takes minutes, and that nothing can interrupt.
SLOW = parse("""g (int64[3] s) => (float[1,1,?] y) { x = ConstantOfShape <value = float[1] {1}> (s)
    y = MaxPool <kernel_shape = [300000], dilations = [2]> (x) }""")
posix = pytest.mark.skipif(sys.platform == "win32", reason="It takes signals.")


def soon(action):
    threading.Timer(0.3, action).start()


def assert_works():
    assert COUNTER.run({"n": 3})["y"] == 3


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@posix
@pytest.mark.parametrize(
    ("name", "cause"),
    [("SIGSEGV", "crashed on cpu while running"), ("SIGILL", "crashed"), ("SIGKILL", "Out of memory")],
)
def test_the_end_of_the_worker_is_a_run_error(name, cause):
    assert_works()
    soon(lambda: current_worker().process.send_signal(getattr(signal, name)))
    with pytest.raises(ol.RunError, match=cause):
        COUNTER.run(FOR_EVER)
    assert_works()


def test_a_kernel_that_traps_is_a_run_error_or_a_value():
    code = text("g (int32[1] a, int32[1] b) => (int32[1] y) { y = Div (a, b) }")
    inputs = {"a": [-(2**31)], "b": [-1]}
    try:
        assert ol.load(code).run(inputs)["y"].shape == (1,)  # Only x86 traps.
    except ol.RunError as error:
        assert "crashed" in str(error) or "overflow" in str(error)
    assert_works()


def test_a_worker_that_ended_while_idle_is_replaced():
    assert_works()
    (process := current_worker().process).kill()
    process.wait()
    assert_works()


@pytest.mark.parametrize(
    ("model", "inputs"), [(COUNTER, FOR_EVER), (SLOW, {"s": [1, 1, 3 * 10**6]})], ids=["loop", "slow"]
)
@pytest.mark.parametrize("way", ["Ctrl-C", "Stop"])
def test_any_run_can_be_ended(way, model, inputs):
    assert_works()
    stopper = Stopper()
    soon(stopper.stop if way == "Stop" else _thread.interrupt_main)
    with pytest.raises(StoppedError if way == "Stop" else KeyboardInterrupt), stopper.watching():
        model.run(inputs)
    assert_works()


def test_another_thread_s_run_survives_the_killing_of_the_worker():
    with ThreadPoolExecutor(1) as pool:
        assert_works()
        other = pool.submit(COUNTER.run, {"n": 300_000})
        time.sleep(0.1)
        current_worker().kill()
        assert other.result()["y"] == 300_000


def test_a_candidate_that_never_ends_is_a_finding_and_is_fixed(monkeypatch):
    monkeypatch.setattr(LoopLimit, "LEAST_S", 0.3)
    report = ol.compare(COUNTER, COUNTER.cast("float16"), {"n": 3000})
    assert not report.ok
    assert any("Loop 'count' did not end" in note for note in report.notes)
    fix = ol.autocast(COUNTER, {"n": 3000})
    assert fix.ok
    assert fix.model.run({"n": 3000})["y"] == 3000


def test_the_budget_ends_a_reference_that_never_ends(monkeypatch):
    monkeypatch.setattr(LoopLimit, "LEAST_S", 0.3)
    with pytest.raises(ol.RunError, match="Loop 'count' did not end"):
        ol.autocast(COUNTER, FOR_EVER, budget_s=0.1)


def test_the_worker_frees_a_session_with_its_model():
    model = parse(
        "g (int64[1] n) => (float y) { x = ConstantOfShape (n) e = Exp (x) y = ReduceSum <keepdims = 0> (e) }"
    )
    model.run({"n": [10**8]})
    worker = psutil.Process(current_worker().process.pid)
    held = worker.memory_info().rss
    del model
    wait_until(lambda: worker.memory_info().rss < held - 3e8)


def test_the_worker_ends_with_a_killed_script_and_leaves_no_files(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import onnxlab as ol\nfrom onnxlab.runtime.worker.client import current_worker\n"
        f"model = ol.load({text(COUNT)!r})\nmodel.run({{'n': 3}})\n"
        "print(current_worker().process.pid, flush=True)\nmodel.run({'n': float('inf')})"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path), "ORT_DISABLE_TELEMETRY": "1"}  # That writes a file.
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, cwd=tmp_path, env=environment) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert list(tmp_path.iterdir()) == [script]


@posix
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_has_a_worker_of_its_own():
    assert_works()
    ours = current_worker()
    (child := multiprocessing.get_context("fork").Process(target=assert_works)).start()
    child.join()
    assert_works()
    assert (child.exitcode, current_worker()) == (0, ours)


@settings(max_examples=30)
@given(arrays.scalar_dtypes(), st.sampled_from([(), (0, 3), (5,), (300, 70)]), st.booleans())
def test_an_array_arrives_as_it_was_sent(dtype, shape, is_transposed):
    array = np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(np.int8).astype(dtype)
    array = array.T if is_transposed else array
    ours, theirs = socket.socketpair()
    with ours, theirs, ThreadPoolExecutor(1) as pool:
        pool.submit(channel.send, ours, {"x": [array]}, pytest.fail)
        (found,) = channel.receive(theirs, pytest.fail)["x"]
    np.testing.assert_array_equal(found, array)
    assert found.flags.writeable
