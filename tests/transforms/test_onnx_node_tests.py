"""The models that ONNX tests its operators with. ONNXLAB_THOROUGH=1 takes every one to eleven opsets."""

import os
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import onnxlab as ol
from tests.support.models import assert_valid, in_reference, in_runtime, loads

THOROUGH = os.environ.get("ONNXLAB_THOROUGH") == "1"
OPSETS = (7, 9, 10, 11, 12, 13, 17, 18, 21, 26, 29)

# Where a judge misses ONNX's expected values on the unconverted model too. Any other mismatch is ours.
JUDGES_FAULTS = {
    "averagepool_1d_dilations_same": "ONNX Runtime pads for the undilated kernel, and gives 2 values for 3.",
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "It differs in each last window.",
    "test_attention_.*qk_matmul_bias_.*causal": "It masks with the lowest float, and not with -inf.",
    "test_dft": "Its float32 sums reach 540, and miss a 0 by 3e-4.",
    "test_if_opt": "ONNX's evaluator wraps an optional in one more list.",
    "test_range_.*_expanded": "It stacks a Loop's scalars to [n, 1].",
}

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def attempt(action, *arguments):
    try:
        return action(*arguments) or True
    except Exception:  # The checker's, the evaluator's and ONNX Runtime's errors have no common base.
        return None


@pytest.fixture(scope="module")
def tests():
    """By name: the model, its inputs and its expected outputs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        found = [case for case in collect_testcases(None) if attempt(onnx.checker.check_model, case.model, True)]

    def arrays(values):
        return [onnx.numpy_helper.to_array(v) if isinstance(v, onnx.TensorProto) else v for v in values]

    assert len(found) > 1500
    return {case.name: (case.model, *map(arrays, case.data_sets[0])) for case in found}


def with_weights(proto, inputs, fed):
    """The model with all but its first `fed` inputs as weights, as real models have them, and those inputs."""
    copy, feeds = onnx.ModelProto(), {}
    copy.CopyFrom(proto)
    del copy.graph.input[:]
    copy.ir_version = max(copy.ir_version, 4)
    for index, (info, value) in enumerate(zip(proto.graph.input, inputs, strict=True)):
        is_tensor = info.type.HasField("tensor_type")
        if index >= fed and is_tensor:
            copy.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), info.name))
        else:
            copy.graph.input.append(info)
            feeds[info.name] = np.array(value) if is_tensor else value  # A copy, since the tests share them.
    return ol.load(copy), feeds


def same(expected, found):
    if isinstance(expected, list):
        return len(expected) == len(found) and all(map(same, expected, found))
    a, b = np.asarray(expected), np.asarray(found)
    if a.shape != b.shape or a.dtype.kind in "OUS":
        return np.array_equal(a, b)
    tolerance = 2e-2 if a.itemsize < 4 else 1e-3
    return np.allclose(a.astype(float), b.astype(float), rtol=tolerance, atol=tolerance / 10, equal_nan=True)


def is_wrong(name, model, result, feeds, expected):
    """Invalid, or with other values than ONNX expects. A judge with a known fault must give what it gave before."""
    if not attempt(assert_valid, result):
        return bool(attempt(assert_valid, model))
    if re.search("random|bernoulli|training_dropout", name):
        return False
    gives_bits = any("float8" in str(tensor.dtype) for tensor in model.outputs)  # As ONNX Runtime returns float8.
    for run in (in_reference,) if gives_bits else (in_runtime, in_reference):
        if (found := attempt(run, result, feeds)) is not None:
            is_known = re.search("|".join(JUDGES_FAULTS), name)
            return not same(expected, found) and not (is_known and same(attempt(run, model, feeds) or [], found))
    return False


def test_load_and_save_keep_every_one(tests, tmp_path):
    def gist(proto):
        """Without the names that loading makes up, and with default values spelled alike."""
        graph = proto.graph
        nodes = [
            (n.op_type, n.domain, list(n.input), list(n.output), sorted(a.name for a in n.attribute))
            for n in graph.node
        ]
        for _, _, *ends, _ in nodes:
            for names in ends:
                while names and not names[-1]:
                    names.pop()
        opsets = [(entry.domain, entry.version) for entry in proto.opset_import]
        return proto.ir_version, opsets, list(graph.input), list(graph.output), nodes

    changed = []
    for name, (proto, _, _) in tests.items():
        saved = onnx.load(ol.load(proto).save(tmp_path / "model.onnx"))
        changed += [name] * (gist(saved) != gist(proto) or not attempt(onnx.checker.check_model, saved, True))
    assert changed == []


def test_none_has_a_problem_and_every_inferred_shape_is_the_true_one(tests):
    wrong = []
    for name, (proto, inputs, outputs) in tests.items():
        wrong += [name] * bool(ol.load(proto).check())
        bare = onnx.ModelProto.FromString(proto.SerializeToString())
        for info in bare.graph.output:
            info.ClearField("type")
        for tensor, value in zip(with_weights(bare, inputs, 1)[0].outputs, outputs, strict=True):
            if isinstance(value, np.ndarray) and tensor.shape is not None:
                true = [
                    size if isinstance(dim, int) else dim for dim, size in zip(tensor.shape, value.shape, strict=True)
                ]
                wrong += [name] * (list(tensor.shape) != true)
    assert wrong == []


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_every_one_stays_valid_in_another_type_and_runs_if_it_loads(dtype, tests):
    broken = []
    for name, (proto, inputs, _) in tests.items():
        if dtype != "float16" and len(proto.graph.node) > 8:
            continue
        model, feeds = with_weights(proto, inputs, len(inputs))
        if (cast := attempt(model.cast, dtype)) is None:
            broken += [name] * (dtype != "bfloat16")  # Which needs opset 13.
        elif not attempt(assert_valid, cast):
            broken.append(name)
        elif attempt(in_runtime, model, feeds) and not attempt(in_runtime, cast, feeds):
            broken += [name] * (loads(cast) or not any(change.kind == "no_cpu_kernel" for change in cast.changes))
    assert broken == []


def test_to_opset_is_never_silently_wrong(tests):
    wrong, converted = [], 0
    for index, (name, (proto, inputs, outputs)) in enumerate(tests.items()):
        if not THOROUGH and len(proto.graph.node) > 8:
            continue
        model, feeds = with_weights(proto, inputs, 1)
        for opset in OPSETS if THOROUGH else OPSETS[index % 6 :: 6]:
            try:
                result = model.to_opset(opset)
            except ol.TransformError:
                continue
            converted += 1
            wrong += [(name, opset)] * is_wrong(name, model, result, feeds, outputs)
    print(f"{converted} conversions")
    assert converted > 1500
    assert wrong == []


def test_simplify_and_an_idle_edit_keep_the_values(tests):
    wrong = []
    for index, (name, (proto, inputs, outputs)) in enumerate(tests.items()):
        if THOROUGH or index % (23 if len(proto.graph.node) > 8 else 3) == 0:
            model, feeds = with_weights(proto, inputs, index % 2)
            wrong += [name] * is_wrong(name, model, model.simplify().edit(lambda graph: None), feeds, outputs)
    assert wrong == []
