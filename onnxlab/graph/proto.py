"""Between ONNX's protobuf and onnx-ir, carrying over what onnx-ir cannot hold."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
from onnx import numpy_helper

from onnxlab.errors import LoadError
from onnxlab.formats.arrays import Array
from onnxlab.graph.bulk import in_bulk
from onnxlab.graph.names import Body, make_names_unique, proto_bodies
from onnxlab.graph.shelf import Shelf, proto_tensors
from onnxlab.graph.weight_files import WeightFiles
from onnxlab.graph.weights import adopt_weights

PROTOBUF_LIMIT = 2**31 - 2**26
"""Bytes of weights that fit in one protobuf message, leaving room for the graph."""

REPEATS = "onnxlab.repeats"
"""On a model as it was read: the names that its file has twice. No copy has them."""
TRAINING = "onnxlab.training_info"
"""The key in `graph.meta` of the serialized training infos."""

_MAP_DOMAIN = "onnxlab.map"


def light_copy(model: ir.Model) -> ir.Model:
    """A copy through a protobuf, which unlike a clone also works for a broken graph. It shares the large weights."""
    shelf = Shelf()
    copy = from_proto(to_proto(model, shelf), shelf=shelf)
    copy.graph.meta.update(model.graph.meta)
    return copy


@in_bulk()
def from_proto(
    proto: onnx.ModelProto, path: Path | None = None, shelf: Mapping[str, ir.TensorProtocol | Array] = {}
) -> ir.Model:
    """Take over `proto`, which is changed on the way. Its external weights are beside `path`, or on `shelf`."""
    bodies = proto_bodies(proto)
    for body in bodies:
        _densify(body)
    for type_ in _innermost_types(bodies):
        if type_.HasField("map_type"):  # scikit-learn's classifiers end in one.
            hidden = type_.map_type.SerializeToString().hex()
            type_.opaque_type.domain, type_.opaque_type.name = _MAP_DOMAIN, hidden
    _require_positions(proto)
    repeats = make_names_unique(proto)
    model = ir.serde.deserialize_model(proto)
    model.meta[REPEATS] = repeats
    model.graph.meta[TRAINING] = [info.SerializeToString() for info in proto.training_info]
    adopt_weights(model, WeightFiles(path), shelf)
    return model


@in_bulk()
def to_proto(model: ir.Model, shelf: Shelf | None = None) -> onnx.ModelProto:
    """Serialize `model`. With `shelf`, the large weights go there, and are not read."""
    if shelf is None:
        proto = to_proto(model, shelf := Shelf())
        shelf.fill(proto_tensors(proto))
        return proto
    proto = ir.serde.serialize_model(shelf.view(model))
    for info in model.graph.meta.get(TRAINING, ()):
        proto.training_info.add().ParseFromString(info)
    for type_ in _innermost_types(proto_bodies(proto)):
        if type_.opaque_type.domain == _MAP_DOMAIN:
            type_.map_type.ParseFromString(bytes.fromhex(type_.opaque_type.name))
    return proto


def _require_positions(proto: onnx.ModelProto) -> None:
    for tensor in proto_tensors(proto):
        for entry in tensor.external_data:
            if entry.key in ("offset", "length") and not entry.value.isdecimal():
                raise LoadError(
                    f"Weight {tensor.name!r} has {entry.value!r} as its `{entry.key}`, which must be a number of "
                    "bytes. Export the model again."
                )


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
