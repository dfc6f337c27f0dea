import contextlib
import gc
import html
import tempfile

import numpy as np
import onnxruntime
import pytest

import onnxlab as ol
from onnxlab.draw.charts import bars
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.profiling.notes import kernel_notes
from onnxlab.runtime.profiling.table import Row
from tests.support.hostile import NAMES, named
from tests.support.models import names, parse, tower

SMALL = parse("g (float[2] x) => (float[2] y) { s = Mul (x, x) y = Sqrt (s) }")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_kernels_are_listed_under_the_user_s_nodes_slowest_first(dtype, block, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = block.model.cast(dtype)
    profile = model.profile(block.inputs)
    assert profile.latency_ms > 0
    assert list(profile.nodes.columns[:4]) == ["node", "op", "device", "time_ms"]
    assert set(profile.nodes.device) == {"cpu"}
    assert profile.nodes.time_ms.is_monotonic_decreasing
    assert "/mlp/up/MatMul" in set(profile.nodes.node)
    assert profile.nodes.node.isin(names(model.nodes)).all()
    assert not list(tmp_path.iterdir())


def test_the_bars_add_up_to_the_table(unet):
    profile = unet.model.profile(unet.inputs)
    assert sum(bar.get_width() for bar in profile.plot().patches) == pytest.approx(profile.nodes.time_ms.sum())


def test_the_latency_is_the_median_of_untraced_runs_after_a_warm_up(monkeypatch, in_process):
    traced, plain = [], onnxruntime.InferenceSession.run

    def run(session, *arguments):
        traced.append(session.get_session_options().enable_profiling)
        return plain(session, *arguments)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", run)
    profile = SMALL.profile([1, 2], repeats=7)
    assert len(profile.times_ms) == 7
    assert profile.latency_ms == np.median(profile.times_ms)
    assert len(traced) > 9
    assert not any(traced[:9])
    assert profile.spread_ms == pytest.approx(np.subtract(*np.percentile(profile.times_ms, [75, 25])))


@pytest.mark.parametrize("stop_at", [None, 0.1, 0.7])
def test_no_file_is_left_behind_even_if_the_work_is_stopped(stop_at, tmp_path, monkeypatch):
    def progress(fraction, _):
        if stop_at is not None and fraction > stop_at:
            raise KeyboardInterrupt

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt) if stop_at else contextlib.nullcontext():
        SMALL.profile(progress=progress)
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_provider_whose_graph_cannot_be_saved_still_gives_times_by_node(monkeypatch, in_process):
    plain = onnxruntime.InferenceSession

    def as_tensorrt(model, options, *arguments, **keywords):
        if options.optimized_model_filepath:
            raise RuntimeError("Unable to serialize model as it contains compiled nodes.")
        return plain(model, options, *arguments, **keywords)

    monkeypatch.setattr(onnxruntime, "InferenceSession", as_tensorrt)
    profile = SMALL.profile([1, 2], repeats=1)
    assert (sorted(profile.nodes.node), profile.peak_bytes) == (names(SMALL.nodes), None)


@pytest.mark.parametrize(("latency_ms", "is_odd"), [(3, True), (10, False), (40, True)])
def test_kernels_that_do_not_add_up_to_the_latency_are_remarked_on(latency_ms, is_odd):
    rows = [Row("a", "Exp", "cpu", 10.0, "/", ("a",), False, False, 0, 0)]
    assert any("busy" in note for note in kernel_notes(rows, CPU, latency_ms)) == is_odd


def test_the_notes_say_what_limits_the_figures():
    assert "generated inputs" in repr(SMALL.profile())
    assert "says nothing about a GPU" in SMALL.cast("float16").profile([1, 2])._repr_html_()


@pytest.mark.parametrize("repeats", [0, 2.5, True, "3"])
def test_repeats_must_be_a_count(repeats):
    with pytest.raises(ol.InputError, match="whole number"):
        SMALL.profile(repeats=repeats)


def test_the_graph_opens_as_far_as_the_slowest_node():
    model = tower(12)
    texts = {text.get_text() for text in model.profile(np.ones((64, 4)), repeats=1).plot(by="graph").texts}
    assert "Softmax" in texts


def test_the_rest_of_many_small_bars_does_not_flatten_the_named_ones():
    ax = bars({f"n{i}": 1.0 for i in range(200)}, "ms", None)
    assert ax.get_xlim()[1] < 2
    assert ax.texts[-1].get_text() == "→ 189"


@pytest.mark.parametrize("by", ["op", "scope", "node", "timeline", "graph", "placement"])
def test_a_model_without_kernels_can_be_plotted(by):
    profile = parse("g (float[2] x) => (float[2] x) { }").profile(repeats=1)
    profile.plot(by=by).figure.canvas.draw()
    assert profile.nodes.empty


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text_in_pages_and_plots(name):
    profile = named(name).profile(repeats=1)
    ax = profile.plot(by="node")
    ax.figure.canvas.draw()
    assert name in [label.get_text() for label in ax.get_yticklabels()]
    assert html.escape(name) in profile._repr_html_()
