import numpy as np
import pytest

import onnxlab as ol
from tests.support.bodies import PLACES, in_body
from tests.support.models import note_kinds, parse

NORM = "[square] s = Mul ({0}, {0}) [root] {1} = Sqrt (s)"
FUNCTION = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'
GRAPHS = {
    "call (F).": f"""g (float[2] x) => (float[2] y) {{ a = Neg (x) [call] y = local.F <slope = 1.0> (a) }}
        {FUNCTION} F <slope> (q) => (r) {{ l = LeakyRelu <alpha: float = @slope> (q) {NORM.format("l", "r")} }}""",
    "inner (G). It lies inside call (F).": f"""g (float[2] x) => (float[2] y) {{ [call] y = local.F (x) }}
        {FUNCTION} F (p) => (o) {{ n = Neg (p) [inner] o = local.G (n) }}
        {FUNCTION} G (q) => (r) {{ {NORM.format("q", "r")} }}""",
    "choose (If), in its else_branch.": f"""g (float[2] x) => (float[2] y) <float zero = {{0}}> {{
        a = Neg (x) m = ReduceMax <keepdims = 0> (a) c = Greater (m, zero)
        [choose] y = If (c) <then_branch = t () => (float[2] u) {{ u = Mul (a, a) }},
            else_branch = e () => (float[2] r) {{ {NORM.format("a", "r")} }}> }}""",
    "repeat (Loop), in iteration 3.": f"""g (float[2] x) => (float[2] y) <int64 n = {{4}}, float k = {{0.25}}> {{
        a = Mul (x, k) [repeat] y = Loop (n, "", a) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) {{
            d = Identity (c) {NORM.format("v", "r")} w = Add (r, r) }}> }}""",
    "each (Scan), in iteration 1.": f"""g (float[2] x) => (float[2] y) {{
        [each] y = Scan (x) <num_scan_inputs = 1, body = b (float v) => (float r) {{ {NORM.format("v", "r")} }}> }}""",
}


@pytest.mark.parametrize("place", GRAPHS)
def test_a_fault_in_a_body_names_the_inner_node_and_keep_fixes_it(place):
    model, inputs = parse(GRAPHS[place]), {"x": np.float32([300, 1])}
    report = ol.compare(model, model.cast("float16"), inputs)
    (culprit,) = report.culprits
    assert (culprit.node, culprit.kind) == ("square", "overflow")
    assert culprit.cause.figures["peak"] == 90_000
    assert culprit.message.endswith(f"It lies inside {place}")
    assert report._paths["square"][0] == "square"
    assert "overflow" in report._repr_html_()
    assert {"square", "root"} <= set(culprit.keep)
    assert ol.compare(model, model.cast("float16", keep=culprit.keep), inputs).ok


def test_keep_takes_in_the_call_that_hands_a_body_a_weight_too_large():
    model = parse(f"""g (float[2] x) => (float[2] y) <float[2] w = {{1e6, 1}}> {{ [call] y = local.F (x, w) }}
        {FUNCTION} F (q, v) => (r) {{ [scale] n = Mul (q, v) r = Log (n) }}""")
    (culprit,) = ol.compare(model, model.cast("float16"), [0.01, 1]).culprits
    assert (culprit.node, culprit.keep) == ("scale", ("scale", "call"))
    assert ol.compare(model, model.cast("float16", keep=culprit.keep), [0.01, 1]).ok


def test_an_edit_in_a_body_is_found_there():
    model = parse(GRAPHS["choose (If), in its else_branch."])
    other = parse(GRAPHS["choose (If), in its else_branch."].replace("Sqrt", "Abs"))
    assert [(c.node, c.kind) for c in ol.compare(model, other, [3.0, 1.0]).culprits] == [("root", "edit")]


def test_a_sum_that_drifts_over_many_iterations_names_the_loop():
    model = parse("""g (float[1] x) => (float[1] y) <int64 n = {3000}> {
        [total] y = Loop (n, "", x) <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] w) {
            d = Identity (c) w = Add (v, x) }> }""")
    report = ol.compare(model, model.cast("float16"), [1.0])
    assert report.error == pytest.approx(1 - 2048 / 3001)
    assert [(culprit.node, culprit.kind) for culprit in report.culprits] == [("total", "rounding")]
    assert report.culprits[0].cause.kind == "whole_body"


@pytest.mark.parametrize("place", PLACES)
def test_the_table_has_the_tensors_of_a_body_also_when_all_is_well(place):
    model, x = in_body(place), np.float32([3.3])
    report = ol.compare(model, model.cast("float16"), x)
    assert report.ok
    assert report.tensors.tensor.is_unique
    rows = report.tensors.set_index("tensor")
    square = np.float32(np.float16(np.float32(np.float16(x)) ** 2))
    assert rows.made["p"] == pytest.approx(float(abs(square - x * x)[0] / (x * x)[0]), rel=1e-3)
    assert rows.depth["p"] < rows.depth["o"] < rows.depth["y"]
    assert report._made["square"] == rows.made["p"]
    name, expected, found, dtype = report._values("square")
    assert (name, expected.item(), found.item(), dtype) == ("p", (x * x).item(), square.item(), "float16")


@pytest.mark.parametrize("place", PLACES)
def test_a_culprit_is_named_and_drawn_in_any_body(place):
    model = in_body(place)
    report = ol.compare(model, model.cast("float16"), [1.0, 300.0])
    (culprit,) = report.culprits
    assert culprit.node == "square"
    _, expected, found, _ = report._values("square")
    assert (expected.max(), found.max()) == (90_000, np.inf)
    assert ol.compare(model, model.cast("float16", keep=culprit.keep), [1.0, 300.0]).ok


def test_a_culprit_is_named_in_a_map_whose_sequence_is_the_output():
    model = parse(f"""g (seq(float[2]) x) => (seq(float[2]) y) {{
        y = SequenceMap (x) <body = b (float[2] v) => (float[2] r) {{ {NORM.format("v", "r")} }}> }}""")
    report = ol.compare(model, model.cast("float16"), {"x": [np.float32([1, 2]), np.float32([300, 1])]})
    assert [(c.node, c.inside[0].figures["iteration"]) for c in report.culprits] == [("square", 2)]
    assert "overflow" in report._repr_html_()


def test_an_error_that_is_spread_over_a_branch_is_shared_out_there_and_blames_no_if():
    steps = " ".join(f"[step{i}] v{i + 1} = Add (v{i}, k)" for i in range(12))
    model = parse(f"""g (float[1] v0, bool c) => (float[1] y) <float k = {{0.4}}> {{
        y = If (c) <then_branch = t () => (float[1] v12) {{ {steps} }},
                    else_branch = e () => (float[1] n) {{ n = Neg (v0) }}> }}""")
    report = ol.compare(model, model.cast("float16"), {"v0": [1024.0], "c": True}, tolerance=3e-3)
    assert (report.ok, report.culprits) == (False, [])
    assert "spread" in note_kinds(report)
    assert "If_y" not in report._made
    assert sum(share for scope, share in report.shares().items() if scope.startswith("step")) > 0.9
