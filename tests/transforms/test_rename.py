import numpy as np
import onnx
import pytest

import onnxlab as ol
from tests.support import hostile
from tests.support.models import assert_valid, in_runtime, names, parse, sample

MODEL = parse("""g (float[2] x, bool c) => (float[2] y) <float[2] w = {2, 3}> {
    [a] a = Mul (x, w)
    [choose] b = If (c) <then_branch = t () => (float[2] p) { [inner] p = Add (a, w) },
                         else_branch = e () => (float[2] q) { q = Neg (x) }>
    [call] y = local.Twice (b) }
    <domain: "local", opset_import: ["" : 18]> Twice (u) => (v) { [double] v = Add (u, u) }""")


@pytest.mark.parametrize("old", ["x", "y", "w", "a", "p", "u", "v", "inner", "double", "choose"])
def test_anything_can_be_renamed_and_the_values_stay(old):
    before, renamed = MODEL.to_proto(), MODEL.rename(old, "fresh")
    assert_valid(renamed)
    assert f'"{old}"' not in str(renamed.to_proto())
    np.testing.assert_array_equal(in_runtime(renamed, sample(renamed)), in_runtime(MODEL, sample(MODEL)))
    assert MODEL.to_proto() == before


def test_a_text_renames_both_and_an_object_only_itself():
    def first(model):
        return model.nodes[0].name, model.nodes[0].outputs[0].name

    olds = "a", MODEL.nodes[0], MODEL.tensor("a")
    assert [first(MODEL.rename(old, "z")) for old in olds] == [("z", "z"), ("z", "a"), ("a", "z")]


def test_a_renamed_weight_shares_its_values_and_not_its_name():
    renamed = MODEL.rename("w", "gain")
    assert names(renamed.to_proto().graph.initializer) == ["gain"]
    assert MODEL._ir.graph.initializers["w"].const_value.name == "w"
    assert np.shares_memory(renamed.tensor("gain").value, MODEL.tensor("w").value)


def test_annotations_and_sharding_specs_follow():
    proto = MODEL.to_proto()
    proto.ir_version = 11
    proto.configuration.add(name="pair", num_devices=2)
    proto.graph.node[0].device_configurations.add(configuration_id="pair").sharding_spec.add(tensor_name="w")
    proto.graph.quantization_annotation.add(tensor_name="a").quant_parameter_tensor_names.add(key="SCALE", value="w")
    model = ol.load(proto)
    graph = model.rename("w", "gain").rename("a", "scaled").to_proto().graph
    (note,) = graph.quantization_annotation
    assert (note.tensor_name, note.quant_parameter_tensor_names[0].value) == ("scaled", "gain")
    assert graph.node[0].device_configurations[0].sharding_spec[0].tensor_name == "gain"
    assert model.to_proto().graph.quantization_annotation == proto.graph.quantization_annotation


def test_a_weight_that_training_updates_keeps_its_name():
    proto = MODEL.to_proto()
    proto.training_info.append(onnx.TrainingInfoProto(update_binding=[{"key": "w", "value": "next"}]))
    with pytest.raises(ol.TransformError, match="training_info"):
        ol.load(proto).rename("w", "gain")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("a", "", "empty"), ("a", "p", "another tensor"), ("a", "double", "another node"), ("chose", "z", "'choose'")],
)
def test_a_wrong_name_is_refused(old, new, cause):
    with pytest.raises(ol.InputError, match=cause):
        MODEL.rename(old, new)


@pytest.mark.parametrize("name", hostile.NAMES)
def test_any_text_is_a_name(name):
    assert names(ol.load(MODEL.rename("y", name).to_proto()).outputs) == [name]


def test_a_broken_model_keeps_its_problem_under_the_new_name():
    broken = parse("g (float[2] x) => (float[2] y) { [sum] y = Add (x, ghost) }")
    assert [problem.node for problem in broken.rename("sum", "total").check()] == ["total"]
