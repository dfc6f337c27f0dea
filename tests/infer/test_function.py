import numpy as np
import onnx
import pytest

import onnxlab as ol


def function(signature, body):
    return f'<domain: "local", opset_import: ["" : 18]> f {signature} {{ {body} }}'


PRODUCT = function("(y, z) => (w)", "[add] x = Add (y, z) w = Mul (x, y)")
CAST = function("<dtype> (x) => (y)", "y = Cast <to: int = @dtype> (x)")
MAXIMUM = function("(x, axes) => (y)", "y = ReduceMax (x, axes)")
QUANTIZE = function("(x, scale, zero) => (y)", "y = QuantizeLinear (x, scale, zero)")
CLIP = function("(x, low, high) => (y)", "y = Clip (x, low, high)")


@pytest.mark.parametrize(
    ("source", "inputs", "attributes", "expected"),
    [
        (PRODUCT, ["float32[N,3]", "float32[3]"], None, "float32[N,3]"),
        (PRODUCT, ["int32", ol.TensorType(np.int32, None)], None, "int32"),
        (PRODUCT, ["float32[N]", "float32[M]"], None, "float32[?]"),
        (CAST, ["float32[2]"], {"dtype": 6}, "int32[2]"),
        (CAST, ["float32[2]"], {"dtype": 10}, "float16[2]"),
        (MAXIMUM, ["float32[N,3]"], None, "float32[1,1]"),
        (MAXIMUM, ["float32[N,3]", None], None, "float32[1,1]"),
        (QUANTIZE, ["float32[2]", "float32[]", "int8[]"], None, "int8[2]"),
        (QUANTIZE, ["float32[2]", "float32[]", "uint8[]"], None, "uint8[2]"),
        (QUANTIZE, ["float32[2]", "float32[]"], None, "uint8[2]"),
        (CLIP, ["float32[2]", None, "float32[]"], None, "float32[2]"),
    ],
)
def test_a_call_gives_its_types_from_text_or_a_proto(source, inputs, attributes, expected):
    for form in (source, onnx.parser.parse_function(source)):
        assert list(map(str, ol.infer_function(form, inputs, attributes))) == [expected]


@pytest.mark.parametrize(
    ("source", "inputs", "cause"),
    [
        (PRODUCT, ["float32", "int32"], "Add 'add': Its input 'z' is int32 and 'y' is float32"),
        (PRODUCT, ["float32[2]", "float32[3]"], "Add 'add'"),
        (PRODUCT, ["float32"], "Add 'add'"),
        (PRODUCT, ["float32"] * 3, "takes 2 inputs, and got 3"),
        (CLIP, ["float32", None, "int8"], "'high' is int8"),
        (CAST, ["float32"], "'to'"),
    ],
)
def test_a_call_that_cannot_be_is_an_error_at_its_node(source, inputs, cause):
    with pytest.raises(ol.InferenceError, match=cause):
        ol.infer_function(source, inputs)


def test_a_default_attribute_counts_and_a_misspelt_one_is_refused():
    source = function("<axis: int = 0> (x) => (y)", "y = ArgMax <axis: int = @axis, keepdims = 0> (x)")
    assert ol.infer_function(source, ["float[2,3]"]) == [ol.TensorType("int64", [3])]
    with pytest.raises(ol.InputError, match="Did you mean 'axis'"):
        ol.infer_function(source, ["float[2,3]"], {"axes": 1})


@pytest.mark.parametrize("text", ["float33[2]", "float32[2", "float32[2.5]", 3])
def test_what_is_no_type_is_refused(text):
    with pytest.raises(ol.InputError, match="is not a"):
        ol.infer_function(CAST, [text], {"dtype": 1})
