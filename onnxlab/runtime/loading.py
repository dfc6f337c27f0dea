"""Whether ONNX Runtime loads a model, asked without reading the large weights."""

import bisect
import copy
import re
from dataclasses import dataclass
from functools import cache

import onnx
import onnx_ir as ir
from onnx.helper import make_node, make_tensor_value_info

from onnxlab.errors import RunError
from onnxlab.graph.proto import PROTOBUF_LIMIT, to_proto
from onnxlab.graph.shelf import Shelf, drop_location, location_of, locations, proto_tensors
from onnxlab.graph.walk import all_nodes, name_of
from onnxlab.runtime.config import UNOPTIMIZED
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.failures import CrashError, NoKernelError, OutOfMemoryError
from onnxlab.runtime.initializers import lift_weights
from onnxlab.runtime.messages import plain
from onnxlab.runtime.session import Session

_LIMIT_OF_THE_RUNTIME = re.compile(
    "NOT_IMPLEMENTED|is not a registered function/op|official support for domain|Unsupported model IR version"
    "|Batchwise recurrent|Failed to construct locale|opset 7 or above|No Op registered"
)
_NAMED = re.compile(r"""(?:Name:'|with name '|[Nn]ode \(|Node:|node: ?'|node name: |node_name: |Node, \(")([^'")]+)""")


@dataclass(frozen=True)
class Refusal:
    node: ir.Node | None
    cause: str
    is_invalid: bool
    """False where this runtime only lacks a kernel, an operator or an opset, and another may take the model."""


def refusal(model: ir.Model) -> Refusal | None:
    """Why ONNX Runtime's CPU provider does not load the model, with its optimizer off."""
    proto = to_proto(model, shelf := Shelf())
    _feed_weights(proto)
    if sum(shelf[location].nbytes for location in locations(proto)) > PROTOBUF_LIMIT:
        return None
    for tensor in proto_tensors(proto):
        if location := location_of(tensor):  # A function's Constant, which no input can reach.
            drop_location(tensor)
            tensor.raw_data = bytes(shelf[location].nbytes)
    if (error := _failure(proto)) is None:
        return None
    text = str(error.__cause__)
    is_limit = isinstance(error, NoKernelError) or _LIMIT_OF_THE_RUNTIME.search(text)
    is_told = isinstance(error, NoKernelError | CrashError)
    cause = str(error) if is_told else " ".join(plain(error.__cause__ or error).split())
    node = named_node(model, text)
    if node is None and "during initialization" in text:
        name = _first_refused(proto)
        node = next((node for node in model.graph if node.name == name), None)
    return Refusal(node, f"{cause.rstrip('.')}.", not is_limit)


def _failure(proto: onnx.ModelProto) -> RunError | None:
    try:
        Session(copy.deepcopy(proto), CPU, UNOPTIMIZED)
    except OutOfMemoryError:  # That says nothing about the model.
        return None
    except RunError as error:
        return error
    return None


def _first_refused(proto: onnx.ModelProto) -> str:
    """A kernel that refuses its attributes does not say which node it is."""
    nodes, part = list(proto.graph.node), copy.deepcopy(proto)

    def fails(last: int) -> bool:
        del part.graph.node[:], part.graph.output[:]
        part.graph.node.extend(nodes[: last + 1])
        part.graph.output.extend(onnx.ValueInfoProto(name=name) for name in nodes[last].output if name)
        return _failure(part) is not None

    return nodes[bisect.bisect_left(range(len(nodes) - 1), True, key=fails)].name if nodes else ""


@cache
def newest_opset() -> int:
    """The last one that the installed ONNX Runtime loads."""
    for opset in range(onnx.defs.onnx_opset_version(), 7, -1):
        text = f'<ir_version: 8, opset_import: ["": {opset}]> g (float x) => (float y) {{ y = Neg (x) }}'
        if _failure(onnx.parser.parse_model(text)) is None:
            return opset
    return 7


def named_node(model: ir.Model, message: str) -> ir.Node | None:
    """The node that a message of ONNX Runtime is about. An If or a Loop comes before the node inside it."""
    nodes = {name_of(node): node for node in all_nodes(model)}
    names = (name for found in reversed(_NAMED.findall(message)) for name in (found, found.partition(" ")[0]))
    return next((nodes[name] for name in names if name in nodes), None)


def _feed_weights(proto: onnx.ModelProto) -> None:
    """Make the large weights of all graphs inputs of the main one."""
    lift_weights(proto)
    main, inputs = proto.graph, {info.name for info in proto.graph.input}
    for index in reversed(range(len(main.initializer))):
        if location_of(weight := main.initializer[index]):
            if weight.name not in inputs:
                main.input.append(make_tensor_value_info(weight.name, weight.data_type, weight.dims))
            del main.initializer[index]
    for node in main.node:
        if node.op_type == "Constant" and node.attribute and location_of(tensor := node.attribute[0].t):
            main.input.append(make_tensor_value_info(f"{node.output[0]}/fed", tensor.data_type, tensor.dims))
            node.CopyFrom(make_node("Identity", [main.input[-1].name], node.output, node.name))
