"""Between ONNX's protobuf and onnx-ir, carrying over what onnx-ir cannot hold."""

import copy
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

import numpy as np
import onnx
import onnx_ir as ir
from onnx import numpy_helper

from onnxlab.errors import LoadError
from onnxlab.graph.bulk import in_bulk
from onnxlab.graph.names import Body, make_names_unique, proto_bodies
from onnxlab.graph.weights import adopt_weights

PROTOBUF_LIMIT = 2**31 - 2**26
"""Bytes of weights that fit in one protobuf message, leaving room for the graph."""

CLASHES = "onnxlab.clashes"
"""On a model as it was read: the nodes that wrote a tensor a second time. No copy has them."""
TRAINING = "onnxlab.training_info"
"""The key in `graph.meta` of the serialized training infos."""

_SMALL = 1024  # Shape inference reads the values of small weights, so they stay in the graph.
_MAP_DOMAIN = "onnxlab.map"

Place = Callable[[ir.TensorProtocol], tuple[str, int]]
"""Decides where a weight lies outside the protobuf: a file name, and an offset in that file."""


class Shelf(dict[str, ir.TensorProtocol]):
    """Holds the large weights of a model while its graph passes through a protobuf, by their made-up locations."""

    def place(self, tensor: ir.TensorProtocol) -> tuple[str, int]:
        self[location := f"#{len(self)}"] = tensor  # ONNX's checker looks for no file whose name starts like this.
        return location, 0


def light_copy(model: ir.Model) -> ir.Model:
    """A copy through a protobuf, which unlike a clone also works for a broken graph. It shares the large weights."""
    shelf = Shelf()
    copy = from_proto(to_proto(model, shelf.place), shelf=shelf)
    copy.graph.meta.update(model.graph.meta)
    return copy


@in_bulk()
def from_proto(proto: onnx.ModelProto, folder: Path | None = None, shelf: Shelf | None = None) -> ir.Model:
    """Take over `proto`, which is changed on the way. `folder` or `shelf` holds its external weights."""
    bodies = proto_bodies(proto)
    for body in bodies:
        _densify(body)
    for type_ in _innermost_types(bodies):
        if type_.HasField("map_type"):  # scikit-learn's classifiers end in one.
            hidden = type_.map_type.SerializeToString().hex()
            type_.opaque_type.domain, type_.opaque_type.name = _MAP_DOMAIN, hidden
    clashes = make_names_unique(proto)
    model = ir.serde.deserialize_model(proto)
    model.meta[CLASHES] = clashes
    model.graph.meta[TRAINING] = [info.SerializeToString() for info in proto.training_info]
    adopt_weights(model, folder, shelf or {})
    return model


def to_proto(model: ir.Model, place: Place | None = None) -> onnx.ModelProto:
    """Serialize `model`. With `place`, the large weights of the main graph become references and are not read."""
    proto = ir.serde.serialize_model(model if place is None else _with_references(model, place))
    for info in model.graph.meta.get(TRAINING, ()):
        proto.training_info.add().ParseFromString(info)
    for type_ in _innermost_types(proto_bodies(proto)):
        if type_.opaque_type.domain == _MAP_DOMAIN:
            type_.map_type.ParseFromString(bytes.fromhex(type_.opaque_type.name))
    return proto


def weight_bytes(model: ir.Model) -> int:
    tensors = (weight.const_value for weight in model.graph.initializers.values())
    return sum(tensor.nbytes for tensor in tensors if tensor is not None)


def _with_references(model: ir.Model, place: Place) -> ir.Model:
    def reference(weight: ir.Value) -> ir.Value:
        tensor = weight.const_value
        if tensor is None or tensor.dtype is ir.DataType.STRING or tensor.nbytes <= _SMALL:
            return weight
        location, offset = place(tensor)
        stand_in = ir.Value(
            name=weight.name,
            type=weight.type,
            shape=weight.shape,
            doc_string=weight.doc_string,
            metadata_props=weight.metadata_props,
            const_value=ir.ExternalTensor(
                location,
                offset,
                tensor.nbytes,
                tensor.dtype,
                shape=ir.Shape(tensor.shape.numpy()),
                name=str(weight.name),
                doc_string=tensor.doc_string,
                metadata_props=dict(tensor.metadata_props),
            ),
        )
        stand_in.meta.update(weight.meta)
        return stand_in

    graph = model.graph
    view = ir.GraphView(
        graph.inputs,
        graph.outputs,
        nodes=graph,
        initializers=[reference(weight) for weight in graph.initializers.values()],
        doc_string=graph.doc_string,
        opset_imports=graph.opset_imports,
        name=graph.name,
        metadata_props=graph.metadata_props,
    )
    shell = copy.copy(model)
    shell.graph = cast(ir.Graph, view)
    return shell


def _innermost_types(bodies: list[Body]) -> Iterator[onnx.TypeProto]:
    for body in bodies:
        interface = (*body.input, *body.output) if isinstance(body, onnx.GraphProto) else ()
        for info in (*interface, *body.value_info):
            type_ = info.type
            while (kind := type_.WhichOneof("value")) in ("sequence_type", "optional_type"):
                type_ = getattr(type_, kind).elem_type
            yield type_


def _densify(body: Body) -> None:
    """onnx-ir drops sparse weights without a word, so they become dense ones of the same value."""
    if isinstance(body, onnx.GraphProto):
        body.initializer.extend(_dense(sparse) for sparse in body.sparse_initializer)
        del body.sparse_initializer[:]
    for node in body.node:
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("sparse_tensor"):
            node.attribute[0].CopyFrom(onnx.helper.make_attribute("value", _dense(node.attribute[0].sparse_tensor)))


def _dense(sparse: onnx.SparseTensorProto) -> onnx.TensorProto:
    if any(onnx.external_data_helper.uses_external_data(part) for part in (sparse.values, sparse.indices)):
        raise LoadError(f"Sparse weight {sparse.values.name!r} is in an external file. Export it as a dense weight.")
    values, indices = numpy_helper.to_array(sparse.values), numpy_helper.to_array(sparse.indices)
    if math.prod(sparse.dims) * values.itemsize > PROTOBUF_LIMIT:
        raise LoadError(f"Sparse weight {sparse.values.name!r} would take over 2 GB, since onnxlab holds it dense.")
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)] = values
    return numpy_helper.from_array(dense, sparse.values.name)
