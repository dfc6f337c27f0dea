"""A model's types and shapes, each inferred on first use."""

from functools import cached_property
from typing import TYPE_CHECKING

import onnx_ir as ir

from onnxlab.graph.elements import Shape, plain_shape
from onnxlab.graph.walk import constant_of
from onnxlab.infer import facts
from onnxlab.infer.dtypes import ValueTypes, infer_types
from onnxlab.infer.schemas import Signatures
from onnxlab.infer.type_text import containers, element

if TYPE_CHECKING:
    from onnxlab.infer.analysis import Analysis


class LazyTypes:
    """Dtypes come from a quick pass of their own, since the first picture and every cast wait for them."""

    def __init__(self, model: ir.Model, signatures: Signatures) -> None:
        self._model, self._signatures = model, signatures

    @cached_property
    def _types(self) -> ValueTypes:
        return infer_types(self._model, self._signatures)

    @cached_property
    def analysis(self) -> "Analysis":
        from onnxlab.infer.analysis import Analysis

        return Analysis.of(self._model, self._signatures)

    @property
    def has_shapes(self) -> bool:
        return "analysis" in vars(self)

    def dtype(self, value: ir.Value) -> ir.DataType | None:
        return element(self._types.get(value))

    def containers(self, value: ir.Value) -> list[str]:
        return containers(self._types.get(value))

    def shape(self, value: ir.Value) -> Shape | None:
        if (tensor := constant_of(value)) is not None:
            return tuple(tensor.shape.numpy())
        declared = plain_shape(value.shape) if value.graph is self._model.graph else None
        if value.is_graph_input() and value.graph is self._model.graph:
            return declared
        fact = self.analysis.facts.get(value)
        found = plain_shape(value.shape) if fact is None else facts.shape_of(fact)
        if not value.is_graph_output() or declared is None or found is None or len(found) != len(declared):
            return found
        # Callers know an output's dimensions by the names that the model gives them.
        return tuple(
            a if isinstance(a, str) and not isinstance(b, int) else b for a, b in zip(declared, found, strict=True)
        )
