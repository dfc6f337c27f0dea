import json
from itertools import combinations

import pandas as pd
import pytest

import onnxlab as ol
from tests.support.hostile import NAMES, named
from tests.support.models import parse

LOOP = """g (float[2,2] x) => (float y) <int64 n = {3}> { [loop] z = Loop (n, "", x) <body =
    b (int64 i, bool go, float[2,2] v) => (bool on, float[2,2] w) { on = Identity (go) [step] w = Tanh (v) }>
    [det] y = Det (z) }"""


@pytest.fixture(scope="module")
def profile():
    return parse(LOOP).profile(repeats=1)


def test_the_trace_is_in_the_format_that_perfetto_documents(profile, tmp_path):
    """Strict JSON; complete events in microseconds; named tracks; and on each track, events that nest."""
    events = json.loads(profile.save(tmp_path / "run.json").read_text(), parse_constant=pytest.fail)["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert {event["ph"] for event in events} == {"M", "X"}
    assert all(type(event[key]) is int and event[key] >= 0 for event in slices for key in ("pid", "tid", "ts", "dur"))
    assert {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"} == {slices[0]["tid"]: "cpu"}
    assert [e["name"] for e in slices if e["cat"] != "Identity"] == ["loop", "step", "step", "step", "det"]
    for first, second in combinations([(e["ts"], e["ts"] + e["dur"]) for e in slices], 2):
        assert first[1] <= second[0] or first[0] <= second[0] <= second[1] <= first[1]
    assert slices[-1]["dur"] == round(1000 * profile._timeline[-1][-1])


def test_the_csv_is_the_table(profile, tmp_path):
    read = pd.read_csv(profile.save(tmp_path / "run.csv"))
    pd.testing.assert_frame_equal(read.assign(covers=read.covers.map(json.loads).map(tuple)), profile.nodes)


@pytest.mark.parametrize("name", [*NAMES, "a,b;c\nd", "größe"])
def test_names_come_back_whole(name, tmp_path):
    profile = named(name).profile(repeats=1)
    assert name in pd.read_csv(profile.save(tmp_path / "run.csv")).node.tolist()
    assert name in [event["name"] for event in json.loads(profile.save(tmp_path / "a.json").read_text())["traceEvents"]]


@pytest.mark.parametrize("name", ["=1+1", "@SUM(1)", "-2", "\t+3"])
def test_a_name_is_no_formula_in_a_spreadsheet(name, tmp_path):
    assert f"'{name}" in pd.read_csv(named(name).profile(repeats=1).save(tmp_path / "run.csv")).node.tolist()


@pytest.mark.parametrize(("name", "problem"), [("run.txt", r"\.json for a trace"), ("file/run.csv", "Cannot save")])
def test_a_bad_path_is_told_why(profile, tmp_path, name, problem):
    (tmp_path / "file").touch()
    with pytest.raises(ol.InputError, match=problem):
        profile.save(tmp_path / name)
