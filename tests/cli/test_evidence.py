"""The options and the results of `compare` and `autocast` for datasets, streams and language models."""

from pathlib import Path

import numpy as np
import pytest

import onnxlab as ol
from tests.support.models import parse
from tests.support.stateful import accumulator, decoder, logits_after

TWO = """g (float[1] x) => (float[1] sample, float[1] y) <float k = {%s}> { sample = Identity (x) y = Add (x, k) }"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(reference, candidate, *samples):
    reference.save("a.onnx"), candidate.save("b.onnx"), Path("in").mkdir()
    for index, sample in enumerate(samples):
        np.savez(f"in/{index}.npz", **sample)
    return "compare a.onnx b.onnx --inputs in"


def test_outputs_and_aggregate_choose_what_counts(run):
    line = save(parse(TWO % 0), parse(TWO % 1), *({"x": [x]} for x in (1.0, 2.0, 4.0)))
    status, data, _ = run(f"{line} --aggregate mean --json")
    assert (status, data["worst_output"], data["error"]) == (1, "y", pytest.approx(1.75 / 3))
    assert data["errors"] == [{"sample": i, "errors": {"sample": 0, "y": 0.5**i}} for i in range(3)]
    assert data["coverage"]["values"] == {"x": [1, 4]}
    assert run(f"{line} --aggregate 0.5 --json")[1]["error"] == 0.5
    status, data, _ = run(f"{line} --outputs 's*' --json")
    assert (status, data["coverage"]["outputs_ignored"]) == (0, ["y"])
    printed = run(f"{line} --tolerance 0.3")[1]
    assert all(part in printed for part in ("'y'", "2 of 3 samples", "Noise floor"))
    assert "median 0.75" in run("compare a.onnx b.onnx --inputs in/0.npz in/1.npz")[1]


def test_a_stream_s_state_can_be_named_and_its_first_bad_step_is_told(run):
    model = accumulator("sum", "total")
    line = save(model, model.cast("float16"), {"x": [[1.0]], "sum": [[2040.0]]}) + " --steps 40 --state sum=total"
    status, data, _ = run(f"{line} --json")
    expected = [max(0, 2041 + step - 2048) / (2041 + step) for step in range(40)]
    assert [row["errors"]["total"] for row in data["errors"]] == pytest.approx(expected)
    assert status == 1
    assert f"Step {np.argmax(np.array(expected) > 1e-2)} is the first" in run(line)[1]


def test_a_language_model_s_tokens_and_divergence(run):
    line = save(decoder(), decoder(0.5), {"input_ids": [[1, 2, 3]]})
    data = run(f"{line} --steps 3 --metric kl --json")[1]
    assert data["tokens"][0]["reference"] == logits_after([1, 2, 3]).argmax()
    assert [row["errors"]["kl"] for row in data["errors"]] == pytest.approx([row["kl"] for row in data["tokens"]])
    assert data["error"] > 0


@pytest.mark.parametrize("command", ["cast", "autocast --inputs in --steps 2 --tolerance 0.1"])
def test_keep_io_leaves_a_cache_in_float16(run, command):
    save(decoder(), decoder(), {"input_ids": [[1, 2, 3]]})
    assert run(f"{command} a.onnx -o c.onnx --keep-io logits")[0] == 0
    graph = ol.load("c.onnx").to_proto().graph
    assert [end.type.tensor_type.elem_type for end in (*graph.output, graph.input[-1])] == [1, 10, 10]


@pytest.mark.parametrize("command", ["compare a.onnx a.onnx", "autocast a.onnx"])
def test_a_noise_floor_over_the_tolerance_comes_before_the_verdict(run, command):
    """The optimizer folds the two factors into the product, which rounds otherwise."""
    model = parse("""g (float[8,8] x) => (float[8,8] y) <float k = {0.3}, float big = {1e7}> {
        a = Mul (x, k) b = MatMul (a, x) r = Relu (b) c = Mul (r, big) y = Sin (c) }""")
    model.save("a.onnx")
    data, lines = run(f"{command} --json")[1], run(command)[1].splitlines()
    assert data["noise_floor"] > data["tolerance"]
    assert (lines[0], lines.count(lines[0])) == (data["notes"][0], 1)
    assert lines[1].startswith(("OK:", "Not OK:"))


@pytest.mark.parametrize("command", ["compare a.onnx b.onnx", "autocast a.onnx"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--inputs in", "nothing can be compared"),
        ("--aggregate median", "quantile"),
        ("--outputs z", "no output"),
        ("--steps 0", "at least 1"),
        ("--steps 2 --state x", "INPUT=OUTPUT"),
        ("--steps 2 --state x=y x=sample", "two outputs"),
    ],
)
def test_bad_options_and_nothing_to_compare_end_with_status_2(run, command, options, cause):
    save(parse(TWO % 0), parse(TWO % 0), {"x": [np.nan]})
    status, printed, message = run(f"{command} {options}")
    assert (status, printed) == (2, "")
    assert cause in message
