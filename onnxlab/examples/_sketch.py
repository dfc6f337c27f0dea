"""Write a network with GraphSurgeon, under the names that PyTorch's exporter would give."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import onnx_graphsurgeon as gs

from onnxlab.formats.arrays import Array
from onnxlab.graph.names import Namer
from onnxlab.model import Model, load

Value = Any
"""A GraphSurgeon tensor."""


class Example(NamedTuple):
    model: Model
    inputs: dict[str, Array]


class Sketch:
    def __init__(self, name: str) -> None:
        self.rng = np.random.default_rng(0)
        self._graph = gs.Graph(name=name, opset=18, producer_name="onnxlab")
        self._scope: list[str] = []
        self._fresh = Namer(())

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        self._scope.append(name)
        yield
        self._scope.pop()

    def input(self, name: str, shape: list[int | str]) -> Value:
        self._graph.inputs.append(gs.Variable(name, np.float32, shape))
        return self._graph.inputs[-1]

    def weight(self, name: str, values: npt.ArrayLike, dtype: npt.DTypeLike = np.float32) -> Value:
        return gs.Constant(self._fresh(".".join([*self._scope, name])), np.asarray(values, dtype))

    def op(self, op: str, *inputs: Value, **attributes: Any) -> Value:
        name = self._fresh("/".join(["", *self._scope, op]))
        output = gs.Variable(f"{name}_output_0")
        operands = [gs.Variable.empty() if value is None else value for value in inputs]
        self._graph.nodes.append(gs.Node(op, name, attributes, operands, [output]))
        return output

    def finish(self, output: Value, name: str, shape: list[int | str]) -> Model:
        output.name, output.dtype, output.shape = name, np.float32, shape
        self._graph.outputs = [output]
        return load(self._graph)
