import numpy as np

import onnxlab as ol
from tests.support.bodies import in_body
from tests.support.models import note_kinds, parse


def test_coverage_has_the_ranges_of_what_was_compared_and_the_outputs_that_were_not():
    model = parse("""g (float[N,?] x, int64[1] k) => (float[N,?] y, float[0] none, int64[1] other) {
      y = Sqrt (x)  none = Constant <value = float[0] {}> ()  other = Neg (k)
    }""")
    samples = [
        {"x": np.full((1, 5), 4.0), "k": [7]},
        {"x": np.full((9, 9), -1.0), "k": [100]},
        {"x": [[0.5, np.inf]] * 3, "k": [-2]},
    ]
    covered = ol.compare(model, model, samples, outputs=["y", "none"]).coverage
    assert (covered.given, covered.generated, covered.derived, covered.skipped) == (3, 0, 0, 1)
    assert covered.dimensions == {"N": (1, 3), "x[1]": (2, 5)}
    assert covered.values == {"x": (0.5, 4), "k": (-2, 7)}
    assert (covered.outputs_never_compared, covered.outputs_ignored) == (("none",), ("other",))
    assert all(name in str(covered) for name in ("x[1]", "'none'", "'other'"))


def test_a_generated_sample_is_not_a_given_one():
    covered = ol.compare(model := in_body("function"), model).coverage
    assert (covered.given, covered.generated) == (0, 1)


def test_a_branch_that_never_ran_is_in_the_coverage_the_notes_and_the_pages(tmp_path):
    model = in_body("if")
    report = ol.compare(model, model.cast("float16"), [1.0, 2.0])
    assert (report.coverage.branches_never_ran, report.coverage.never_ran) == (
        (("choose", "else_branch"),),
        ("negate",),
    )
    assert "branches_never_ran" in note_kinds(report)
    for page in (report._repr_html_(), report.coverage._repr_html_(), report.save(tmp_path / "r.html").read_text()):
        assert page.count("enters the else_branch") == 1
    assert ol.compare(model, model, [{"x": [1.0]}, {"x": [-1.0]}]).coverage.never_ran == ()


def test_a_branch_that_only_a_later_step_enters_ran():
    model = parse("""g (float[1] x, float[1] state) => (float[1] next) {
      c = Greater (state, x)
      next = If (c) <then_branch = a () => (float[1] p) { p = Neg (x) },
                     else_branch = b () => (float[1] q) { q = Add (state, x) }>
    }""")
    inputs, state = {"x": [1.0], "state": [0.0]}, {"state": "next"}
    assert ol.compare(model, model, inputs, steps=2, state=state).coverage.never_ran == ("Neg_p",)
    assert ol.compare(model, model, inputs, steps=3, state=state).coverage.never_ran == ()
