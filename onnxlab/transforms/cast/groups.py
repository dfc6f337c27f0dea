"""The inputs and outputs of a node that must change their float type together."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import onnx_ir as ir

from onnxlab.graph.elements import dtype_name
from onnxlab.graph.walk import bodies, is_op, nested_graphs
from onnxlab.infer.dtypes import ValueTypes
from onnxlab.infer.output_type import chosen_variable
from onnxlab.infer.schemas import TYPE_ATTRIBUTES, Parameter, Signature, node_signature, opset_of, parameter_at
from onnxlab.infer.ties import Tie, Use, call_ties, control_ties
from onnxlab.infer.type_text import FLOATS, element, is_tensor, with_element
from onnxlab.runtime.kernels import cpu_kernel_types, fails_when_run
from onnxlab.runtime.signatures import signature as find_signature
from onnxlab.transforms.cast.targets import Targets


class Obstacle(NamedTuple):
    """Why a group cannot take the new type. `kind` becomes that of the change."""

    kind: str
    text: str


@dataclass(eq=False)
class Group:
    """The uses and the values of one type variable of one node."""

    node: ir.Node
    dtype: ir.DataType
    reads: list[Use] = field(default_factory=list)
    writes: list[ir.Value] = field(default_factory=list)
    obstacle: Obstacle | None = None
    chooser: Signature | None = None
    """The node's signature, if an attribute decides this type."""
    is_tie: bool = False
    """Whether the values only cross the border of a subgraph or a function."""


def takes_any_type(use: Use) -> bool:
    """Whether `use` takes any type and gives the same result type, so that no Cast need come before it."""
    node = use.owner
    return (
        isinstance(node, ir.Node)
        and use.position == 0
        and is_op(node, "Cast", "CastLike", "Shape", "Size", "SequenceLength", "OptionalHasElement")
    )


def is_bridge(node: ir.Node | None, types: ValueTypes) -> bool:
    """Whether `node` is a Cast from one float type to another. It computes nothing, and follows what it joins."""
    if node is None or not is_op(node, "Cast") or not node.inputs or node.inputs[0] is None:
        return False
    source, result = element(types.get(node.inputs[0])), element(types.get(node.outputs[0]))
    return source in FLOATS and result in FLOATS and source != result and not node.attributes["to"].is_ref()


def find_groups(model: ir.Model, types: ValueTypes, dtype: ir.DataType, targets: Targets) -> list[Group]:
    finder = _Finder(types, dtype)
    groups: list[Group] = []
    for root in (model.graph, *(function.graph for function in targets.callers)):
        for graph in nested_graphs(root):
            for node in graph:
                if node.op_identifier() not in model.functions:
                    groups += finder.of_node(node, root.opset_imports)
    for function, calls in targets.callers.items():
        groups += finder.of_ties(calls[0], call_ties(function, calls))
    return groups


