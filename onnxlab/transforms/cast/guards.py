"""Keep ONNX Runtime from fusing a spelled-out LayerNorm across a Cast.

From opset 17 on, its optimizer swallows the Casts before and inside the pattern, and then refuses its own fused node
if that leaves the input and the scale with two types. A Concat of one tensor hides the Cast. An Identity would be
removed first.
"""

from collections.abc import Iterator, Mapping

import onnx_ir as ir

from onnxlab.graph.builder import scope_metadata
from onnxlab.graph.names import Namer
from onnxlab.graph.walk import all_nodes, is_op, name_of
from onnxlab.infer.schemas import opset_of
from onnxlab.transforms.changes import Change

_SUFFIX = "_guard"


def remove_guards(model: ir.Model) -> set[str]:
    """Gives their names. Those that are still needed come back under them."""
    removed = set()
    for node in [node for node in all_nodes(model) if is_op(node, "Concat") and name_of(node).endswith(_SUFFIX)]:
        source = _made_by(node.inputs[0], "Cast") if len(node.inputs) == 1 else None
        if source is not None and node.graph is not None and not node.outputs[0].is_graph_output():
            node.outputs[0].replace_all_uses_with(source.outputs[0])
            node.graph.remove(node, safe=True)
            removed.add(name_of(node))
    return removed


def add_guards(model: ir.Model, dtypes: Mapping[ir.Value, ir.DataType], fresh: Namer) -> Iterator[Change]:
    products = [node for node in all_nodes(model) if is_op(node, "Mul")] if opset_of(model.opset_imports) >= 17 else []
    for value in (value for node in products for value in node.inputs):
        casts = _casts_in_norm(value)
        if value is not None and casts and dtypes.get(casts[-1].inputs[0] or value) != dtypes.get(value):
            cast, name = casts[0], fresh(name_of(casts[0]) + _SUFFIX)
            uses = cast.outputs[0].uses()
            guard = ir.node("Concat", cast.outputs, {"axis": 0}, name=name, metadata_props=scope_metadata(cast))
            guard.outputs[0].name = fresh(name_of(cast.outputs[0]) + _SUFFIX)
            cast.append(guard)
            for reader, index in uses:
                reader.replace_input_with(index, guard.outputs[0])
            yield Change(name, True, "Added, or ONNX Runtime would fuse a LayerNorm into a node of two types.")


def _made_by(value: ir.Value | None, op: str) -> ir.Node | None:
    node = None if value is None else value.producer()
    return node if node is not None and is_op(node, op) and node.inputs else None


def _casts_in_norm(value: ir.Value | None) -> list[ir.Node]:
    """If `value` is `(x - mean(x)) / sqrt(...)`, the Casts on the way back from it to x, and one before x."""
    casts = []
    for op, second in (("Div", "Sqrt"), ("Sub", "ReduceMean")):
        if (cast := _made_by(value, "Cast")) is not None:
            casts.append(cast)
            value = cast.inputs[0]
        if (node := _made_by(value, op)) is None or _made_by(node.inputs[-1], second) is None:
            return []
        value = node.inputs[0]
    return casts + [cast for cast in [_made_by(value, "Cast")] if cast is not None]
