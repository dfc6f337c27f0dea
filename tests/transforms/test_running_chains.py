"""Chains of transforms on convolutional models. Plain ONNX Runtime judges each step: the same values, or a refusal."""

import random
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime
from tests.support.quantized import with_weights

LIGHT = sorted(Path(onnx.__file__).parent.rglob("light_*.onnx"))
QUICK = ("light_squeezenet", "light_shufflenet")
# Each takes and gives [1,2,4,4], as exported at batch 1.
BLOCKS = [
    "{y} = Conv <pads = [1, 1, 1, 1]> ({x}, kernel)",
    "{y} = BatchNormalization ({x}, ones, ones, ones, ones)",
    "{y} = Softmax <axis = 1> ({x})",
    "{y} = HardSigmoid ({x})",
    "{y}f = Reshape ({x}, flat) {y}m = MatMul ({y}f, dense) {y} = Reshape ({y}m, whole)",
    "{y}u = Resize ({x}, twice) {y} = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> ({y}u)",
    '{y}u = Resize <mode = "linear"> ({x}, twice) {y} = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> ({y}u)',
    "{y}m = ReduceMean <axes = [2, 3]> ({x}) {y} = Sub ({x}, {y}m)",
    "{y}a, {y}b = Split <axis = 1> ({x}) {y} = Concat <axis = 1> ({y}b, {y}a)",
    "{y}c = Concat <axis = 1> ({x}, token) {y} = Conv ({y}c, merge)",
    "{y} = Clip <min = -0.5, max = 0.5> ({x})",
    "{y} = If (yes) <then_branch = t () => ({y}p) {{ {y}p = Tanh ({x}) }}, "
    "else_branch = e () => ({y}q) {{ {y}q = Neg ({x}) }}>",
    "{y}r = Reshape ({x}, steps) {y}t = Transpose <perm = [1, 0, 2]> ({y}r) "
    '{y}s = RNN <hidden_size = 4> ({y}t, w, w, "", "", state) '
    "{y}b = Transpose <perm = [2, 0, 1, 3]> ({y}s) {y} = Reshape ({y}b, whole)",
]
WEIGHTS = {"kernel": (2, 2, 3, 3), "ones": np.ones(2), "dense": (32, 32), "token": (1, 1, 4, 4)}
WEIGHTS |= {"merge": (2, 3, 1, 1), "w": (1, 4, 4), "state": (1, 1, 4), "twice": np.array([1, 1, 2, 2])}
SHAPES = "int64[2] flat = {1, 32}, int64[4] whole = {1, 2, 4, 4}, int64[3] steps = {1, 8, 4}, bool yes = {1}"


def random_step(model, rng):
    (tensor,) = model.inputs
    steps = [
        f"to_opset({rng.randint(7, 26)})",
        f"set_input_shapes({{{tensor.name!r}: {[rng.choice([2, 3, 'N']), *tensor.shape[1:]]}}})",
        f"convert_resize(to={rng.choice(['sizes', 'scales'])!r})",
        "simplify()",
        "edit(lambda graph: graph.cleanup())",
        "extract(model.nodes)",
        "cast_resize_io()",
        f"rename({rng.choice(model.nodes).name!r}, 'new {rng.random()}')",
    ]
    return rng.choice(steps + steps[:2])


def assert_chain_keeps_values(model, seed, length):
    """Gives the number of steps that were not refused."""
    rng, (tensor,) = random.Random(seed), model.inputs
    samples = np.random.default_rng(seed).uniform(size=(3, *tensor.shape)).astype(np.float32)
    expected = [
        np.concatenate(each) for each in zip(*(in_runtime(model, {tensor.name: x}) for x in samples), strict=True)
    ]
    done = []
    for _ in range(length):
        step = random_step(model, rng)
        try:
            model = eval(f"model.{step}", {"model": model})
        except ol.TransformError:
            if step.startswith(("to_opset", "convert_resize")):
                continue
            raise
        done.append(step)
        assert_valid(model)
        batch = size if isinstance(size := model.inputs[0].shape[0], int) else 3
        found = in_runtime(model, {tensor.name: np.concatenate(samples[:batch])})
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(a, b[:batch], rtol=1e-3, atol=1e-4, err_msg=str(done))
    return len(done)


@settings(max_examples=60)
@given(st.lists(st.sampled_from(BLOCKS), min_size=1, max_size=5), st.integers(0, 2**16))
def test_on_generated_graphs(blocks, seed):
    body = " ".join(block.format(x=f"t{i}", y=f"t{i + 1}") for i, block in enumerate(blocks))
    graph = f"g (float[1,2,4,4] t0) => (float[1,2,4,4] t{len(blocks)}) <{SHAPES}> {{ {body} }}"
    assert_chain_keeps_values(with_weights(graph, WEIGHTS, opset=10), seed, 5)


@pytest.mark.integration
@pytest.mark.parametrize(
    "path", [pytest.param(path, id=path.stem, marks=[] if path.stem in QUICK else pytest.mark.slow) for path in LIGHT]
)
def test_on_the_light_models_that_onnx_ships(path):
    """All their weights are one number, so every class scores the same. Inner tensors show more."""
    model = ol.load(path)
    inner = [node.outputs[0] for node in model.select(op=["MaxPool", "AveragePool", "Gemm"])]
    assert assert_chain_keeps_values(model.expose(inner[:4]), LIGHT.index(path), 4) >= 2
