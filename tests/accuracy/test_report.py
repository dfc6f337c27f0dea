import base64
import re
from html.parser import HTMLParser
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pytest

import onnxlab as ol
from tests.support.hostile import NAMES, named
from tests.support.models import CASES, distance, in_reference, in_runtime, note_kinds, parse, sample


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def norm():
    model = ol.load(CASES / "precision" / "rms_norm.onnxtxt")
    return model, ol.compare(model, model.cast("float16"), sample(model))


def test_the_path_leads_along_edges_from_the_culprit_to_an_output(norm):
    model, report = norm
    network, path = model.cast("float16").to_networkx(), report._paths["square"]
    assert path[:6] == ["square", "mean", "guard", "root", "normalise", "classify"]
    assert all(network.has_edge(*edge) for edge in pairwise(path))
    assert [path[-1]] == network.graph["outputs"]["y"]["nodes"]


def test_depth_counts_the_nodes_on_the_longest_way_from_an_input(norm):
    assert norm[1].tensors.set_index("node").depth[["project", "square", "normalise"]].tolist() == [1, 3, 7]


def test_a_tensor_is_computed_anew_on_the_worst_sample_even_if_the_caller_changed_it():
    model = parse("g (float[2] x) => (float[2] y) { [square] s = Mul (x, x) y = Sqrt (s) }")
    samples = [{"x": np.float32([1, 2])}, {"x": np.float32([3, 400])}]
    report = ol.compare(model, model.cast("float16"), samples)
    samples[1]["x"][:] = 0
    name, expected, found, dtype = report._values("square")
    assert (report.sample, name, dtype) == (1, "s", "float16")
    assert (expected.tolist(), found.tolist()) == ([9, 160_000], [9, np.inf])


def test_a_tensor_close_to_the_end_of_its_type_is_a_risk():
    model = parse("g (float[2] x) => (float[2] y) { [square] s = Mul (x, x) y = Sqrt (s) }")
    assert not ol.compare(model, model.cast("float16"), [1.0, 100.0]).risks
    report = ol.compare(model, model.cast("float16"), [1.0, 200.0])
    assert report.ok
    assert [(risk.tensor, risk.node, risk.peak) for risk in report.risks] == [("s", "square", 40_000)]
    assert "reaches 40,000 and float16 ends at 65,504" in report._repr_html_()


def test_a_spread_error_is_shared_out_as_casting_one_scope_at_a_time_shows():
    lengths, steps = {"a": 4, "b": 16, "c": 8}, []
    for scope in (scope for scope, length in lengths.items() for _ in range(length)):
        steps.append(f'["/{scope}/Mul_{len(steps)}"] t{len(steps) + 1} = Mul (t{len(steps)}, k)')
    model = parse(f"g (float[4096] t0) => (float[4096] t28) <float k = {{1.0625}}> {{ {' '.join(steps)} }}")
    inputs = sample(model)
    report = ol.compare(model, model.cast("float16"), inputs, tolerance=8e-4)
    assert (report.ok, report.culprits) == (False, [])
    assert "spread" in note_kinds(report)
    (expected,) = in_runtime(model, inputs)
    casts = {f"/{scope}": model.cast("float16", model.select(scope=scope)) for scope in lengths}
    squares = {scope: distance(expected, in_reference(cast, inputs)[0]) ** 2 for scope, cast in casts.items()}
    assert report.shares() == pytest.approx({scope: s / sum(squares.values()) for scope, s in squares.items()}, 1e-3)
    assert list(report.shares()) == ["/b", "/c", "/a"]
    assert "Share of the error" in report._repr_html_()


@pytest.mark.parametrize("by", ["made", "inherited", "depth", "scope"])
def test_each_plot_draws_on_the_given_axes(by, norm):
    ax = plt.subplots()[1]
    assert norm[1].plot(ax, by=by) is ax
    ax.figure.canvas.draw()
    assert ax.has_data() or ax.artists


def test_the_plot_of_a_tensor_counts_what_overflowed_and_shows_three_planes(norm):
    figure = norm[1].plot_tensor("s")
    overflowed = int(norm[1].tensors.set_index("tensor").n_inf["s"])
    assert f"candidate, {overflowed} inf" in [text.get_text() for text in figure.axes[0].get_legend().get_texts()]
    assert [ax.get_title() for ax in figure.axes if ax.images] == ["reference", "candidate", "candidate − reference"]


def test_a_wrong_name_kind_of_plot_or_file_is_refused(norm, tmp_path):
    with pytest.raises(ol.InputError, match="no tensor 'nope'"):
        norm[1].plot_tensor("nope")
    with pytest.raises(ol.InputError, match="'depth' or 'scope'"):
        norm[1].plot(by="layer")
    with pytest.raises(ol.InputError, match=r"does not end in \.html"):
        norm[1].save(tmp_path / "model.onnx")
    with pytest.raises(ol.InputError, match=r"Cannot save .*report\.html: the folder"):
        norm[1].save(tmp_path / "missing" / "report.html")


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_saved_page_holds_no_weight_and_no_input_value(tmp_path):
    model = parse("""g (float[2] x) => (float[2] y) <float k = {777}> {
        [copy] c = Neg (x) a = Mul (c, k) [square] s = Mul (a, a) y = Sqrt (s) }""")
    report = ol.compare(model, model.cast("float16"), [0.625, 0.875])

    def words(source):
        drawn = re.findall(r"data:image/svg\+xml;base64,([^\"]*)", source)
        return " ".join([Page(source).text, *(Page(base64.b64decode(data).decode()).text for data in drawn)])

    assert "777" in words(report._repr_html_())
    saved = words(report.save(tmp_path / "report.html").read_text())
    assert report.culprits[0].message in saved
    assert [number for number in ("777", "0.625", "0.875") if number in saved] == []


def test_hostile_names_stay_text_in_the_file_and_the_plots(tmp_path):
    name = " ".join(NAMES)
    model = named(name)
    report = ol.compare(model, model.cast("float16"), [1.0, 400.0])
    page = Page(report.save(tmp_path / "report.html").read_text())
    assert name in page.text
    assert "script" not in [tag for tag, _ in page.tags]
    assert [given["src"][:5] for tag, given in page.tags if tag == "img"] == ["data:"] * 2
    report.plot_tensor(name).canvas.draw()
    report.plot(by="scope").figure.canvas.draw()
