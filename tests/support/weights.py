"""Small models whose weights are large enough to be stored externally."""

import numpy as np
import onnx
from onnx.numpy_helper import from_array

import onnxlab as ol
from tests.support.models import in_runtime, text

ONES = {"x": np.ones(2048, np.float32)}
NESTED_INPUTS = {**ONES, "c": np.array(True)}


def scaling(value):
    proto = onnx.parser.parse_model(text("g (float[2048] x) => (float[2048] y) { y = Mul (x, w) }"))
    proto.graph.initializer.append(from_array(np.full(2048, value, np.float32), "w"))
    return ol.load(proto)


def factor(source):
    return ol.load(source).run(ONES)["y"][-1]


def factor_in_runtime(path):
    return in_runtime(path, ONES)[0][-1]


def nested():
    """A weight in each place that can hold one: two Constants, a subgraph's initializer, and a function."""
    proto = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["": 18, "local": 1]>
        g (float[2048] x, bool c) => (float[2048] y) {
            outer = Constant <value = float {0}> ()
            a = Add (x, outer)
            b = If (c) <then_branch = yes () => (float[2048] p) {
                            inner = Constant <value = float {0}> ()  q = Mul (a, w)  p = Sub (q, inner) },
                        else_branch = no () => (float[2048] n) { n = Neg (a) }>
            y = local.shift (b) }
        <domain: "local", opset_import: ["": 18]>
        shift (v) => (u) { own = Constant <value = float {0}> ()  u = Add (v, own) }""")
    rng, branch = np.random.default_rng(0), proto.graph.node[2].attribute[0].g
    for body in (proto.graph, branch, proto.functions[0]):
        body.node[0].attribute[0].t.CopyFrom(from_array(rng.normal(size=2048).astype("f")))
    branch.initializer.append(from_array(rng.normal(size=2048).astype("f"), "w"))
    return proto
