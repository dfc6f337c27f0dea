"""Make the CPU round as a GPU does.

ONNX Runtime's CPU provider runs most float16 nodes in float32 and drops the casts between them, which hides
overflow. Here every 16-bit tensor is carried in float32, and each result goes through a pair of explicit Casts,
which the optimizer leaves alone. That is how a GPU computes when it accumulates in float32. `half_kernels` has the
CUDA kernels that do not.
"""

import numpy as np
import onnx_ir as ir

from onnxlab.formats import HALF_TYPES
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import insert_after_source, swap_names
from onnxlab.graph.walk import bodies, is_op, name_of, nested_graphs
from onnxlab.infer.dtypes import ValueTypes
from onnxlab.infer.output_type import choose_output_type, chosen_variable
from onnxlab.infer.schemas import Signature, node_signature, opset_of, parameter_at
from onnxlab.infer.type_text import element, is_tensor, to_ir, with_element
from onnxlab.runtime.half_kernels import spell_out
from onnxlab.runtime.signatures import signature as find_signature

_FLOAT = ir.DataType.FLOAT
# These only move values that are rounded already. One that is missing here costs time, and changes no result.
_MOVES = (
    *("Constant", "ConstantOfShape", "Identity", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten"),
    *("Concat", "Split", "Slice", "Gather", "Expand", "Tile", "Where", "Relu", "If", "Loop", "Scan"),
)


def emulate(model: ir.Model, types: ValueTypes) -> None:
    """Rewrite `model`, whose functions are inlined, in place. Node outputs keep their names, and hold float32."""
    emulator = _Emulator(model, types)
    for graph, nodes in [(graph, list(graph)) for graph in nested_graphs(model.graph)]:
        emulator.widen_sources(graph)
        for node in nodes:
            emulator.rewrite(node)


class _Emulator:
    def __init__(self, model: ir.Model, types: ValueTypes) -> None:
        self._main, self._opsets, self._fresh = model.graph, model.opset_imports, Namer.of(model)
        self._low = {value: type_ for value, type_ in types.items() if element(type_) in HALF_TYPES}

    def widen_sources(self, graph: ir.Graph) -> None:
        for value in graph.inputs:
            if value in self._low and not value.is_initializer():
                value.type = to_ir(with_element(self._low[value], _FLOAT))
        for weight in graph.initializers.values():
            if weight in self._low:
                self._follow(weight, _FLOAT)

    def rewrite(self, node: ir.Node) -> None:
        inputs = [(i, value) for i, value in enumerate(node.inputs) if value is not None and value in self._low]
        outputs = [(i, value) for i, value in enumerate(node.outputs) if value in self._low]
        if not inputs and not outputs:
            return
        for _, value in outputs:
            # The runtime shares buffers between inner tensors whose declared sizes have the same names, true or not.
            # A subgraph's outputs keep theirs for a Loop without a turn, and float32 tensors for their fusions.
            if node.graph is self._main or not value.is_graph_output():
                value.shape = None
        signature = node_signature(node, self._opsets, find_signature)
        if signature is None or not self._takes_float32(node, signature, inputs, outputs):
            for i, value in inputs:
                narrow = self._cast(value, self._dtype(value))
                node.prepend(narrow)
                node.replace_input_with(i, narrow.outputs[0])
            for _, value in outputs:
                swap_names(value, self._follow(value, _FLOAT))
            return
        if outputs and outputs[0][0] == 0 and chosen_variable(node, signature):
            choose_output_type(node, signature, _FLOAT, lambda tensor: ir.Tensor(tensor.numpy().astype(np.float32)))
        for _, value in outputs:
            value.type = to_ir(with_element(self._low[value], _FLOAT))
            if is_tensor(self._low[value]) and not is_op(node, *_MOVES):
                spell_out(node, self._dtype(value), opset_of(self._opsets), self._fresh)
                swap_names(value, self._follow(value, self._dtype(value), _FLOAT))

    def _takes_float32(
        self,
        node: ir.Node,
        signature: Signature,
        inputs: list[tuple[int, ir.Value]],
        outputs: list[tuple[int, ir.Value]],
    ) -> bool:
        slots = [(parameter_at(signature.inputs, i), value) for i, value in inputs]
        slots += [(parameter_at(signature.outputs, i), value) for i, value in outputs]
        allowed = all(with_element(self._low[value], _FLOAT) in signature.allowed(p.variable) for p, value in slots)
        return any(bodies(node)) or (allowed and not is_op(node, "BitCast"))

    def _dtype(self, value: ir.Value) -> ir.DataType:
        return element(self._low[value]) or _FLOAT

    def _cast(self, value: ir.Value, dtype: ir.DataType) -> ir.Node:
        name = self._fresh(f"{name_of(value)}/{dtype.name.lower()}")
        result = ir.Value(name=name, type=ir.TensorType(dtype), shape=value.shape)
        return ir.node("Cast", [value], {"to": int(dtype)}, outputs=[result], name=name)

    def _follow(self, value: ir.Value, *dtypes: ir.DataType) -> ir.Value:
        """Pass `value` through Casts, and have its readers read the result."""
        uses, result = value.uses(), value
        for dtype in dtypes:
            cast = self._cast(result, dtype)
            insert_after_source(result, cast)
            result = cast.outputs[0]
        for reader, index in uses:
            reader.replace_input_with(index, result)
        assert value.graph is not None
        if value.is_graph_output():
            value.graph.outputs[:] = [result if output is value else output for output in value.graph.outputs]
        self._low[result] = self._low[value]
        return result
