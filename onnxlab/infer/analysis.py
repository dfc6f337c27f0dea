"""One pass through a model, node by node, that gives every tensor's type and every node's problem.

It goes on after a problem, with what the model declares, so that one fault neither hides nor causes others.
"""

from collections import ChainMap
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import onnx
import onnx_ir as ir
from onnx_shape_inference import ShapeInferenceContext

from onnxlab.graph.order import sorted_nodes
from onnxlab.graph.walk import bodies, call_attributes, constant_of, is_op, name_of
from onnxlab.infer import control, facts, operators
from onnxlab.infer.causes import Cause, NodeError
from onnxlab.infer.choices import require_choices
from onnxlab.infer.disputes import open_disputed_axes
from onnxlab.infer.facts import Fact
from onnxlab.infer.folding import fold_size_logic
from onnxlab.infer.ml import ml_shapes
from onnxlab.infer.rules import Rules, rules_of
from onnxlab.infer.schemas import Signatures, onnx_schema, opset_of
from onnxlab.infer.symbols import by_symbols

Inputs = list[Fact | None]
Hook = Callable[[ir.Node, Inputs], None]
"""Sees each node before it is inferred, once for each call, and may replace the facts that it reads."""

_STALE = " ONNX Runtime trusts such a size, and can give wrong results. Any transform removes the outdated shapes."


@dataclass(frozen=True)
class _Frame:
    known: ChainMap[ir.Value, Fact | None]
    """`None` for a function's input that the call omits."""
    symbols: ShapeInferenceContext
    attributes: Mapping[str, ir.Attr]
    calls: tuple[ir.Node, ...] = ()
    is_skipped: bool = False


