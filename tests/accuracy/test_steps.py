"""Language models and streams, over several steps."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import onnxlab as ol
from onnxlab.runtime.state import state_pairs
from tests.support.stateful import HEAD, accumulator, decoder, logits_after


def compare(*arguments, **options):
    return ol.compare(*arguments, progress=False, **options)


def divergence(*logits):
    p, q = (np.exp(x) / np.exp(x).sum(-1, keepdims=True) for x in logits)
    return (p * np.log(p / q)).sum(-1)


def test_tokens_are_all_that_a_decoder_needs():
    outputs = decoder().run({"input_ids": [[3, 1, 4]]})
    np.testing.assert_allclose(outputs["logits"][0, 0], logits_after([3, 1, 4]), atol=1e-5)


@pytest.mark.parametrize(
    ("given", "missing"),
    [
        ({"input_ids": [[3]], "past_key_values.0.key": np.ones((1, 2, 8))}, "attention_mask"),
        ({"input_ids": [[3], [0]]}, "attention_mask"),
    ],
)
def test_nothing_is_guessed_beside_a_cache_or_for_texts_that_may_be_padded(given, missing):
    with pytest.raises(ol.InputError, match=f"'{missing}' is missing"):
        decoder().run(given)


def test_each_model_reads_its_own_cache_and_the_reference_chooses_the_tokens():
    report = compare(decoder(), decoder(0.7), {"input_ids": [[3, 1, 4]]}, steps=8, outputs="logits")
    text, ages, rows = [3, 1, 4], [0, 0, 0], []
    for _ in range(8):
        a, b = logits_after(text), logits_after(text, ages, 0.7)
        rows.append((np.linalg.norm(b - a) / np.linalg.norm(a), a.argmax(), b.argmax(), divergence(a, b)))
        text, ages = [*text, a.argmax()], [*(age + 1 for age in ages), 0]
    errors, ours, theirs, kl = map(np.array, zip(*rows, strict=True))
    np.testing.assert_allclose(report.errors.loc[0].logits, errors, atol=1e-4)
    np.testing.assert_allclose(report.tokens[["reference", "candidate", "kl"]], np.c_[ours, theirs, kl], atol=1e-3)
    notes = {note.kind: note.figures for note in report.note_data}
    assert notes["token_differs"]["step"] == np.argmax(ours != theirs) > 0
    assert [culprit.node for culprit in report.culprits] == ["gain"]


def test_a_decoder_without_a_cache_reads_the_whole_text_again():
    model = ol.load(f"""{HEAD} (int64[1, n] input_ids) => (float[1, n, 3] logits)
        <float[3, 3] t = {{0, 1, 0, 0, 0, 1, 1, 0, 0}}> {{ logits = Gather (t, input_ids) }}""")
    assert compare(model, model, {"input_ids": [[2, 0]]}, steps=4).tokens.reference.tolist() == [1, 2, 0, 1]


def test_a_stream_runs_its_samples_in_order_and_its_error_adds_up():
    model, chunks = accumulator(), [{"x": [[2048.0]]}, *[{"x": [[1.0]]}] * 99]
    report = compare(model, model.cast("float16"), chunks, steps=100)
    np.testing.assert_allclose(report.errors.stateN, np.arange(100) / (2048 + np.arange(100)), atol=1e-6)
    assert (report.ok, report.sample) == (False, 99)
    assert compare(model, model.cast("float16"), chunks, steps=10).ok


def test_steps_on_an_executor_give_the_same_errors():
    prompts = [{"input_ids": [[n, 1]]} for n in range(4)]
    with ThreadPoolExecutor(2) as pool:
        a, b = (compare(decoder(), decoder(0.9), prompts, steps=3, executor=each) for each in (None, pool))
    assert a.errors.equals(b.errors)
    assert a.tokens.equals(b.tokens)


@pytest.mark.parametrize(
    ("state", "output", "is_pair"),
    [
        *(("h", "hn", True), ("c0", "c_n", True), ("cache_in", "cache_out", True), ("past_3", "present_3", True)),
        *(("sum", "new_sum", True), ("in_cache0", "out_cache0", True), ("past_1", "present_2", False)),
        *(("audio_in", "audio_out", False), ("input_0", "output_0", False)),
    ],
)
def test_state_is_paired_by_name(state, output, is_pair):
    assert state_pairs(accumulator(state, output)._ir) == ({state: output} if is_pair else {})


def test_state_is_paired_by_shape_or_by_the_caller():
    model = accumulator("a", "b")
    assert len(compare(model, model, {"x": [[1.0]]}, steps=3).errors) == 3
    assert len(compare(model, model, {"x": [[1.0]]}, steps=3, state={"a": "y"}).errors) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "at least 1"),
        ({"steps": 2}, "no input of this one pairs"),
        ({"state": {"x": "y"}}, "needs `steps`"),
        ({"steps": 2, "state": {"x": "z"}}, "'z', which is no output"),
        ({"steps": 2, "state": ["x"]}, "must map each state input"),
    ],
)
def test_wrong_steps_are_refused(options, message):
    model = ol.load(HEAD + "(float[2] x) => (float[2] y) { y = Relu (x) }")
    with pytest.raises(ol.InputError, match=message):
        compare(model, model, [1.0, 2.0], **options)


def test_culprits_are_ranked_by_the_outputs_that_are_read():
    def model(head, cache):
        return ol.load(f"""{HEAD} (float[2] x, float[2] past) => (float[2] logits, float[2] present)
            <float a = {{{head}}}, float b = {{{cache}}}>
            {{ [head] logits = Mul (x, a) [cache] present = Mul (past, b) }}""")

    feeds = {"x": [1.0, 2.0], "past": [1.0, 2.0]}
    assert compare(model(1.0, 1.0), model(1.1, 3.0), feeds).culprits[0].node == "head"
    assert compare(model(1.0, 1.0), model(1.0, 3.0), feeds).culprits[0].node == "cache"


def test_kl_and_top1_leave_caches_out():
    a, b = np.random.default_rng(0).normal(size=(2, 5, 7))
    ours, theirs = {"logits": a, "present.0.key": a}, {"logits": a + b / 1000, "present.0.key": b}
    assert ol.metrics.top1(ours, theirs) == 0 < ol.metrics.top1(ours, theirs, outputs="present.0.key")
    expected = divergence(a, a + b / 1000).mean()
    assert ol.metrics.kl(ours, theirs) == pytest.approx(expected)
