"""Names that a page, a plot or generated code could mistake for something else."""

import onnx

import onnxlab as ol
from tests.support.models import text

NAMES = ["<img src=x onerror=alert(1)>", "</script>", r"$\frac$", r"$\frac", '"""\'\\']


def named(name):
    """A model that overflows in float16, whose graph, culprit and output have this name."""
    proto = onnx.parser.parse_model(text("g (float[2] x) => (float[2] y) { s = Mul (x, x) y = Sqrt (s) }"))
    graph = proto.graph
    graph.name = graph.node[0].name = graph.node[1].output[0] = graph.output[0].name = name
    return ol.load(proto)
