import numpy as np
import pytest

from onnxlab.runtime.devices import CPU
from onnxlab.runtime.partition import run_part
from onnxlab.runtime.program import Program
from tests.support.models import parse


@pytest.mark.parametrize("opset", [7, 10, 18])
def test_a_value_is_rounded_only_within_the_range_of_its_type(opset):
    model = parse("g (float16[N] x) => (float[N] y) { n = Identity (x) y = Cast <to = 1> (n) }", opset)
    rng = np.random.default_rng(0)
    x = np.float32([*rng.normal(size=999) * 10.0 ** rng.integers(-12, 9, 999), np.inf, -np.inf, np.nan, 0, -3e38])
    with np.errstate(over="ignore"):
        expected = np.where((np.abs(x) >= 2**-14) & (np.abs(x) <= 65504), x.astype(np.float16), x)
    found = run_part(Program(model._ir, CPU), ["y"], {"n": x}, {"n"}, in_range=True)["y"]
    np.testing.assert_array_equal(found, expected)


def test_equal_index_constants_become_one_and_others_stay_apart():
    model = parse("""g (float[3,3] x) => (float[3] a, float[3] b, float[1,3] c, int64 j) {
        i = Constant <value = int64 {1}> () j = Constant <value = int64 {1}> () k = Constant <value = int64[1] {1}> ()
        a = Gather (x, i) b = Gather <axis = 1> (x, j) c = Gather (x, k) }""")
    program, x = Program(model._ir, CPU, comparable=True), np.arange(9, dtype=np.float32).reshape(3, 3)
    found = run_part(program, ["a", "b", "c", "j"], {"x": x})
    assert [value.tolist() for value in found.values()] == [x[1].tolist(), x[:, 1].tolist(), x[[1]].tolist(), 1]
    assert len(program.steps("abc")) == 5
