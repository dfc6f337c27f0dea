"""Read-only views of a model's nodes and tensors."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError, suggestion
from onnxlab.formats.arrays import Array
from onnxlab.graph.scopes import Scope, node_scopes
from onnxlab.graph.walk import all_graphs, all_nodes, constant_of, defined_values, name_of
from onnxlab.graph.weights import read_only

Shape = tuple[int | str | None, ...]


class Types(Protocol):
    """What a layer above has inferred."""

    @property
    def has_shapes(self) -> bool: ...
    def dtype(self, value: ir.Value) -> ir.DataType | None: ...
    def shape(self, value: ir.Value) -> Shape | None: ...
    def containers(self, value: ir.Value) -> list[str]: ...


def plain_shape(shape: ir.Shape | None) -> Shape | None:
    return None if shape is None else tuple(dim if isinstance(dim, int) else dim.value for dim in shape)


@cache
def dtype_name(dtype: ir.DataType | None) -> str:
    if dtype is None or dtype is ir.DataType.UNDEFINED:
        return "?"
    return "string" if dtype is ir.DataType.STRING else dtype.numpy().name


def type_name(dtype: str, containers: Sequence[str]) -> str:
    """`float32` for a tensor, and `seq(float32)` for a sequence of them."""
    return "(".join([*containers, dtype]) + ")" * len(containers)


def shape_text(shape: Shape | None) -> str:
    return "" if shape is None else f"[{','.join('?' if dim is None else str(dim) for dim in shape)}]"


def attribute_value(attribute: ir.Attr, of_graph: Callable[[ir.Graph], Any] = lambda _: None) -> Any:
    def plain(item: Any) -> Any:
        if isinstance(item, ir.Graph):
            return of_graph(item)
        if isinstance(item, ir.TypeAndShape):
            return f"{item.type}{shape_text(plain_shape(item.shape))}"
        return read_only(item.numpy().view()) if hasattr(item, "numpy") else item

    if attribute.is_ref():
        return f"@{attribute.ref_attr_name}"
    value = attribute.value
    return [plain(item) for item in value] if isinstance(value, tuple | list) else plain(value)


def attribute_text(attribute: ir.Attr | None) -> str:
    """A few words, such as `[1, 2]`, `'linear'` or `float16`."""
    if attribute is None:
        return "unset"
    if attribute.is_ref():
        return f"@{attribute.ref_attr_name}"
    if attribute.name in ("to", "dtype") and attribute.type is ir.AttributeType.INT:
        return next((dtype_name(dtype) for dtype in ir.DataType if dtype == attribute.value), str(attribute.value))

    def text(item: Any) -> str:
        if isinstance(item, list):
            return f"[{', '.join(map(text, item[:8]))}{', …' if len(item) > 8 else ''}]"
        if isinstance(item, np.ndarray):
            return f"{item.dtype}{shape_text(item.shape)}" + (f" {item.ravel()[:4]}" if item.size <= 4 else "")
        return str(np.float32(item)) if isinstance(item, float) else "a subgraph" if item is None else repr(item)[:60]

    return text(attribute_value(attribute))


class Tensor:
    """A tensor of a model: an input, a weight, or the output of a node."""

    def __init__(self, value: ir.Value, types: Types) -> None:
        self._value, self._types = value, types

    @property
    def name(self) -> str:
        return name_of(self._value)

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """The type of the elements, or `None` if it cannot be known."""
        dtype = self._types.dtype(self._value)
        return None if dtype is None else dtype.numpy()

    @property
    def shape(self) -> Shape | None:
        """Sizes, names of symbolic sizes, and `None` for an unknown size. `None` as a whole for an unknown rank."""
        return self._types.shape(self._value)

    @property
    def _declared_shape(self) -> Shape | None:
        return plain_shape(self._value.shape)

    @property
    def _type_name(self) -> str:
        return type_name(dtype_name(self._types.dtype(self._value)), self._types.containers(self._value))

    @property
    def _type_so_far(self) -> tuple[str, Shape | None]:
        """The type's name, and the shape without waiting for inference."""
        is_quick = self._types.has_shapes or constant_of(self._value) is not None
        return self._type_name, self.shape if is_quick else self._declared_shape

    @property
    def value(self) -> Array | None:
        """The read-only contents of a weight or a Constant, else `None`."""
        tensor = constant_of(self._value)
        return None if tensor is None else read_only(tensor.numpy().view())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tensor) and other._value is self._value

    def __hash__(self) -> int:
        return hash(self._value)

    def __repr__(self) -> str:
        return f"<Tensor {self.name!r}: {self._type_name}{shape_text(self.shape)}>"


