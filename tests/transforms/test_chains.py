"""What holds for every transform, and for any chain of them."""

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import onnxlab as ol
from tests.support.models import assert_valid, in_runtime, names, parse, sample
from tests.support.strategies import graphs, subsets


@settings(max_examples=120)
@given(graphs(), st.data())
def test_a_chain_of_transforms_is_valid_and_close(model, data):
    result = model
    for _ in range(data.draw(st.integers(1, 5))):
        step = data.draw(st.sampled_from(["cast", "cast", "to_opset", "simplify", "edit", "extract", "reload"]))
        if step == "cast":
            result = result.cast(data.draw(st.sampled_from(["float16", "float32"])), data.draw(subsets(result)))
        elif step == "to_opset":
            result = result.to_opset(data.draw(st.integers(9, 26)))
        elif step == "edit":
            result = result.edit(lambda graph: graph.toposort())
        elif step == "extract":
            result = result.extract(result.nodes)
        else:
            result = result.simplify() if step == "simplify" else ol.load(result.to_proto().SerializeToString())
        assert result.check() == []
    assert_valid(result)
    inputs = sample(model)
    found = in_runtime(result, {tensor.name: inputs[tensor.name] for tensor in result.inputs})
    assert names(result.outputs) == names(model.outputs)
    np.testing.assert_allclose(found, in_runtime(model, inputs), atol=1e-2)


def annotated():
    proto = parse("""g (float[1,1,4,4] x) => (float[1,1,8,8] y) <float[4] s = {1, 1, 2, 2}, float[1] w = {3}> {
        [scale] a = Mul (x, w) b = Identity (a) [up] y = Resize (b, , s) }""").to_proto()
    graph, proto.ir_version = proto.graph, 11
    graph.value_info.append(onnx.helper.make_tensor_value_info("a", onnx.TensorProto.FLOAT, [1, 1, 4, 4]))
    for label, part in parts(proto).items():
        part.doc_string = f"About the {label}"
        part.metadata_props.add(key="label", value=label)
    proto.producer_name, proto.domain, proto.model_version = "maker", "org.example", 7
    proto.configuration.add(name="pair", num_devices=2)
    graph.node[0].device_configurations.add(configuration_id="pair", pipeline_stage=1)
    return proto


def parts(proto):
    graph = proto.graph
    named = {
        part.name: part for part in (*graph.value_info, *graph.input, *graph.output, *graph.node, *graph.initializer)
    }
    return {"model": proto, "graph": graph} | {name: named[name] for name in ("x", "y", "a", "w", "scale", "up")}


@pytest.mark.parametrize(
    "transform",
    [
        "cast('float16')",
        "cast('float16').cast_resize_io()",
        "cast('float64', keep_io=False)",
        "convert_resize()",
        "set_resize_mode(mode='linear')",
        "to_opset(10)",
        "to_opset(21)",
        "set_input_shapes({'x': ['N', 1, 4, 4]})",
        "extract(model.nodes)",
        "simplify()",
        "edit(lambda graph: graph.cleanup())",
    ],
)
def test_metadata_doc_strings_and_device_annotations_survive(transform):
    before = annotated()
    after = eval(f"model.{transform}", {"model": ol.load(before)}).to_proto()
    onnx.checker.check_model(after, full_check=True)
    for label, part in parts(after).items():
        assert (part.doc_string, [entry.value for entry in part.metadata_props]) == (f"About the {label}", [label])
    assert (after.producer_name, after.domain, after.model_version) == ("maker", "org.example", 7)
    assert after.configuration == before.configuration
    assert parts(after)["scale"].device_configurations == parts(before)["scale"].device_configurations
