"""Write the float32 nodes that stand for one 16-bit kernel, at any opset."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.graph.names import Namer
from onnxlab.graph.walk import name_of

Operand = ir.Value | float | list[int] | np.ndarray[Any, Any]
"""A number is a float32 constant, and a list an int64 one."""

_FLOAT = ir.DataType.FLOAT


class Writer:
    """Collects `nodes`, which are named after the node that they stand for."""

    def __init__(self, node: ir.Node, dtype: ir.DataType, opset: int, fresh: Namer) -> None:
        self._node, self.dtype, self.opset, self._fresh = node, dtype, opset, fresh
        self.nodes: list[ir.Node] = []

    def __call__(self, op: str, *inputs: Operand, **attributes: Any) -> ir.Value:
        return self._add(op, inputs, attributes, 1)[0]

    def _add(self, op: str, inputs: Sequence[Operand], attributes: dict[str, Any], count: int) -> list[ir.Value]:
        values = [each if isinstance(each, ir.Value) else self._constant(each) for each in inputs]
        outputs = [self._value(op) for _ in range(count)]
        self.nodes.append(ir.node(op, values, attributes, outputs=outputs, name=outputs[0].name))
        return outputs

    def _value(self, label: str) -> ir.Value:
        # With the number, the search for a free name stays short.
        return ir.Value(name=self._fresh(f"{name_of(self._node)}/{label}{len(self.nodes)}"))

    def _constant(self, values: Any) -> ir.Value:
        return self(
            "Constant", value=ir.Tensor(np.asarray(values, np.int64 if isinstance(values, list) else np.float32))
        )

    def cast(self, value: ir.Value, dtype: ir.DataType = _FLOAT) -> ir.Value:
        return self("Cast", value, to=int(dtype))

    def stored(self, value: ir.Value) -> ir.Value:
        """Rounded to the kernel's type."""
        return self.cast(self.cast(value, self.dtype))

    def reduce(self, op: str, value: ir.Value, axes: ir.Value | list[int] | None = None, **attributes: int) -> ir.Value:
        if axes is None:
            return self(op, value, **attributes)
        if self.opset >= (13 if op == "ReduceSum" else 18):
            return self(op, value, axes, **attributes)
        return self(op, value, axes=axes, **attributes)

    def shape(self, *sizes: ir.Value | list[int]) -> ir.Value:
        """From sizes that are floats."""
        parts = (self("Reshape", self.cast(s, ir.DataType.INT64), [1]) if isinstance(s, ir.Value) else s for s in sizes)
        return self("Concat", *parts, axis=0)

    def either(self, condition: ir.Value, write: Callable[["Writer"], ir.Value], otherwise: ir.Value) -> ir.Value:
        """The nodes of `write` run only if `condition` holds."""
        then, other = self._inner(), self._inner()
        branches = then._graph([], [write(then)]), other._graph([], [other("Identity", otherwise)])
        return self("If", condition, then_branch=branches[0], else_branch=branches[1])

    def running_sum(self, rows: ir.Value, *, exclusive: bool = False, reverse: bool = False) -> list[ir.Value]:
        """The total and all sums on the way, along the first axis of a matrix, with a rounding after each addition."""
        body, before, row = self._inner(), self._value("before"), self._value("row")
        after = body.stored(body("Add", before, row))
        graph = body._graph([before, row], [after, body("Identity", before if exclusive else after)])
        for value in (*graph.inputs, *graph.outputs):
            value.shape = ir.Shape([None])
        zeros, way = self("ConstantOfShape", self("Gather", self("Shape", rows), [1])), [int(reverse)]
        settings = {"body": graph, "num_scan_inputs": 1, "scan_input_directions": way, "scan_output_directions": way}
        return self._add("Scan", [zeros, rows], settings, 2)

    def _inner(self) -> "Writer":
        return Writer(self._node, self.dtype, self.opset, self._fresh)

    def _graph(self, inputs: list[ir.Value], outputs: list[ir.Value]) -> ir.Graph:
        for value in (*inputs, *outputs):
            value.type = ir.TensorType(_FLOAT)
        return ir.Graph(inputs, outputs, nodes=self.nodes, name=self._fresh(f"{name_of(self._node)}/body"))