class _Finder:
    def __init__(self, types: ValueTypes, dtype: ir.DataType) -> None:
        self._types, self._dtype = types, dtype

    def _float(self, value: ir.Value | None) -> ir.DataType | None:
        dtype = None if value is None else element(self._types.get(value))
        return dtype if dtype in FLOATS else None

    def of_ties(self, node: ir.Node, ties: list[Tie]) -> Iterator[Group]:
        for reads, writes in ties:
            dtypes = {self._float(value) for value in (*(use.value for use in reads), *writes)}
            if len(dtypes) == 1 and (dtype := dtypes.pop()):
                yield Group(node, dtype, reads, writes, is_tie=True)

    def of_node(self, node: ir.Node, opsets: Mapping[str, int]) -> list[Group]:
        if is_op(node, "Constant") or is_bridge(node, self._types):
            return []
        signature = node_signature(node, opsets, find_signature)
        if (ties := control_ties(node)) is not None:
            groups = list(self.of_ties(node, ties))
            for group in groups:
                outer = [value for value in group.writes if value.producer() is node]
                fed = [use for use in group.reads if use.owner is node]
                ends = [(signature.outputs[0], value) for value in outer] if signature else []
                ends += [(parameter_at(signature.inputs, use.position), use.value) for use in fed] if signature else []
                if signature and not all(self._allows(signature, *end) for end in ends):
                    group.obstacle = self._unsupported(node, opsets)
            return groups

        found: dict[object, Group] = {}
        chosen = signature and chosen_variable(node, signature)
        slots = [(Use(node, i), value) for i, value in enumerate(node.inputs) if not takes_any_type(Use(node, i))]
        for use, value in [*slots, *((None, value) for value in node.outputs if value.name)]:
            if value is None or not (dtype := self._float(value)):
                continue
            position = use.position if use else value.index() or 0
            parameter = parameter_at((signature.inputs if use else signature.outputs) if signature else (), position)
            shared = parameter.homogeneous and signature and parameter.variable in signature.constraints
            group = found.setdefault((parameter.variable if shared else use or value, dtype), Group(node, dtype))
            if use:
                group.reads.append(use)
            else:
                group.writes.append(value)
            if signature and not self._allows(signature, parameter, value):
                group.obstacle = self._unsupported(node, opsets)
            if parameter.variable == chosen:
                group.chooser = signature
                if not group.obstacle and not self._can_be_made(node, opsets, parameter, value):
                    text = f"ONNX Runtime's CPU provider cannot make float16 with {node.op_type}"
                    group.obstacle = Obstacle("fails_on_cpu", text)
        return self._constrain(node, signature, list(found.values()))

    def _unsupported(self, node: ir.Node, opsets: Mapping[str, int]) -> Obstacle:
        text = f"{node.op_type} takes no {dtype_name(self._dtype)} at opset {opset_of(opsets, node.domain)}"
        return Obstacle("unsupported_type", text)

    def _allows(self, signature: Signature, parameter: Parameter, value: ir.Value) -> bool:
        return with_element(self._types[value], self._dtype) in signature.allowed(parameter.variable)

    def _can_be_made(self, node: ir.Node, opsets: Mapping[str, int], parameter: Parameter, value: ir.Value) -> bool:
        """The CPU provider runs float16 nodes in float32 where it must, except where an attribute says float16."""
        if self._dtype is not ir.DataType.FLOAT16 or is_op(node, "Cast"):
            return True
        types = cpu_kernel_types(node.domain, node.op_type, opset_of(opsets, node.domain), parameter.variable)
        return types is None or with_element(self._types[value], self._dtype) in types

    def _constrain(self, node: ir.Node, signature: Signature | None, groups: list[Group]) -> list[Group]:
        """Apply the rules that a schema has, and that its type variables do not tell."""
        values = [value for group in groups for value in (*(use.value for use in group.reads), *group.writes)]
        if len(groups) > 1 and not all(is_tensor(self._types[value]) for value in values):
            groups = [_merge(groups)]  # A sequence and its elements have variables of their own, and one type.
        obstacle = _node_obstacle(node, signature, self._types) if groups else None
        if fails_when_run(node, self._dtype):
            text = f"ONNX Runtime's CPU provider cannot run this {node.op_type} in {dtype_name(self._dtype)}"
            obstacle = Obstacle("fails_on_cpu", text)
        # An output may have a variable of its own, and yet take its type from an input or from a fixed default.
        follows = [group for group in groups if not group.reads and not group.chooser]
        for group in follows:
            if "stash_type" in (signature.attributes if signature else ()):
                group.obstacle = Obstacle("fixed_type", "its statistics have the type that stash_type names")
            else:
                obstacle = (
                    obstacle
                    or group.obstacle
                    or Obstacle("unknown_type", "its schema does not say what decides its output's type")
                )
        for group in groups:
            group.obstacle = obstacle or group.obstacle
        return groups


def _merge(groups: list[Group]) -> Group:
    return Group(
        groups[0].node,
        groups[0].dtype,
        [use for group in groups for use in group.reads],
        [value for group in groups for value in group.writes],
        next((group.obstacle for group in groups if group.obstacle), None),
        next((group.chooser for group in groups if group.chooser), None),
    )


def _node_obstacle(node: ir.Node, signature: Signature | None, types: ValueTypes) -> Obstacle | None:
    if signature is None:
        return Obstacle("unknown_type", f"no schema says which types {node.op_type} takes")
    if is_op(node, "BitCast"):
        return Obstacle("fixed_type", "it reads the bits of its input")
    if any(bodies(node)):
        return Obstacle("unknown_type", f"nothing says how the types of {node.op_type} reach its subgraph")
    if any(value.name and value not in types for value in node.outputs):
        return Obstacle("unknown_type", "the type of its output is unknown")
    if any(a.is_ref() and a.name in (*TYPE_ATTRIBUTES, "value") for a in node.attributes.values()):
        return Obstacle("call_attribute", "its type is an attribute of the function's call")
    tensors = [a.value for a in node.attributes.values() if a.type is ir.AttributeType.TENSOR and not a.is_ref()]
    if not is_op(node, "ConstantOfShape") and any(tensor.dtype in FLOATS for tensor in tensors):
        return Obstacle("fixed_type", "its attributes hold tensors whose type must match")
    for value in node.inputs:
        source = None if value is None else value.producer()
        is_supplied = source and is_op(source, "Constant") and any(a.is_ref() for a in source.attributes.values())
        if source and is_supplied and element(types.get(source.outputs[0])) in FLOATS:
            return Obstacle(
                "call_attribute", "it reads a constant that the function's call supplies, and that may not fit"
            )
    return None
