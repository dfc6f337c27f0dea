import itertools
import subprocess
import sys

import numpy as np
import pytest

import onnxlab as ol
from onnxlab.runtime import runner
from onnxlab.runtime.worker.client import WorkerEndedError
from tests.support.models import assert_valid, note_kinds, parse, sample, tower
from tests.support.quantized import with_weights

# It says which model it is about to load, since a crash leaves no traceback.
LOAD = "import sys, onnxruntime\nfor path in sys.argv[1:]: print(path, flush=True); onnxruntime.InferenceSession(path)"
BETWEEN = ["u = Identity (t)", "u = Mul (t, k)", "u = Relu (t)"]


def product(between=BETWEEN[0], order="u, b", other="[5,4]"):
    graph = f"""g (float[5,2,4] a, float{other} b) => (float[?,?,?] y) {{
      [turn] t = Transpose <perm = {[1, 2, 0] if order == "u, b" else [1, 0, 2]}> (a)
      [between] {between}  [product] m = MatMul ({order})  [shift] s = Add (m, w)  y = Tanh (s)
    }}"""
    return with_weights(graph, {"w": (4,), "k": ()})


def test_plain_onnx_runtime_loads_every_cast_of_a_transposed_product(tmp_path):
    models = [*map(product, BETWEEN), product(order="b, u", other="[4,5]")]
    keeps = [keep for size in range(3) for keep in itertools.combinations(["turn", "between", "product"], size)]
    casts = [model.cast("float16", keep=keep) for model in models for keep in keeps]
    paths = [cast.save(tmp_path / f"{index}.onnx") for index, cast in enumerate(casts)]
    done = subprocess.run([sys.executable, "-c", LOAD, *paths], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout.split()[-1]


def test_the_guard_is_added_once_and_only_where_the_ranks_differ():
    half = product().cast("float16")
    assert_valid(half)
    assert [node.name for node in half.cast("float16").select(op="Concat")] == ["turn_guard"]
    assert not half.cast("float32").select(op="Concat")
    assert not product(other="[2,5,4]").cast("float16").select(op="Concat")
    np.testing.assert_allclose(half.run(sample(half))["y"], product().run(sample(half))["y"], atol=1e-2)


@pytest.mark.parametrize("quotient", ["d = Div (x, s)", "r = Reciprocal (s) d = Mul (x, r)"])
def test_an_rms_norm_is_not_fused_into_a_node_of_bfloat16_and_float32(quotient):
    """CUDA has no such kernel, and refuses the model. It has one for float16 and float32."""
    model = parse(
        f"""g (float[1,2] u) => (float[1,2] y) <float two = {{2}}, float eps = {{1e-5}}, float[2] w = {{1, 2}}> {{
        [source] x = Neg (u) p = Pow (x, two) m = ReduceMean <axes = [-1]> (p) a = Add (m, eps) s = Sqrt (a)
        {quotient} [scale] y = Mul (w, d) }}""",
        14,
    )
    for keep, guards in (([], 0), (["source"], 1), (["scale"], 1), (["source", "scale"], 0)):
        assert len(model.cast("bfloat16", keep=keep).cast("bfloat16", keep=keep).select(op="Concat")) == guards
        assert not model.cast("float16", keep=keep).select(op="Concat")


def test_compare_says_if_another_converter_s_model_crashes(tmp_path):
    model = parse(
        "g (float16[5,2,4] a, float16[5,4] b) => (float16[2,4,4] y) <float16[4] w = {1, 2, 3, 4}> {"
        "t = Transpose <perm = [1, 2, 0]> (a)  m = MatMul (t, b)  y = Add (m, w) }"
    )
    path = model.save(tmp_path / "other.onnx")
    crashes = subprocess.run([sys.executable, "-c", LOAD, path], capture_output=True, check=False).returncode != 0
    assert ("load_crashes" in note_kinds(ol.compare(model, model))) == crashes


def test_a_fix_that_the_plain_runtime_cannot_load_is_not_ok(monkeypatch):
    def crashing(model, target, config, arrays):
        if config.widens_float16:
            raise WorkerEndedError("Segmentation fault")
        return runner.LocalRunner(model, target, config, arrays)

    monkeypatch.setattr(runner, "WorkerRunner", crashing)
    fix = ol.autocast(tower(2), tolerance=1)
    assert (fix.ok, "load_crashes" in note_kinds(fix)) == (False, True)