class Analysis:
    def __init__(
        self, functions: Mapping[ir.OperatorIdentifier, ir.Function], rules: Rules, signatures: Signatures
    ) -> None:
        self._functions, self._rules, self._signatures = functions, rules, signatures
        self.facts: dict[ir.Value, Fact] = {}
        """In a function's body, what holds for all of its calls."""
        self.problems: dict[ir.Node, Cause] = {}
        self.misdeclared: dict[ir.Value, Cause] = {}
        """The tensors whose declared type is not the one that they have."""
        self.stale: dict[ir.Value, Cause] = {}
        """The first tensor that declares a size which follows a dynamic input. No later declared shape is trusted."""
        self._open_sizes: set[str] = set()
        self._hook: Hook | None = None
        self._replaced: Container[ir.Value] = ()

    @classmethod
    def of(
        cls, model: ir.Model, signatures: Signatures, inputs: Mapping[ir.Value, Fact] = {}, hook: Hook | None = None
    ) -> "Analysis":
        """`inputs` take the place of the declared ones, and of weights that are inputs as well."""
        analysis = cls(model.functions, rules_of(model), signatures)
        analysis._hook, analysis._replaced = hook, inputs
        frame = _Frame(ChainMap(), ShapeInferenceContext(model.opset_imports), {})
        analysis._graph(
            model.graph, [inputs.get(value) or facts.declared(value) for value in model.graph.inputs], frame
        )
        return analysis

    @cached_property
    def by_name(self) -> dict[str, Fact]:
        return {name_of(value): fact for value, fact in self.facts.items()}

    def function(self, function: ir.Function, inputs: Inputs, attributes: Mapping[str, ir.Attr]) -> list[Fact]:
        frame = _Frame(ChainMap(), ShapeInferenceContext(function.opset_imports), {**function.attributes, **attributes})
        return self._graph(function.graph, inputs, frame)

    def _graph(self, graph: ir.Graph, inputs: Inputs, frame: _Frame) -> list[Fact]:
        for value, fact in zip(graph.inputs, [*inputs, *[None] * len(graph.inputs)], strict=False):
            frame.known[value] = None
            if fact is not None:
                self._learn(value, fact, frame, compare=False)
                if len(frame.known.maps) == 1 and not frame.calls:
                    self._open_sizes.update(str(dim) for dim in fact.shape or () if not isinstance(dim, int))
        for weight in graph.initializers.values():
            if weight.const_value is not None and weight not in self._replaced:
                self._learn(weight, facts.of_constant(weight.name, weight.const_value), frame)
        for node in sorted_nodes(graph):
            read = [None if value is None else self._read(value, frame) for value in node.inputs]
            if self._hook is not None and not frame.is_skipped:
                self._hook(node, read)
            try:
                found = self._node(node, read, frame)
            except NodeError as error:
                self._report(node, error.cause, frame)
                found = []
            for value, fact in zip(node.outputs, [*found, *(Fact() for _ in node.outputs)], strict=False):
                if value.name:
                    self._learn(value, fact, frame)
        return [self._read(value, frame) or Fact() for value in graph.outputs]

    def _read(self, value: ir.Value, frame: _Frame) -> Fact | None:
        if value not in frame.known:  # An undefined tensor, or a cycle.
            self._learn(value, Fact(), frame)
        return frame.known[value]

    def _learn(self, value: ir.Value, fact: Fact, frame: _Frame, *, compare: bool = True) -> None:
        """A function's declarations hold for one of its calls at most, so they are passed over."""
        fact.name = fact.name or value.name
        if compare and not frame.calls and (value.type is not None or value.shape is not None):
            declared = facts.declared(value)
            if not self.stale and value.uses() and facts.freezes(declared, fact, self._open_sizes):
                self.stale[value] = _mismatch("stale_shape", value, declared, fact, _STALE)
            if self.stale:
                declared.shape = None
            if not facts.contradicts(fact, declared):
                facts.refine(fact, declared, keep_names=True)
            elif not frame.is_skipped:
                self.misdeclared[value] = _mismatch("wrong_declaration", value, declared, fact)
        frame.symbols.name_anonymous_dims(fact)
        frame.known[value] = fact
        self.facts[value] = facts.common(self.facts[value], fact) if frame.calls and value in self.facts else fact

    def _report(self, node: ir.Node, cause: Cause, frame: _Frame) -> None:
        if not frame.is_skipped:
            where = f" In the call {frame.calls[-1].name!r}." if frame.calls else ""
            self.problems.setdefault(node, cause._replace(text=cause.text + where))

    def _node(self, node: ir.Node, read: Inputs, frame: _Frame) -> Sequence[Fact]:
        attributes = call_attributes(node, frame.attributes)
        while read and read[-1] is None:
            read.pop()
        if (function := self._functions.get(node.op_identifier())) is not None:
            return self._call(node, function, read, attributes, frame)
        if is_op(node, "Constant") and node.outputs and (tensor := constant_of(node.outputs[0])) is not None:
            return [facts.of_constant(node.outputs[0].name, tensor)]
        plain = [attribute for attribute in attributes.values() if not isinstance(attribute.value, ir.Graph)]
        outputs = [Fact(name=name_of(value)) for value in node.outputs]
        stand_in = ir.Node(node.domain, node.op_type, read, plain, outputs=outputs, name=node.name)
        before = len(self.problems)
        results = {name: self._body(stand_in, name, body, frame) for name, body in bodies(node)}
        if (rule := self._rules.get((node.domain, node.op_type))) is not None:
            return operators.by_rule(stand_in, rule)
        proto = ir.serde.serialize_node(stand_in)
        live = [result for name, result in results.items() if not control.is_skipped(stand_in, name)]
        for name, body in bodies(node):
            result = live[0] if control.is_skipped(stand_in, name) and live else results[name]
            proto.attribute.append(onnx.helper.make_attribute(name, control.stub(body, result)))
        if len(self.problems) > before or any(fact.type is None for result in live for fact in result):
            return []
        return self._operator(node, stand_in, proto, control.carried_out(stand_in, results), frame)

    def _operator(
        self, node: ir.Node, stand_in: ir.Node, proto: onnx.NodeProto, more: Sequence[Fact], frame: _Frame
    ) -> Sequence[Fact]:
        opsets = frame.symbols.opset_imports
        opset = opset_of(opsets, node.domain)
        signature = self._signatures(node.domain, node.op_type, opset)
        try:
            operators.require_known(stand_in, opsets, signature)
        except NodeError as error:
            self._report(node, error.cause, frame)  # ONNX Runtime may still know its types.
        else:
            if onnx_schema(node.domain, node.op_type, opset) is not None and not any(bodies(node)):
                operators.verify(proto, opsets)
            try:
                require_choices(stand_in, opset)
            except NodeError as error:
                self._report(node, error.cause, frame)
        tied = [] if signature is None else operators.by_signature(stand_in, opset, signature)
        try:
            certain = operators.by_onnx(stand_in, proto, opsets)
        except NodeError as error:
            self._report(node, error.cause, frame)
            # A runtime may take the node all the same, and the rank is then enough for what follows.
            for fact, guess in zip(tied, by_symbols(stand_in, frame.symbols), strict=False):
                fact.shape = None if guess.shape is None else ir.Shape([None] * len(guess.shape))
            return tied
        if is_op(node, "Constant") and (tensor := constant_of(stand_in.outputs[0])) is not None:
            return [facts.of_constant(node.outputs[0].name, tensor)]  # Its value came from the function's call.
        if (values := fold_size_logic(stand_in)) is not None:
            return [facts.of_constant(node.outputs[0].name, ir.Tensor(values))]
        found = list(stand_in.outputs if any(bodies(node)) else by_symbols(stand_in, frame.symbols))
        for index, fact in enumerate(certain):
            if facts.contradicts(found[index], fact):
                found[index] = fact
            for other in (fact, *tied[index : index + 1], *more[index : index + 1]):
                facts.refine(found[index], other)
        for fact, shape in zip(found, ml_shapes(stand_in), strict=False):
            facts.refine(fact, Fact(shape=shape))
        open_disputed_axes(stand_in, proto, opsets, found)
        return found

    def _body(self, node: ir.Node, attribute: str, body: ir.Graph, frame: _Frame) -> list[Fact]:
        inputs: Inputs = []
        for value, handed in zip(body.inputs, control.handed_in(node, body), strict=True):
            inputs.append(fact := facts.declared(value))
            facts.refine(fact, handed)
        is_skipped = frame.is_skipped or control.is_skipped(node, attribute)
        return self._graph(
            body, inputs, _Frame(frame.known.new_child(), frame.symbols, frame.attributes, frame.calls, is_skipped)
        )

    def _call(
        self, node: ir.Node, function: ir.Function, read: Inputs, attributes: Mapping[str, ir.Attr], frame: _Frame
    ) -> list[Fact]:
        if any(call.op_identifier() == node.op_identifier() for call in frame.calls):
            raise NodeError("recursion", f"Function {function.name!r} calls itself, which ONNX forbids.")
        for what, has, most in (
            ("in", len(read), len(function.inputs)),
            ("out", len(node.outputs), len(function.outputs)),
        ):
            if has > most:
                raise NodeError("schema", f"It has {has} {what}puts, and function {function.name!r} has {most}.")
        symbols = frame.symbols.create_child(function.opset_imports)
        inner = _Frame(
            ChainMap(), symbols, {**function.attributes, **attributes}, (*frame.calls, node), frame.is_skipped
        )
        given = [
            fact and _renamed(fact, value, frame.symbols, symbols)
            for fact, value in zip(read, function.inputs, strict=False)
        ]
        results = self._graph(function.graph, given, inner)
        return [
            _renamed(fact, value, symbols, frame.symbols) for fact, value in zip(results, node.outputs, strict=False)
        ]


def _mismatch(kind: str, value: ir.Value, declared: Fact, inferred: Fact, advice: str = "") -> Cause:
    said, found = facts.text_of(declared), facts.text_of(inferred)
    figures = {"tensor": value.name, "declared": said, "inferred": found}
    return Cause(kind, f"{value.name!r} is declared {said}, and is {found}.{advice}", figures)


def _renamed(fact: Fact, value: ir.Value, source: ShapeInferenceContext, target: ShapeInferenceContext) -> Fact:
    copy = Fact(name=value.name, type=fact.type, shape=fact.shape, const_value=fact.const_value)
    if fact.const_value is None and (contents := source.get_symbolic_value(fact)) is not None:
        target.set_symbolic_value(copy, contents)
    return copy
