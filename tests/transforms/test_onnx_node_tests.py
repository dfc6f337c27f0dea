"""The models that ONNX tests its operators with."""

import warnings

import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import onnxlab as ol
from tests.support.models import assert_valid, session


def succeeds(action, *arguments):
    try:
        action(*arguments)
    except Exception:  # ONNX Runtime's errors have no common base.
        return False
    return True


@pytest.fixture(scope="module")
def protos():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = {case.name: case.model for case in collect_testcases(None)}
    return {name: proto for name, proto in found.items() if succeeds(onnx.checker.check_model, proto, True)}


def test_every_one_stays_valid_in_float16_and_loads_if_it_did(protos):
    broken = []
    for name, proto in protos.items():
        half = ol.load(proto).cast("float16")
        loads = succeeds(session, half) or not succeeds(session, proto.SerializeToString())
        broken += [name] * (not loads or not succeeds(assert_valid, half))
    assert len(protos) > 1500
    assert not broken
