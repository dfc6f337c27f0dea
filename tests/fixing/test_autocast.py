import numpy as np
import pytest

import onnxlab as ol
from tests.support.models import assert_valid, cases, distance, header, in_reference, in_runtime, sample


@pytest.mark.parametrize("case", cases("precision"), ids=lambda case: case.stem)
def test_a_small_fix_holds_in_true_float16(case):
    model, expected = ol.load(case), header(case)
    fix = ol.autocast(model, sample(model))
    assert fix.ok
    assert len(fix.kept) <= len(expected["fix"].split()) + 1
    assert_valid(fix.model)
    columns = [int(expected["split"])] if "split" in expected else []
    outputs = in_runtime(model, sample(model))[0], in_reference(fix.model, sample(model))[0]
    assert max(map(distance, *(np.split(output, columns, -1) for output in outputs))) < 1e-2


def test_the_error_is_that_of_the_returned_model_which_a_cast_rebuilds(block):
    fix = ol.autocast(*block, keep="/Add")
    assert "/Add" in fix.kept
    assert fix.error == ol.compare(block.model, fix.model, block.inputs).error
    assert fix.model.to_proto() == block.model.cast("float16", keep=fix.kept).to_proto()


def test_without_time_it_gives_its_best_and_says_that_it_is_not_ok(block):
    fix = ol.autocast(*block, budget_s=0)
    assert not fix.ok
    assert any("time ran out" in note for note in fix.notes)


def test_bfloat16_has_the_range_that_float16_lacks(block):
    fix = ol.autocast(*block, dtype="bfloat16", tolerance=5e-2)
    assert (fix.ok, fix.kept) == (True, [])


def test_a_model_that_is_cast_already_is_refused(block):
    with pytest.raises(ol.InputError, match="float32 original"):
        ol.autocast(block.model.cast("float16"), block.inputs)


def test_a_tolerance_that_float16_cannot_meet_keeps_everything(block):
    fix = ol.autocast(*block, tolerance=1e-7)
    assert fix.ok
    assert not fix.model.select(dtype="float16")
