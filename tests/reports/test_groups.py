"""Findings that repeat across layers are shown as one."""

import numpy as np
import pytest

import onnxlab as ol
from onnxlab.reports.findings import Finding, Risk
from onnxlab.reports.groups import group_by_layer
from tests.support.models import distance, in_reference, in_runtime, parse
from tests.support.widgets import press, shown

LOUD = {"t0": np.float32([300])}


def squares(scopes):
    steps = (
        f'["/{scope}/Mul"] s{i} = Mul (t{i}, t{i})  ["/{scope}/Sqrt"] t{i + 1} = Sqrt (s{i})'
        for i, scope in enumerate(scopes)
    )
    return parse(f"g (float[1] t0) => (float[1] t{len(scopes)}) {{ {' '.join(steps)} }}")


MODEL = squares([*(f"layers.{i}/norm" for i in (2, 3, 4, 5, 9)), "head"])


def test_one_fault_in_many_layers_is_one_finding_and_still_a_culprit_for_each():
    report = ol.compare(MODEL, MODEL.cast("float16"), LOUD)
    repeated, single = sorted(report.findings, key=lambda group: -len(group.nodes))
    assert len(report.culprits) == 6
    assert (repeated.kind, repeated.place.figures["layers"]) == ("overflow", (2, 3, 4, 5, 9))
    assert repeated.message.startswith("norm's Mul in layers 2 to 5 and 9 overflows (5 nodes). The worst: /layers.")
    assert (single.nodes, single.message) == (("/head/Mul",), single.members[0].message)
    assert report._repr_html_().count("in layers 2 to 5 and 9") == 1


def test_the_reasons_of_a_fix_are_grouped_too():
    fix = ol.autocast(MODEL, LOUD)
    places = [place for place, _ in fix.reason_groups]
    assert len(fix.reasons) == 12
    assert {each.kind for each in fix.reason_data} == {"result_too_large", "input_too_large"}
    assert places[:2] == ["norm's Mul in layers 2 to 5 and 9", "norm's Sqrt in layers 2 to 5 and 9"]
    assert len(places) == 4


def test_one_button_keeps_a_finding_in_all_its_layers():
    model = squares([f"layers.{i}/norm" for i in range(3)])
    lab = ol.explore(model, LOUD)
    press(lab, "Cast to float16", "Compare", "Show")
    assert {node.name for node in lab.selection} == {f"/layers.{i}/norm/Mul" for i in range(3)}
    press(lab, "Keep in float32")
    assert "6 nodes kept" in shown(lab)
    assert distance(in_runtime(model, LOUD)[0], in_reference(lab.model, LOUD)[0]) < 1e-3


@pytest.mark.parametrize(
    ("scopes", "places"),
    [
        (["h.0/a", "h.1/b"], ["a's and b's Add in layers 0 and 1"]),
        (["enc/layer.0", "dec/layer.1"], [None, None]),
        (["layer.3/a", "layer.3/b"], [None, None]),
        (["stages.0/blocks.1", "stages.0/blocks.2", "stages.0/blocks.3"], ["Add in blocks 1 to 3"]),
        (["layer1/conv", "layer2/conv", ""], ["conv's Add in layers 1 and 2", None]),
        (["{x}.1/{0}", "{x}.2/{0}"], ["{0}'s Add in {x} 1 and 2"]),
    ],
)
def test_a_layer_is_the_outermost_numbered_scope_that_varies(scopes, places):
    cause = Finding("near_overflow", peak=6e4, format="float16", limit=65504)
    risks = [
        Risk(node=str(i), kind=cause.kind, op="Add", scope=tuple(scope.split("/")), cause=cause, tensor="t", peak=6e4)
        for i, scope in enumerate(scopes)
    ]
    assert [group.place and str(group.place) for group in group_by_layer(risks)] == places
