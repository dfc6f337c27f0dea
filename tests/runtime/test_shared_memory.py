"""Tensors pass between runs through memory that both processes see."""

import gc
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.partition import run_part
from onnxlab.runtime.program import Program
from onnxlab.runtime.worker import shared
from onnxlab.runtime.worker.client import current_worker
from tests.support.models import parse

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has memory without a name.")

MODEL = parse("""g (float[N,64] x) => (float[N,64] y, bool[N,64] b, int64[2] s) {
    a = Neg (x) b = Less (x, a) s = Shape (a) y = Add (a, a) }""")
X = np.random.default_rng(0).standard_normal((1024, 64), np.float32)


def two_runs(between=lambda: None):
    """Whether the tensor between them was shared."""
    program = Program(MODEL._ir, CPU)
    first = run_part(program, ["a", "b", "s"], {"x": X})
    between()
    np.testing.assert_array_equal(run_part(program, ["y"], first)["y"], -2 * X)
    np.testing.assert_array_equal(run_part(program, ["y"], {"a": first["a"][512:]})["y"], -2 * X[512:])
    np.testing.assert_array_equal(first["b"], X < 0)
    assert first["s"].tolist() == [1024, 64]
    return (pool := shared.POOL.get()) is not None and pool.offset_of(first["a"].data) is not None


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(1, 5000), st.integers(0, 12)), max_size=30))
def test_a_place_is_not_given_away_while_a_view_of_it_lives(steps):
    pool, views = shared.Pool(), {}
    for mark, (size, dropped) in enumerate(steps):
        views[mark] = pool.empty((size,), np.dtype(np.int16)).reshape(1, -1)[0]
        views[mark][:] = mark
        views.pop(dropped, None)
        assert all((view == key).all() for key, view in views.items())
    views.clear()
    assert pool.offset_of(pool.empty((9,), np.dtype(np.int16)).data) == 0


def test_a_result_goes_into_the_next_run_from_shared_memory():
    with shared.sharing():
        assert two_runs()


def test_shared_tensors_outlive_the_worker():
    with shared.sharing():
        assert two_runs(lambda: current_worker().kill())


@pytest.mark.parametrize("lack", ["room", "access", "memfd"])
def test_the_socket_serves_where_shared_memory_cannot(lack, monkeypatch):
    if lack == "memfd":
        monkeypatch.delattr("os.memfd_create")
    with shared.sharing():
        if lack == "room":
            monkeypatch.setattr(shared, "_LARGEST", X.nbytes - 1)
        elif lack == "access":
            shared.POOL.get().path += "-hidden"
        assert not two_runs()


def test_a_comparison_leaves_no_shared_memory():
    gc.collect()
    report = ol.compare(MODEL, MODEL.cast("float16"), {"x": X}, progress=False)
    MODEL.run({"x": X})  # The worker has freed it by the time that it answers.
    assert report.tensors.error.max() < 1e-3
    for process in ("self", current_worker().process.pid):
        assert "memfd:onnxlab" not in Path(f"/proc/{process}/maps").read_text()
