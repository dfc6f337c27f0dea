"""Put back into GraphSurgeon's export what it does not carry: metadata, doc strings, annotations, and rare types."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import onnx

from onnxlab.graph.names import Body, proto_bodies, proto_subgraphs

if TYPE_CHECKING:
    import onnx_graphsurgeon as gs

_NOTES = ("doc_string", "metadata_props")
_UNSEEN = (
    onnx.AttributeProto.TYPE_PROTO,
    onnx.AttributeProto.TYPE_PROTOS,
    onnx.AttributeProto.TENSORS,
    onnx.AttributeProto.GRAPHS,
)


def for_graphsurgeon(original: onnx.ModelProto) -> onnx.ModelProto:
    """A copy without the types that GraphSurgeon cannot export again. `SavedMetadata` puts them back."""
    copy = onnx.ModelProto()
    copy.CopyFrom(original)
    for info in (info for body in proto_bodies(copy) for info in _infos(body)):
        if not info.type.HasField("tensor_type") and not info.type.sequence_type.elem_type.HasField("tensor_type"):
            info.ClearField("type")
    return copy


class SavedMetadata:
    """Remembers which part of `original` each object of `graph` came from, so that a renamed one is still known."""

    def __init__(self, original: onnx.ModelProto, graph: "gs.Graph") -> None:
        self._original = original
        self._nodes = [(node, node.name) for part in _parts(graph) for node in part.nodes]
        self._tensors = [
            (tensor, tensor.name, _declared(tensor)) for part in _parts(graph) for tensor in part.tensors().values()
        ]

    def restore(self, graph: "gs.Graph", export: Callable[["gs.Graph"], onnx.ModelProto]) -> onnx.ModelProto:
        exported, original = export(graph), self._original
        result = onnx.ModelProto()
        _copy(original, result, *(f.name for f, _ in original.ListFields() if f.name not in ("graph", "functions")))
        _copy(exported, result, "graph", "functions", "opset_import", "producer_name", "producer_version")
        result.ir_version = max(exported.ir_version, 4)  # Before that, weights had to be inputs as well.
        _copy(original.graph, result.graph, "metadata_props", "quantization_annotation")
        old, new = proto_bodies(original), proto_bodies(result)
        self._restore_functions(result)
        self._restore_nodes(old, new)
        self._restore_tensors(old, new)
        main = {weight.name for weight in original.graph.initializer}
        _hand_weights_up(
            result.graph, result.graph, {tensor.name for tensor, name, _ in self._tensors if name in main}, set()
        )
        self._restore_weights(result.graph)
        return result

    def _restore_functions(self, result: onnx.ModelProto) -> None:
        functions = {(function.domain, function.name): function for function in self._original.functions}
        for function in result.functions:
            if (was := functions.get((function.domain, function.name))) is not None:
                _copy(was, function, "metadata_props", "overload", "value_info")

    def _restore_nodes(self, old: list[Body], new: list[Body]) -> None:
        by_name = {node.name: node for body in old for node in body.node}
        origins = {node.name: by_name[name] for node, name in self._nodes if name in by_name}
        renamed = {name: tensor.name for tensor, name, _ in self._tensors}
        for node in (node for body in new for node in body.node if node.name in origins):
            _copy(was := origins[node.name], node, *_NOTES, "device_configurations", "overload")
            for spec in (spec for configuration in node.device_configurations for spec in configuration.sharding_spec):
                spec.tensor_name = renamed.get(spec.tensor_name, spec.tensor_name)
            attributes = {attribute.name: attribute for attribute in was.attribute}
            kept = {attribute.name for attribute in node.attribute}
            node.attribute.extend(
                a for a in was.attribute if a.type in _UNSEEN and a.name not in kept and was.op_type == node.op_type
            )
            for attribute in (attribute for attribute in node.attribute if attribute.name in attributes):
                _copy(attributes[attribute.name], attribute, "doc_string")
                if attribute.HasField("g"):
                    _copy(attributes[attribute.name].g, attribute.g, "metadata_props")

    def _restore_tensors(self, old: list[Body], new: list[Body]) -> None:
        infos = {info.name: info for body in old for info in _infos(body)}
        weights = {weight.name: weight for body in old for weight in getattr(body, "initializer", ())}
        origins = {tensor.name: (name, _declared(tensor) == declared) for tensor, name, declared in self._tensors}
        for body in new:
            for info in (info for info in _infos(body) if info.name in origins):
                name, is_unchanged = origins[info.name]
                if name in infos:
                    _copy(infos[name], info, *_NOTES, *(["type"] if is_unchanged else []))
            for weight in (weight for weight in getattr(body, "initializer", ()) if weight.name in origins):
                if (name := origins[weight.name][0]) in weights:
                    _copy(weights[name], weight, *_NOTES)

    def _restore_weights(self, graph: onnx.GraphProto) -> None:
        """GraphSurgeon loses a weight that nothing reads, and forgets that one is an input as well."""
        original, seen = self._original.graph, {name for _, name, _ in self._tensors}
        taken = (
            {w.name for w in graph.initializer}
            | {info.name for info in graph.input}
            | {n for node in graph.node for n in node.output}
        )
        graph.initializer.extend(w for w in original.initializer if w.name not in seen and w.name not in taken)
        forms = {weight.name: (weight.data_type, weight.dims) for weight in graph.initializer}
        unchanged = {w.name for w in original.initializer if forms.get(w.name) == (w.data_type, w.dims)}
        listed = {info.name for info in graph.input}
        if self._original.ir_version >= 4:  # Before that it had to be, and was a constant all the same.
            graph.input.extend(info for info in original.input if info.name in unchanged - listed)
        if sorted(order := [info.name for info in original.input]) == sorted(
            info.name for info in graph.input
        ) and listed != set(order):
            graph.input.sort(key=lambda info: order.index(info.name))


def _hand_weights_up(graph: onnx.GraphProto, top: onnx.GraphProto, main: set[str], outer: set[str]) -> None:
    """GraphSurgeon copies an outer weight into each subgraph that reads it. `main` names those of the `top` graph."""
    for index in reversed(range(len(graph.initializer))) if graph is not top else ():
        weight = graph.initializer[index]
        if weight.name in main and all(weight.name != other.name for other in top.initializer):
            top.initializer.append(weight)
        if weight.name in main | outer:
            del graph.initializer[index]
    for body in (body for node in graph.node for body in proto_subgraphs(node)):
        _hand_weights_up(body, top, main, outer | {weight.name for weight in graph.initializer})


def _parts(graph: "gs.Graph") -> list["gs.Graph"]:
    return [part for root in (graph, *graph.functions) for part in (root, *root.subgraphs(recursive=True))]


def _declared(tensor: Any) -> str:
    return f"{tensor.dtype} {tensor.shape}"


def _infos(body: Body) -> Iterator[onnx.ValueInfoProto]:
    yield from body.value_info
    if isinstance(body, onnx.GraphProto):
        yield from (*body.input, *body.output)


def _copy(source: Any, target: Any, *fields: str) -> None:
    present = {field.name: value for field, value in source.ListFields()}
    for name in fields:
        target.ClearField(name)
        target.MergeFrom(type(target)(**({name: present[name]} if name in present else {})))
