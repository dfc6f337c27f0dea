"""Hand a model's large weights to ONNX Runtime as files in memory, which spares the copies that a protobuf costs."""

import onnx
import onnx_ir as ir

from onnxlab.graph.names import proto_bodies, proto_subgraphs
from onnxlab.graph.proto import PROTOBUF_LIMIT
from onnxlab.graph.shelf import Shelf, location_of, locations, proto_tensors


def has_inner_weights(proto: onnx.ModelProto) -> bool:
    """Whether a subgraph or a function has an external location."""
    return len(proto_bodies(proto)) > 1 and locations(proto) != _main_locations(proto.graph)


def files_in_memory(proto: onnx.ModelProto, shelf: Shelf, has_inner: bool) -> dict[str, ir.TensorProtocol]:
    """The bytes for each external location that is left in `proto`.

    The runtime takes such files only for the main graph. So any other weight goes into `proto` or, if they are too
    large for that, from its subgraph to the main graph.
    """
    main = _main_locations(proto.graph)
    if not has_inner:
        return {location: shelf[location] for location in main}
    if sum(shelf[location].nbytes for location in locations(proto) - main) > PROTOBUF_LIMIT:
        lift_weights(proto)
        main = _main_locations(proto.graph)
    shelf.fill(tensor for tensor in proto_tensors(proto) if location_of(tensor) not in main)
    return {location: shelf[location] for location in main}


def _main_locations(graph: onnx.GraphProto) -> set[str]:
    constants = (node.attribute[0].t for node in graph.node if node.op_type == "Constant" and node.attribute)
    return set(filter(None, map(location_of, (*graph.initializer, *constants))))


def lift_weights(proto: onnx.ModelProto) -> None:
    """Move those of subgraphs to the main graph. An Identity stays, since a subgraph may not return an outer tensor."""
    main = proto.graph

    def lifted(tensor: onnx.TensorProto, name: str) -> onnx.NodeProto:
        main.initializer.append(tensor)
        main.initializer[-1].name = f"{name}/lifted"
        return onnx.helper.make_node("Identity", [f"{name}/lifted"], [name])

    pending = [graph for node in main.node for graph in proto_subgraphs(node)]
    for graph in pending:
        pending += [inner for node in graph.node for inner in proto_subgraphs(node)]
        for node in graph.node:
            if node.op_type == "Constant" and node.attribute and location_of(node.attribute[0].t):
                node.CopyFrom(lifted(node.attribute[0].t, node.output[0]))
        for index in reversed(range(len(graph.initializer))):
            if location_of(weight := graph.initializer[index]):
                graph.node.insert(0, lifted(weight, weight.name))
                del graph.initializer[index]
