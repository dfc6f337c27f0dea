"""The type of every value, from the operators' schemas. It needs no shapes, and gets through invalid graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import onnx
import onnx_ir as ir

from onnxlab.graph.walk import bodies, call_attributes, constant_of, is_op, name_of
from onnxlab.infer.rules import rules_of
from onnxlab.infer.schemas import Signatures, node_signature, onnx_schema, opset_of, parameter_at
from onnxlab.infer.ties import Tie, control_ties
from onnxlab.infer.type_text import ABSENT, from_ir, is_tensor, tensor_of, to_ir

if TYPE_CHECKING:
    from onnxlab.infer.analysis import Analysis

ValueTypes = dict[ir.Value, str]


def infer_types(model: ir.Model, signatures: Signatures) -> ValueTypes:
    """Types of the values whose type can be known. A function's body has those of its first call."""
    inference = Inference(model, signatures)
    types = inference.main_graph()
    for body in reversed(inference.calls.values()):
        types.update(body)
    return types


@dataclass(frozen=True)
class _Frame:
    types: ValueTypes
    opsets: Mapping[str, int]
    attributes: Mapping[str, ir.Attr]


class Inference:
    def __init__(self, model: ir.Model, signatures: Signatures) -> None:
        self._model, self._signatures = model, signatures
        self._rules = rules_of(model)
        self.calls: dict[object, ValueTypes] = {}
        self._active: set[ir.OperatorIdentifier] = set()

    @cached_property
    def _analysis(self) -> "Analysis":
        """A user's rule reads shapes too."""
        from onnxlab.infer.analysis import Analysis

        return Analysis.of(self._model, self._signatures)

    def main_graph(self) -> ValueTypes:
        frame = _Frame({}, self._model.opset_imports, {})
        self._graph(self._model.graph, frame)
        return frame.types

    def body(self, function: ir.Function, call: ir.Node, outer: ValueTypes, given: Mapping[str, ir.Attr]) -> ValueTypes:
        """The types inside `function` for one call, whose attributes are `given`."""
        padded = [*call.inputs, *[None] * len(function.inputs)][: len(function.inputs)]
        inputs = tuple(ABSENT if value is None else outer.get(value) for value in padded)
        attributes = {**function.attributes, **given}
        # Only an integer or a tensor can decide a type.
        deciding = tuple(
            (name, a.value if isinstance(a.value, int) else getattr(a.value, "dtype", None))
            for name, a in attributes.items()
        )
        key = (function.identifier(), inputs, deciding)
        if key not in self.calls and key[0] not in self._active:
            types = {value: type_ for value, type_ in zip(function.inputs, inputs, strict=True) if type_ is not None}
            self._active.add(key[0])
            self._graph(function.graph, _Frame(types, function.opset_imports, attributes))
            self._active.remove(key[0])
            self.calls[key] = types
        return self.calls.get(key, {})

    def _graph(self, graph: ir.Graph, frame: _Frame) -> None:
        types = frame.types
        for weight in graph.initializers.values():
            if weight.const_value is not None:
                types[weight] = tensor_of(weight.const_value.dtype)
        for value in graph.inputs:
            if value not in types and (declared := from_ir(value.type)):
                types[value] = declared
        for node in graph:
            for value, type_ in zip(
                node.outputs, [*self._node(node, frame), *[None] * len(node.outputs)], strict=False
            ):
                if known := type_ or types.get(value) or from_ir(value.type):
                    types[value] = known

    def _node(self, node: ir.Node, frame: _Frame) -> Sequence[str | None]:
        if (function := self._model.functions.get(node.op_identifier())) is not None:
            inner = self.body(function, node, frame.types, call_attributes(node, frame.attributes))
            return [inner.get(value) for value in function.outputs]
        if (node.domain, node.op_type) in self._rules:
            return [
                None if fact is None else from_ir(fact.type) for fact in map(self._analysis.facts.get, node.outputs)
            ]
        if is_op(node, "Constant") and node.outputs and (tensor := constant_of(node.outputs[0])) is not None:
            return [tensor_of(tensor.dtype)]
        if (ties := control_ties(node)) is not None:
            self._control(node, ties, frame)
            return []
        for _, body in bodies(node):
            self._graph(body, frame)
        outputs = self._by_signature(node, frame)
        return outputs if all(outputs) else [a or b for a, b in zip(outputs, _ask_onnx(node, frame), strict=True)]

    def _control(self, node: ir.Node, ties: list[Tie], frame: _Frame) -> None:
        types, maps = frame.types, node.op_type == "SequenceMap"
        for tie in ties:
            for use in tie.reads:
                if use.owner is node and (fed := types.get(use.value)):
                    inner = tie.writes[0]
                    types[inner] = from_ir(inner.type) or (fed[4:-1] if maps and not is_tensor(fed) else fed)
        for _, body in bodies(node):
            self._graph(body, frame)
        for tie in ties:
            result = next((types[use.value] for use in reversed(tie.reads) if use.value in types), None)
            if result and tie.writes and tie.writes[-1].producer() is node:
                types[tie.writes[-1]] = f"seq({result})" if maps else result

    def _by_signature(self, node: ir.Node, frame: _Frame) -> list[str | None]:
        signature = node_signature(node, frame.opsets, self._signatures)
        if signature is None:
            return [None] * len(node.outputs)
        parameters = [(parameter_at(signature.inputs, i), v) for i, v in enumerate(node.inputs) if v is not None]
        bound = {p.variable: frame.types[v] for p, v in reversed(parameters) if p.homogeneous and frame.types.get(v)}
        for parameter, value in parameters:
            if parameter.variable in bound:  # This types the output of an unknown operator by what it is added to.
                frame.types.setdefault(value, bound[parameter.variable])

        def output(variable: str) -> str | None:
            allowed = signature.allowed(variable)
            return bound.get(variable) or (next(iter(allowed)) if len(allowed) == 1 else None)

        return [output(parameter_at(signature.outputs, i).variable) for i in range(len(node.outputs))]


def _ask_onnx(node: ir.Node, frame: _Frame) -> list[str | None]:
    """For outputs whose type follows from an attribute, or from a rule that only ONNX's own inference knows."""
    attributes = call_attributes(node, frame.attributes)
    if is_op(node, "Cast") and "to" in attributes and attributes["to"].value in list(ir.DataType):
        return [tensor_of(ir.DataType(attributes["to"].value))] * len(node.outputs)
    unknown: list[str | None] = [None] * len(node.outputs)
    schema = onnx_schema(node.domain, node.op_type, opset_of(frame.opsets, node.domain))
    inputs = [None if value is None or frame.types.get(value) == ABSENT else value for value in node.inputs]
    types = {name_of(value): to_ir(frame.types.get(value)) for value in inputs if value is not None}
    if schema is None or any(bodies(node)) or not all(types.values()):
        return unknown
    proto = onnx.helper.make_node(
        node.op_type,
        ["" if value is None else name_of(value) for value in inputs],
        [name_of(value) for value in node.outputs],
        domain=node.domain,
    )
    proto.attribute.extend(ir.serde.serialize_attribute(attribute) for attribute in attributes.values())
    try:
        found = onnx.shape_inference.infer_node_outputs(
            schema, proto, {name: ir.serde.serialize_type(type_) for name, type_ in types.items() if type_}
        )
        results = {name: ir.serde.deserialize_type_proto_for_type(type_) for name, type_ in found.items()}
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError):
        return unknown
    return [from_ir(results.get(name_of(value))) for value in node.outputs]
