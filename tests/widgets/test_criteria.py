"""The explorer's options for Compare and Autocast."""

import ipywidgets as w
import numpy as np
import pytest

import onnxlab as ol
from tests.support.quantized import with_weights
from tests.support.stateful import accumulator, decoder
from tests.support.widgets import assert_code_rebuilds, fields, press, shown


def fill(lab, **typed):
    lab._status._options.click()
    for field in fields(lab, w.Text):
        field.value = typed.get(field.placeholder.replace(" ", "_"), field.value)
    press(lab, "Apply")


def test_steps_show_the_drift_that_one_run_hides():
    lab = ol.explore(accumulator(), {"x": [[1.0]], "state": [[2040.0]]})
    press(lab, "Cast to float16", "Compare")
    assert lab._history.current.report.ok
    fill(lab, one_run="40", all="stateN")
    assert lab._history.current.report is None
    press(lab, "Compare")
    assert lab._history.current.report.error == pytest.approx(32 / 2080)
    assert "Step 28 is the first" in shown(lab)
    press(lab, "Autocast")
    assert "Steps 0 to 39" in shown(lab)
    assert ol.compare(accumulator(), lab.model, {"x": [[1.0]], "state": [[2040.0]]}, steps=40).ok
    assert_code_rebuilds(lab, accumulator())


def test_with_steps_a_sample_needs_no_state():
    lab = ol.explore(accumulator("sum", "total"), {"x": [[4.0]]}, steps=3, state={"sum": "total"}, aggregate="mean")
    press(lab, "Run")
    assert "Failed" not in shown(lab)
    press(lab, "Cast to float16", "Compare")
    assert (len(lab._history.current.report.errors), lab._history.current.report.ok) == (3, True)


def test_a_language_model_s_report_tells_its_tokens():
    lab = ol.explore(decoder(), {"input_ids": [[1, 2, 3]]}, steps=4, outputs="logits")
    press(lab, "Cast to float16", "Compare")
    report = lab._history.current.report
    assert all(shown(lab).count(sentence) == 1 for sentence in (*report.notes, *report.coverage.sentences))
    assert len(report.tokens) == 4


def test_only_a_model_with_state_is_offered_steps(block):
    lab = ol.explore(*block)
    press(lab, "Options…")
    assert [field.placeholder for field in fields(lab, w.Text)] == ["0.01", "all", "max"]


@pytest.mark.parametrize("typed", [{"all": "y, z"}, {"max": "2"}, {"one_run": "-1"}, {"one_run": "x"}, {"0.01": ""}])
def test_a_bad_option_is_refused_and_changes_nothing(typed):
    lab = ol.explore(accumulator())
    before = lab._conditions.criteria
    fill(lab, **typed)
    assert "InputError" in shown(lab)
    assert (lab._conditions.criteria, len(fields(lab, w.Text))) == (before, 4)


def test_code_rebuilds_a_fix_that_stores_weights():
    model = with_weights(
        "g (float[4,256] x) => (float[4,256] y) { [product] a = MatMul (x, w) [squash] y = Softsign (a) }",
        {"w": np.random.default_rng(0).uniform(1, 2, (256, 256))},
    )
    lab = ol.explore(model, {"x": np.full((4, 256), 1000.0)})
    press(lab, "Autocast")
    assert "store=['product']" in lab.code()
    assert lab.model.to_proto().graph.initializer[0].data_type == 10
    assert_code_rebuilds(lab, model)
