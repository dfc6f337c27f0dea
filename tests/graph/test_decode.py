import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onnxlab as ol
from onnxlab.graph.decode import decode

VALUES = np.arange(10_000, dtype=np.float32)


def model_with(**fields):
    weight = numpy_helper.from_array(VALUES, "w")
    for name, value in fields.items():
        setattr(weight, name, value)
    weight.metadata_props.add(key="a", value="b")
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, VALUES.shape)
    graph = helper.make_graph([helper.make_node("Neg", ["w"], ["y"], "n")], "g", [], [result], [weight])
    return helper.make_model(graph, model_version=-1, opset_imports=[helper.make_opsetid("", 18)])


def outcome(source):
    try:
        return ol.load(source).to_proto()
    except ol.LoadError:
        return "refused"


@pytest.mark.parametrize("fields", [{}, {"doc_string": "é" * 20_000}, {"data_location": TensorProto.DEFAULT}])
def test_a_large_initializer_bypasses_protobuf_and_loses_nothing(fields, tmp_path):
    (path := tmp_path / "m.onnx").write_bytes((proto := model_with(**fields)).SerializeToString())
    assert decode(path, weights := {}).graph.initializer[0].raw_data == b""
    assert [data.tobytes() for data in weights.values()] == [VALUES.tobytes()]
    assert outcome(path) == ol.load(proto).to_proto()
    assert not ol.load(path).tensor("w").value.flags.writeable


@pytest.mark.parametrize(
    "fields", [{"raw_data": bytes(39_996)}, {"data_type": 0}, {"data_type": 99}, {"data_location": 1}]
)
def test_a_malformed_initializer_is_refused(fields, tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(model_with(**fields).SerializeToString())
    assert outcome(path) == "refused"


def test_a_cut_or_merged_file_reads_as_protobuf_reads_it(tmp_path):
    whole, path = model_with().SerializeToString(), tmp_path / "m.onnx"
    second = onnx.ModelProto(graph=model_with(name="v").graph).SerializeToString()
    cuts = [whole[:end] for end in (*range(60), 20_000, *range(len(whole) - 60, len(whole)))]
    for data in (*cuts, whole + second, whole + b"\x0b\x0c", whole + b"\xfd\x01abcd", whole + b"\xff" * 12):
        path.write_bytes(data)
        assert outcome(path) == outcome(data)
