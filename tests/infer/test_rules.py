import numpy as np
import pytest

import onnxlab as ol
from onnxlab.infer import rules
from tests.support.models import parse


@pytest.fixture(autouse=True)
def forget_rules():
    yield
    rules.REGISTERED.clear()


def fma(*types):
    """A fused multiply-add of these inputs. `None` is one of unknown type."""
    ol.register_op("Fma", ol.elementwise(3), domain="local")
    operands = "abcd"[: len(types)]
    inputs = ", ".join(f"{type_ or ''} {name}" for type_, name in zip(types, operands, strict=True))
    return parse(
        f"g ({inputs}) => (int64[?] s) {{ [fma] y = local.Fma ({', '.join(operands)}) z = Neg (y) s = Shape (y) }}"
    )


@pytest.mark.parametrize(
    ("types", "dtype", "shape"),
    [
        (["float[N,3]"] * 3, np.float32, ("N", 3)),
        (["int8[2]"] * 3, np.int8, (2,)),
        (["float[N,3]", "float[?,3]", "float[N,3]"], np.float32, (None, 3)),
        (["float[N,3]", "float[M,3]", "float[N,3]"], np.float32, (None, 3)),
        (["float[N,3]", "float[]", "float[N,3]"], np.float32, (None, None)),
        (["float[2]", None, "float[2]"], None, (None,)),
    ],
)
def test_a_rule_types_its_node_and_those_after_it(types, dtype, shape):
    model = fma(*types)
    assert [(model.tensor(name).dtype, model.tensor(name).shape) for name in "yz"] == [(dtype, shape)] * 2
    assert not [problem for problem in model.check() if problem.kind != "missing_declaration"]


@pytest.mark.parametrize(
    ("types", "cause"),
    [
        (["float[2]", "float[2]", "int32[2]"], "Input 2 ('c') has dtype int32"),
        (["float[2]", "float[2,1]", "float[2]"], "Input 1 ('b') has rank 2"),
        (["float[2]", "float[3]", "float[2]"], "Input 1 ('b') has axis 0 of length 3"),
        (["float[2]"] * 2, "input 2 is missing"),
        (["float[2]"] * 4, "input 3 ('d') is one too many"),
        (["float[2]", "seq(float[2])", "float[2]"], "Input 1 ('b') is a sequence"),
    ],
)
def test_a_mismatch_is_a_problem_that_names_the_node_and_the_input(types, cause):
    (problem,) = fma(*types).check()
    assert problem.node == "fma"
    assert cause in problem.message


def test_a_rule_holds_for_models_loaded_afterwards_and_for_their_transforms():
    graph = "g (float[2] x) => (float[1] y) { a = Split2 <parts = 4> (x) b = Exp (a) y = ReduceMax (b) }"
    earlier = parse(graph)
    ol.register_op("Split2", lambda types, attributes: [ol.TensorType(types[0].dtype, [attributes["parts"]])])
    half = parse(graph).cast("float16")
    assert (earlier.tensor("a").shape, len(earlier.check())) == (None, 1)
    assert (half.tensor("b").dtype, half.tensor("b").shape, half.check()) == (np.float16, (4,), [])


def test_a_rule_that_fails_is_a_problem_and_no_crash():
    ol.register_op("Odd", lambda types, attributes: attributes["missing"])
    (problem,) = parse("g (float[2] x) => (float[2] y) { y = Odd (x) }").check()
    assert "KeyError: 'missing'" in problem.message
