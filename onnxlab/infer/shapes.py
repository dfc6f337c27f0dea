"""The shape of every value, as far as it can be known without running the model."""

import contextlib
import re

import onnx
import onnx_ir as ir

from onnxlab.graph.elements import Shape, plain_shape
from onnxlab.graph.proto import to_proto
from onnxlab.graph.walk import all_graphs, defined_values, name_of

_INVENTED = re.compile(r"\bunk__\d+|\b_d\d+")


def infer_shapes(model: ir.Model) -> dict[str, Shape]:
    """Shapes by tensor name, from two engines: ONNX's knows more operators, and the other follows symbols further."""
    from onnx_shape_inference import infer_symbolic_shapes

    # Each engine works on a copy without the large weights, and what it found before an invalid node still counts.
    proto = to_proto(model, lambda _: ("weights", 0))
    found = [_shapes(model)]
    with contextlib.suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError):
        found.append(_shapes(ir.serde.deserialize_model(onnx.shape_inference.infer_shapes(proto, data_prop=True))))
    with contextlib.suppress(ir.serde.SerdeError):
        symbolic = ir.serde.deserialize_model(proto)
        with contextlib.suppress(Exception):  # It passes on whatever its rule for an operator raises.
            infer_symbolic_shapes(symbolic, warn_on_missing=False)
        found.append(_shapes(symbolic))
    shapes: dict[str, Shape] = {}
    for result in found:
        for name, shape in result.items():
            shapes[name] = _merge(shapes.get(name, shape), shape)
    return shapes


def _shapes(model: ir.Model) -> dict[str, Shape]:
    shapes = {name_of(v): plain_shape(v.shape) for graph in all_graphs(model) for v in defined_values(graph)}
    return {
        name: tuple(None if isinstance(dim, str) and _INVENTED.search(dim) else dim for dim in shape)
        for name, shape in shapes.items()
        if shape is not None
    }


def _merge(first: Shape, second: Shape) -> Shape:
    if len(first) != len(second):
        return first
    return tuple(
        b if a is None or (isinstance(a, str) and isinstance(b, int)) else a for a, b in zip(first, second, strict=True)
    )
