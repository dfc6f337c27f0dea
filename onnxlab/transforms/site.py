"""A node that a transform works on, with what is known of its tensors."""

from collections.abc import Mapping
from typing import Any, NoReturn

import onnx_ir as ir

from onnxlab.errors import TransformError
from onnxlab.formats.arrays import Array
from onnxlab.graph.elements import Shape
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder, remove_unread, replace_output
from onnxlab.graph.walk import constant_of, name_of
from onnxlab.infer import facts
from onnxlab.infer.facts import Fact
from onnxlab.infer.folding import fold

Known = Mapping[str, Fact]
"""By the tensors' names, which a working copy shares with the model that was analysed."""


class Site:
    def __init__(self, node: ir.Node, opset: int, known: Known, fresh: Namer, remedy: str = "") -> None:
        self.node, self.opset, self.fresh, self.build = node, opset, fresh, Builder(node, fresh)
        self._known, self._remedy = known, remedy

    def refuse(self, cause: str) -> NoReturn:
        raise TransformError(
            f"{self.node.op_type} {self.node.name!r} {cause} {self._remedy}".rstrip(), name_of(self.node)
        )

    def fact(self, value: ir.Value | None) -> Fact:
        if value is not None and (tensor := constant_of(value)) is not None:
            return facts.of_constant(value.name, tensor)
        return Fact() if value is None else self._known.get(name_of(value), Fact())

    def shape(self, value: ir.Value | None) -> Shape | None:
        return facts.shape_of(self.fact(value))

    def rank(self) -> int:
        """Of the first input."""
        if (shape := self.shape(self.input(0))) is None:
            self.refuse("can only be converted if the rank of its input is known.")
        return len(shape)

    def dtype(self, value: ir.Value | None) -> ir.DataType:
        if (dtype := facts.dtype_of(self.fact(value))) is None:
            self.refuse("can only be converted if the types of its inputs are known.")
        return dtype

    def contents(self, value: ir.Value) -> Array | None:
        """If they are the same in every run."""
        tensor = self.fact(value).const_value
        return fold(value, self.opset) if tensor is None else tensor.numpy()

    def input(self, index: int) -> ir.Value | None:
        return self.node.inputs[index] if index < len(self.node.inputs) else None

    def set_input(self, index: int, value: ir.Value | None) -> None:
        """What computed the old input goes, as far as nothing else reads it."""
        node, old = self.node, self.input(index)
        node.resize_inputs(max(index + 1, len(node.inputs)))
        node.replace_input_with(index, value)
        node.resize_inputs(max((i + 1 for i, given in enumerate(node.inputs) if given is not None), default=0))
        remove_unread([old])

    def get(self, name: str, default: Any = None) -> Any:
        attribute = self.node.attributes.get(name)
        if attribute is not None and attribute.is_ref():
            self.refuse(f"takes {name} from its function's call, so no change suits every call.")
        return default if attribute is None else attribute.value

    def pop(self, name: str, default: Any = None) -> Any:
        value = self.get(name, default)
        self.node.attributes.pop(name, None)
        return value

    def set(self, **attributes: Any) -> None:
        self.node.attributes.update({a.name: a for a in ir.convenience.convert_attributes(attributes)})

    def follow(self, op: str, *inputs: ir.Value, **attributes: Any) -> None:
        """Pass the node's result through a new node, which takes over its name and its readers."""
        result = self.node.outputs[0]
        replace_output(result, self.build.after(op, result, *inputs, **attributes).outputs[0])
        result.type = result.shape = None
