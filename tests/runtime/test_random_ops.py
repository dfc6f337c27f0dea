import numpy as np
import pytest

import onnxlab as ol
from onnxlab.runtime import session
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.program import Program
from tests.support.models import parse

DRAWS = [
    (18, "r = RandomNormalLike (x)"),
    (18, "r = RandomUniform <shape = [4, 8]> ()"),
    (18, "r = Bernoulli (x)"),
    (9, "r = RandomNormalLike (x)"),
    (7, "r = RandomUniform <shape = [4, 8]> ()"),
    (18, "k = Multinomial <sample_size = 8> (x) r = Cast <to = 1> (k)"),
    (18, "r = Dropout (x, half, yes)"),
    (
        18,
        "r = If (yes) <then_branch = a () => (p) { p = Dropout (x, half, yes) }, "
        "else_branch = b () => (q) { q = Neg (x) }>",
    ),
    (18, "r = local.Drop (x, half, yes)"),
]
DROP = '<domain: "local", opset_import: ["" : 18]> Drop (a, b, c) => (d) { d = Dropout (a, b, c) }'


@pytest.mark.parametrize("count", [None, 3])
@pytest.mark.parametrize(("opset", "draw"), DRAWS)
def test_a_model_never_differs_from_itself(opset, draw, count):
    head = "g (float[4,8] x) => (float[4,8] y) <float half = {0.5}, bool yes = {1}>"
    model = parse(f"{head} {{ {draw} y = Add (x, r) }} {DROP if 'local' in draw else ''}", opset)
    inputs = count and [{"x": np.full((4, 8), 0.2 * (i + 1))} for i in range(count)]
    report = ol.compare(model, model, inputs)
    assert (report.error, report.tensors.error.max()) == (0, 0)


def test_a_session_that_draws_anew_is_loaded_once_for_each_run(monkeypatch):
    loads, open_runner = [], session.open_runner
    monkeypatch.setattr(session, "open_runner", lambda *recipe: loads.append(recipe) or open_runner(*recipe))
    model = parse("g (float[64] x) => (float[64] y) <float p = {0.5}, bool yes = {1}> { y = Dropout (x, p, yes) }")
    loaded = Program(model._ir, CPU, comparable=True).session(["y"])
    first, second = (loaded.run({"x": np.ones(64, np.float32)})["y"] for _ in range(2))
    assert (len(loads), first.tolist()) == (2, second.tolist())
