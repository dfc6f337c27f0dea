import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client

import onnxlab as ol
from onnxlab.accuracy import evaluator, executors
from onnxlab.runtime import program
from tests.support.models import parse
from tests.support.quantized import with_weights

MODEL = with_weights(
    "g (float[N,128] x) => (float[N,128] y) { h = MatMul (x, w) [square] s = Mul (h, h) y = Sqrt (s) }",
    {"w": np.eye(128)},
)
HALF = MODEL.cast("float16")
WEIGHT_BYTES = 4 * 128 * 128


def samples(number=12, worst=7):
    return ({"x": np.full((1, 128), 400 if index in (worst, worst + 2) else 1 + index / 9)} for index in range(number))


class Watched(Executor):
    """Notes the size of each task. With `afar`, the workers cannot see this machine's files."""

    def __init__(self, inner, afar=False):
        self.inner, self.afar, self.sizes = inner, afar, []

    def submit(self, work, job, *arguments):
        self.sizes.append(len(pickle.dumps((work, job, arguments))))
        return self.inner.submit(work, replace(job, folder=job.folder + "-elsewhere" * self.afar), *arguments)


@pytest.fixture(scope="module")
def process():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


def assert_found(report):
    assert (report.error, report.sample, report.culprits[0].node) == (np.inf, 7, "square")


def test_threads_find_the_worst_sample():
    with ThreadPoolExecutor(3) as pool:
        assert_found(ol.compare(MODEL, HALF, samples(), executor=pool))


@pytest.mark.integration
def test_a_process_is_sent_no_model_and_the_metric_need_not_be_pickled(process):
    def metric(expected, found):
        return np.abs(expected["y"] - found["y"]).max()

    watched, calm = Watched(process), list(samples(worst=99))
    report, local = (ol.compare(MODEL, HALF, calm, metric=metric, executor=each) for each in (watched, None))
    assert (report.error, report.sample) == (local.error, local.sample)
    assert len(watched.sizes) == 12
    assert max(watched.sizes) < WEIGHT_BYTES / 10


def test_a_worker_on_another_machine_is_sent_the_models_once(process):
    watched = Watched(process, afar=True)
    assert_found(ol.compare(MODEL, HALF, samples(), executor=watched))
    assert sum(size > WEIGHT_BYTES for size in watched.sizes) == 1


def count_loads():
    load, executors.loaded = executors.load, []
    executors.load = lambda path: executors.loaded.append(path.name) or load(path)


@pytest.mark.integration
def test_each_worker_of_a_dask_cluster_loads_each_model_once_and_gives_the_same_fix():
    with Client(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
        client.run(count_loads)
        watched = Watched(client.get_executor())
        assert_found(ol.compare(MODEL, HALF, samples(), executor=watched))
        with pytest.raises(ol.InputError, match=r"client\.get_executor"):
            ol.compare(MODEL, HALF, samples(), executor=client)
        assert set(filter(None, client.run(lambda: tuple(executors.loaded)).values())) == {("0.onnx", "1.onnx")}
        assert max(watched.sizes) < WEIGHT_BYTES / 10
        tasks = len(watched.sizes)
        here, there = (ol.autocast(MODEL, samples(), executor=each) for each in (None, watched))
    assert len(watched.sizes) >= tasks + len(there.errors)
    assert (there.ok, there.kept) == (True, here.kept)
    assert there.errors.equals(here.errors)


def test_a_candidate_that_fails_on_a_worker_is_a_finding(process):
    model = parse("""g (float[1] x) => (float[1] y) <float[2] table = {5, 6}, float base = {2047}> {
        [shift] a = Sub (x, base) i = Cast <to = 7> (a) y = Gather (table, i) }""")
    other = model.bypass("shift")
    report = ol.compare(model, other, [{"x": [2047.0]}, {"x": [2048.0]}], executor=process)
    assert (report.error, report.sample) == (np.inf, 0)
    assert "does not run to its end" in report.notes[0]


def test_a_model_whose_weights_are_fed_and_not_copied_gives_the_same_report(monkeypatch):
    calm = list(samples(worst=99))
    usual = ol.compare(MODEL, HALF, calm)
    monkeypatch.setattr(program, "_MOST_COPIED", 0)
    assert ol.compare(MODEL, HALF, calm).tensors.equals(usual.tensors)
    assert_found(ol.compare(MODEL, HALF, samples()))


def test_the_worst_sample_is_named_by_its_file(tmp_path):
    for index, sample in enumerate(samples(3, worst=1)):
        np.savez(tmp_path / f"take{index}.npz", **sample)
    report = ol.compare(MODEL, HALF, sorted(tmp_path.glob("*.npz")))
    assert "Of 3 samples, the one at index 1, take1.npz, is the worst." in report.notes


@pytest.mark.parametrize("threads", [0, 2])
def test_memory_does_not_grow_with_the_number_of_samples(threads, monkeypatch):
    monkeypatch.setattr(evaluator, "_REMEMBERED_BYTES", 2**20)
    monkeypatch.setattr(executors, "_BYTES_UNDER_WAY", 2**20)
    model, size, peaks = parse("g (float[N] x) => (float[N] y) { y = Neg (x) }"), 2**16, []
    for number in (10, 60):
        tracemalloc.start()
        with ThreadPoolExecutor(threads or 1) as pool:
            stream = ({"x": np.ones(size, np.float32)} for _ in range(number))
            ol.compare(model, model, stream, executor=pool if threads else None)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 8 * 4 * size
