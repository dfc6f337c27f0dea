"""Nodes that measure the tensors inside subgraphs and functions, which no run can ask for.

Each body reduces its tensors to one vector, its record. The node that holds the body gives that as a further output,
with the maximum over all its runs, so a record has the same size however long a Loop runs.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import onnx
import onnx_ir as ir
from onnx.helper import make_node, make_opsetid, make_tensor_value_info

from onnxlab.errors import RunError
from onnxlab.graph.copy import working_copy
from onnxlab.graph.names import Body, Namer, proto_subgraphs
from onnxlab.graph.proto import from_proto, to_proto
from onnxlab.graph.shelf import Shelf
from onnxlab.graph.walk import all_nodes, bodies, name_of
from onnxlab.infer.dtypes import Inference
from onnxlab.infer.schemas import opset_of
from onnxlab.infer.type_text import FLOATS, element, is_tensor
from onnxlab.runtime.signatures import signature


class Slot(NamedTuple):
    """What one number of a record means. All are 0 for a body that did not run."""

    kind: Literal["ran", "above", "below"]
    """1 if a body ran, or how far a tensor's finite values reach above or below 0."""
    name: str
    """The node that holds the body, or the tensor."""
    attribute: str = ""
    """Which of the node's bodies it is. Empty for a call."""


def has_bodies(model: ir.Model) -> bool:
    return any(node.op_identifier() in model.functions or any(bodies(node)) for node in model.graph)


def with_probes(model: ir.Model) -> tuple[ir.Model, dict[str, list[Slot]]]:
    """A copy, and the slots of each record in its main graph, by the record's name."""
    model, shelf = working_copy(model, RunError), Shelf()
    proto = to_proto(model, shelf)
    records = _Prober(model, proto).holders(proto.graph, opset_of(model.opset_imports))
    return from_proto(proto, shelf=shelf), records


def _float_tensors(model: ir.Model) -> dict[str, bool]:
    """Each with whether it is float32. The types in a function can differ from call to call."""
    inference = Inference(model, signature)
    types: dict[ir.Value, set[str]] = {}
    for each in (inference.main_graph(), *inference.calls.values()):
        for value, type_ in each.items():
            types.setdefault(value, set()).add(type_)
    constants = {value for node in all_nodes(model) if node.op_type == "Constant" for value in node.outputs}
    return {
        name_of(value): found == {"tensor(float)"}
        for value, found in types.items()
        if all(map(is_tensor, found)) and not FLOATS.isdisjoint(map(element, found))
        if value.name and value not in constants and not value.is_initializer()
    }


