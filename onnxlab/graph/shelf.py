"""Keep a model's large weights out of its protobuf, which would copy them, and which ends at 2 GB."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

import onnx
import onnx_ir as ir

from onnxlab.graph.names import proto_bodies
from onnxlab.graph.walk import is_op
from onnxlab.graph.weights import SMALL


class Shelf(dict[str, ir.TensorProtocol]):
    """The large weights of a model, by the made-up external locations that its protobuf has in their place."""

    def view(self, model: ir.Model) -> ir.Model:
        """`model` for the serializer, with references for the large initializers and Constants of all its graphs."""
        functions = {key: _View(function, map(self._node, function)) for key, function in model.functions.items()}
        return cast(ir.Model, _View(model, graph=self._graph(model.graph), functions=functions))

    def fill(self, tensors: Iterable[onnx.TensorProto]) -> None:
        """Replace the references among `tensors` with the weights' bytes."""
        for tensor in tensors:
            if (weight := self.get(location_of(tensor))) is not None:
                drop_location(tensor)
                tensor.raw_data = weight.tobytes()

    def _graph(self, graph: ir.Graph) -> object:
        weights = {
            name: _View(weight, const_value=self._reference(tensor)) if _is_large(tensor) else weight
            for name, weight in graph.initializers.items()
            if (tensor := weight.const_value) is not None
        }
        return _View(graph, map(self._node, graph), initializers=weights)

    def _node(self, node: ir.Node) -> object:
        changed: dict[str, object] = {}
        for name, attribute in node.attributes.data.items():
            if (kind := attribute.type) is _GRAPH and not attribute.is_ref():
                changed[name] = _View(attribute, value=self._graph(attribute.value))
            elif kind is _TENSOR and is_op(node, "Constant") and not attribute.is_ref() and _is_large(attribute.value):
                changed[name] = _View(attribute, value=self._reference(attribute.value))
        return _View(node, attributes={**node.attributes, **changed}) if changed else node

    def _reference(self, tensor: ir.TensorProtocol) -> ir.ExternalTensor:
        self[location := f"#{len(self)}"] = tensor  # ONNX's checker looks for no file whose name starts like this.
        return ir.ExternalTensor(
            location,
            0,
            tensor.nbytes,
            tensor.dtype,
            shape=ir.Shape(tensor.shape.numpy()),
            name=tensor.name or "",
            doc_string=tensor.doc_string,
            metadata_props=dict(tensor.metadata_props),
        )


_GRAPH, _TENSOR = ir.AttributeType.GRAPH, ir.AttributeType.TENSOR


class _View:
    """An onnx-ir object with some members replaced. Unlike a clone, it is cheap, and works for a broken graph."""

    def __init__(self, original: object, nodes: Iterable[object] = (), **members: object) -> None:
        self._original, self._nodes = original, list(nodes)
        vars(self).update(members)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    def __iter__(self) -> Iterator[object]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


def _is_large(tensor: ir.TensorProtocol) -> bool:
    return tensor.dtype is not ir.DataType.STRING and tensor.nbytes > SMALL


def proto_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    """The initializers and tensor attributes of every graph and function."""
    for body in proto_bodies(model):
        attributes = [attribute for node in body.node for attribute in node.attribute]
        if isinstance(body, onnx.GraphProto):
            yield from body.initializer
        else:
            attributes += body.attribute_proto
        yield from (attribute.t for attribute in attributes if attribute.HasField("t"))
        yield from (tensor for attribute in attributes for tensor in attribute.tensors)


def location_of(tensor: onnx.TensorProto) -> str:
    """The file that holds an external tensor. Empty for any other."""
    entries = tensor.external_data if tensor.data_location == onnx.TensorProto.EXTERNAL else ()
    return next((entry.value for entry in entries if entry.key == "location"), "")


def locations(model: onnx.ModelProto) -> set[str]:
    return set(filter(None, map(location_of, proto_tensors(model))))


def drop_location(tensor: onnx.TensorProto) -> None:
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