class Node:
    """A node of a model."""

    def __init__(self, node: ir.Node, types: Types) -> None:
        self._node, self._types = node, types

    @property
    def name(self) -> str:
        return name_of(self._node)

    @property
    def op(self) -> str:
        return self._node.op_type

    @property
    def domain(self) -> str:
        """The operator's domain; empty for ONNX's own."""
        return self._node.domain

    @property
    def attributes(self) -> Mapping[str, Any]:
        """Numbers, strings, lists of them, and read-only arrays. A subgraph appears as a tuple of its nodes."""

        def nodes(graph: ir.Graph) -> tuple[Node, ...]:
            return tuple(Node(node, self._types) for node in graph)

        return MappingProxyType({name: attribute_value(a, nodes) for name, a in self._node.attributes.items()})

    @property
    def inputs(self) -> tuple[Tensor | None, ...]:
        """The input tensors, with `None` where one is omitted."""
        return self._tensors(self._node.inputs)

    @property
    def outputs(self) -> tuple[Tensor | None, ...]:
        """The output tensors, with `None` where one is omitted."""
        return self._tensors(self._node.outputs)

    def _tensors(self, values: Iterable[ir.Value | None]) -> tuple[Tensor | None, ...]:
        return tuple(Tensor(value, self._types) if value is not None and value.name else None for value in values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and other._node is self._node

    def __hash__(self) -> int:
        return hash(self._node)

    def __repr__(self) -> str:
        return f"<Node {self.name!r}: {self.op}>"


Nodes = str | Node | Iterable[str | Node]
"""How callers name nodes."""


class Catalog:
    """Finds a model's nodes and tensors by name."""

    def __init__(self, model: ir.Model, types: Types) -> None:
        self.model, self.types = model, types

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {name_of(node): Node(node, self.types) for node in all_nodes(self.model)}

    @cached_property
    def scopes(self) -> dict[str, Scope]:
        return node_scopes(self.model)

    @cached_property
    def values(self) -> dict[str, ir.Value]:
        loose = (value for node in all_nodes(self.model) for value in node.inputs if value is not None)
        defined = (value for graph in all_graphs(self.model) for value in (*graph.outputs, *defined_values(graph)))
        return {name_of(value): value for value in (*loose, *defined)}

    def tensor(self, name: str) -> Tensor:
        if name not in self.values:
            outputs = [tensor.name for tensor in self.nodes[name].outputs if tensor] if name in self.nodes else []
            hint = f" That is a node. Did you mean its output, {outputs[0]!r}?" if outputs else ""
            raise InputError(f"The model has no tensor {name!r}.{hint or suggestion(str(name), self.values)}")
        return Tensor(self.values[name], self.types)

    def type_so_far(self, name: str) -> tuple[str, Shape | None] | None:
        return self.tensor(name)._type_so_far if name in self.values else None

    def names(self, nodes: Nodes) -> frozenset[str]:
        """The names of `nodes`, all of which the model must have. They may come from another version of it."""
        names = set()
        for item in nodes if isinstance(nodes, Iterable) and not isinstance(nodes, str) else [nodes]:
            name = item.name if isinstance(item, Node) else item
            if not isinstance(name, str):
                raise InputError(f"Expected a node or a node's name, and got {item!r}.")
            if name not in self.nodes:
                raise InputError(f"The model has no node {name!r}.{self._hint(name)}")
            names.add(name)
        return frozenset(names)

    def node(self, node: str | Node) -> ir.Node:
        """The one node of this name. It may come from another version of the model."""
        (name,) = self.names([node])
        return self.nodes[name]._node

    def _hint(self, name: str) -> str:
        if name in self.values and (producer := self.values[name].producer()) is not None:
            return f" That is a tensor. Did you mean its node, {producer.name!r}?"
        if "*" in name:
            return f" For a pattern, pass model.select(name={name!r})."
        if any(node.op == name for node in self.nodes.values()):
            return f" That is an operator. Did you mean model.select(op={name!r})?"
        return suggestion(name, self.nodes) or " Find nodes with model.select(name='*part of a name*')."