class _Prober:
    def __init__(self, model: ir.Model, proto: onnx.ModelProto) -> None:
        self._fresh, self._floats = Namer.of(model), _float_tensors(model)
        self._functions = {(f.domain, f.name, f.overload): f for f in proto.functions}
        self._called: dict[tuple[str, str, str], list[Slot]] = {}

    def holders(self, body: Body, opset: int) -> dict[str, list[Slot]]:
        """Give each node of `body` that has bodies a record."""
        records = {}
        for node in list(body.node):
            record, op = self._fresh("probe"), "" if node.domain else node.op_type
            if (key := (node.domain, node.op_type, node.overload)) in self._functions:
                records[record] = [Slot("ran", node.name), *self._function(key, opset)]
                node.output.insert(0, record)
            elif any(each.ref_attr_name and each.type == each.GRAPH for each in node.attribute):
                continue  # Each call brings a body of its own.
            elif op == "If":
                records[record] = self._branches(node, record, opset)
            elif op == "Loop" or (op == "Scan" and opset > 8):
                records[record] = self._loop(body, node, record, opset)
            elif op == "SequenceMap":
                records[record] = self._sequence_map(body, node, record, opset)
            else:  # No record can leave such a body, but the calls in it must match their functions.
                for graph in proto_subgraphs(node):
                    self.holders(graph, opset)
        return records

    def _function(self, key: tuple[str, str, str], opset: int) -> list[Slot]:
        if key not in self._called:
            function, self._called[key] = self._functions[key], []
            if not (own := opset_of({entry.domain: entry.version for entry in function.opset_import})):
                function.opset_import.append(make_opsetid("", own := opset or 13))
            record, self._called[key] = self._record(function, own)
            function.output.insert(0, record)
        return self._called[key]

    def _branches(self, node: onnx.NodeProto, record: str, opset: int) -> list[Slot]:
        branches = [(attribute, *self._record(attribute.g, opset)) for attribute in node.attribute]
        slots = [slot for attribute, _, own in branches for slot in (Slot("ran", node.name, attribute.name), *own)]
        for attribute, taken, _ in branches:
            parts = [r if r == taken else self._constant(attribute.g, np.zeros(1 + len(s))) for _, r, s in branches]
            attribute.g.output.append(_vector(self._add(attribute.g, "Concat", *parts, axis=0)))
        node.output.append(record)
        return slots

    def _loop(self, outer: Body, node: onnx.NodeProto, record: str, opset: int) -> list[Slot]:
        """The record is the first value that the loop carries."""
        body, before = _body_of(node), self._fresh("probe")
        own, slots = self._record(body, opset)
        start = 2 if node.op_type == "Loop" else 0
        body.input.insert(start, _vector(before))
        body.output.insert(start // 2, _vector(self._add(body, "Max", before, own)))
        node.input.extend([""] * (start - len(node.input)))
        node.input.insert(start, self._constant(outer, np.zeros(1 + len(slots)), first=True))
        node.output.insert(0, record)
        return [Slot("ran", node.name, "body"), *slots]

    def _sequence_map(self, outer: Body, node: onnx.NodeProto, record: str, opset: int) -> list[Slot]:
        body = _body_of(node)
        own, slots = self._record(body, opset)
        body.output.append(_vector(own))
        node.output.append(each := self._fresh("probe"))
        never_empty = self._add(outer, "SequenceInsert", each, self._constant(outer, np.zeros(1 + len(slots))))
        rows = self._add(outer, "ConcatFromSequence", never_empty, axis=0, new_axis=1)
        if opset < 18:
            self._add(outer, "ReduceMax", rows, axes=[0], keepdims=0)
        else:
            self._add(outer, "ReduceMax", rows, self._constant(outer, [0], np.int64), keepdims=0)
        outer.node[-1].output[0] = record
        return [Slot("ran", node.name, "body"), *slots]

    def _record(self, body: Body, opset: int) -> tuple[str, list[Slot]]:
        """The name of a record that begins with 1, and the slots after that. Where came with opset 9."""
        fed = [info.name for info in body.input] if isinstance(body, onnx.GraphProto) else []
        made = [name for node in body.node for name in node.output]
        tensors = [name for name in (*fed, *made) if name in self._floats and opset > 8]
        inner = self.holders(body, opset)
        parts, slots = [self._constant(body, [1]), *inner], [slot for each in inner.values() for slot in each]
        # The runtime starts from the end, so in this order it measures each tensor, and frees it, when it is new.
        for name, extremes in self._extremes(body, tensors[::-1]):
            parts += extremes
            slots += [Slot("above", name), Slot("below", name)]
        signs = np.ones(1 + len(slots))
        signs[len(signs) - 2 * len(tensors) + 1 :: 2] = -1
        return self._add(body, "Mul", self._add(body, "Concat", *parts, axis=0), self._constant(body, signs)), slots

    def _extremes(self, body: Body, tensors: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        if not tensors:
            return
        flat, zero, inf = self._constant(body, [-1], np.int64), *(self._constant(body, [x]) for x in (0, np.inf))
        for name in tensors:
            wide = name if self._floats[name] else self._add(body, "Cast", name, to=onnx.TensorProto.FLOAT)
            values = self._add(body, "Concat", self._add(body, "Reshape", wide, flat), zero, axis=0)
            is_finite = self._add(body, "Less", self._add(body, "Abs", values), inf)
            finite = self._add(body, "Where", is_finite, values, zero)
            yield name, [self._add(body, "ReduceMax", finite), self._add(body, "ReduceMin", finite)]

    def _add(self, body: Body, op: str, *inputs: str, **attributes: Any) -> str:
        body.node.append(make_node(op, inputs, [name := self._fresh("probe")], name, **attributes))
        return name

    def _constant(self, body: Body, values: Any, dtype: type[np.generic] = np.float32, *, first: bool = False) -> str:
        name, value = self._fresh("probe"), onnx.numpy_helper.from_array(np.asarray(values, dtype))
        body.node.insert(0 if first else len(body.node), make_node("Constant", [], [name], name, value=value))
        return name


def _body_of(node: onnx.NodeProto) -> onnx.GraphProto:
    return next(attribute.g for attribute in node.attribute if attribute.name == "body")


def _vector(name: str) -> onnx.ValueInfoProto:
    return make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None])
