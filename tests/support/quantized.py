"""Small float models, and what ONNX Runtime's quantizer makes of them."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

import onnxlab as ol
from tests.support.models import text

NET = """net (float[2,3,8,8] x) => (float[2,5] y) <float zero = {0}, float six = {6}, int64[2] flat = {2, -1}> {
  [conv1] a = Conv <pads = [1, 1, 1, 1]> (x, w1, b1)
  [relu] b = Relu (a)
  [conv2] c = Conv <pads = [1, 1, 1, 1]> (b, w2, b2)
  [relu6] d = Clip (c, zero, six)
  [skip] e = Add (b, d)
  [pool] f = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (e)
  [gate] g = Sigmoid (f)
  [gated] h = Mul (f, g)
  [leak] i = LeakyRelu <alpha = 0.1> (h)
  [both] j = Concat <axis = 1> (i, f)
  [mean] k = GlobalAveragePool (j)
  [flatten] l = Reshape (k, flat)
  [hidden] m = MatMul (l, w3)
  [head] n = Gemm <transB = 1> (m, w4, b4)
  [softmax] y = Softmax <axis = 1> (n)
}"""
NET_WEIGHTS = {"w1": (4, 3, 3, 3), "b1": (4,), "w2": (4, 4, 3, 3), "b2": (4,), "w3": (8, 6), "w4": (5, 6), "b4": (5,)}


def with_weights(graph, shapes, scale=0.4, opset=18):
    proto, rng = onnx.parser.parse_model(text(graph, opset)), np.random.default_rng(0)
    del proto.opset_import[1:]
    for name, shape in shapes.items():
        values = shape if isinstance(shape, np.ndarray) else rng.normal(0, scale, shape)
        proto.graph.initializer.append(onnx.numpy_helper.from_array(values.astype(np.float32), name))
    return ol.load(proto)


def net():
    return with_weights(NET, NET_WEIGHTS), {"x": np.random.default_rng(1).normal(size=(2, 3, 8, 8)).astype(np.float32)}


class _Reader(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self._rest = iter([inputs])

    def get_next(self):
        return next(self._rest, None)


def quantize(model, inputs, form, **settings):
    """`form` is `QDQ`, `QOperator` or `dynamic`."""
    # With 8-bit weights, x86 CPUs without VNNI saturate their 16-bit sums, and results would depend on the machine.
    settings.setdefault("reduce_range", True)
    with tempfile.TemporaryDirectory() as folder:
        source, target = model.save(Path(folder) / "float.onnx"), Path(folder) / "int8.onnx"
        logging.disable()
        try:
            if form == "dynamic":
                quantization.quantize_dynamic(source, target, **settings)
            else:
                settings.setdefault("activation_type", quantization.QuantType.QUInt8)
                quantization.quantize_static(
                    source, target, _Reader(inputs), quantization.QuantFormat[form], **settings
                )
        finally:
            logging.disable(logging.NOTSET)
        return ol.load(target.read_bytes())
