"""A model's types and shapes, each inferred on first use."""

from functools import cached_property

import onnx_ir as ir

from onnxlab.graph.elements import Shape, plain_shape
from onnxlab.graph.walk import constant_of, name_of
from onnxlab.infer.dtypes import ValueTypes, infer_types
from onnxlab.infer.schemas import Signatures
from onnxlab.infer.shapes import infer_shapes
from onnxlab.infer.type_text import element


class LazyTypes:
    def __init__(self, model: ir.Model, signatures: Signatures) -> None:
        self._model, self._signatures = model, signatures

    @cached_property
    def _types(self) -> ValueTypes:
        return infer_types(self._model, self._signatures)

    @cached_property
    def _shapes(self) -> dict[str, Shape]:
        return infer_shapes(self._model)

    def dtype(self, value: ir.Value) -> ir.DataType | None:
        return element(self._types.get(value))

    def shape(self, value: ir.Value) -> Shape | None:
        if value.is_graph_input() and value.graph is self._model.graph:
            return plain_shape(value.shape)
        if (tensor := constant_of(value)) is not None:
            return tuple(tensor.shape.numpy())
        return self._shapes.get(name_of(value))
