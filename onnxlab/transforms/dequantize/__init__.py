"""Make quantized layers compute in float again."""

from collections.abc import Collection

import onnx_ir as ir

from onnxlab.errors import TransformError
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import remove_unread
from onnxlab.graph.walk import all_nodes, name_of
from onnxlab.infer.schemas import opset_of
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.dequantize.forms import is_dequantize, is_quantize, is_quantized, needs_pairs
from onnxlab.transforms.dequantize.naming import Counterparts, layers_of, own_names
from onnxlab.transforms.dequantize.operators import FloatForms, UnknownFormError
from onnxlab.transforms.dequantize.pairs import Pairs
from onnxlab.transforms.dequantize.weights import Weights

__all__ = ["dequantize", "own_names"]


def dequantize(model: ir.Model, nodes: Collection[str], reference: ir.Model | None) -> Changes:
    """An integer operator first becomes a float node between Q and DQ nodes. Then the needless pairs are removed."""
    if reference is not None and not set(map(name_of, model.graph.outputs)) & set(
        map(name_of, reference.graph.outputs)
    ):
        raise TransformError("`reference` shares no output with the model. Pass the model that was quantized.")
    fresh, counterparts, order = Namer.of(model), Counterparts(model, reference), list(all_nodes(model))
    meant = {name_of(node): layers_of(node) for node in order if node.name in nodes}
    chosen = {layer for layers in meant.values() for layer in layers}
    quantized = {node for node in order if is_quantized(node)}
    weights, opset = Weights(model, reference, counterparts, fresh), opset_of(model.opset_imports)
    float_forms, pairs = (
        FloatForms(order, weights, fresh, opset),
        Pairs({node for node in quantized - chosen if needs_pairs(node)}, weights, counterparts, fresh, opset),
    )

    outcomes: dict[ir.Node, tuple[bool, str, str]] = {}
    floats: dict[ir.Node, ir.Node] = {}
    for node in (node for node in order if node in chosen and node in quantized):
        try:
            floats[node] = float_forms.in_float(node)
        except UnknownFormError as error:
            outcomes[node] = False, f"Stays quantized: {error}.", "unknown_form"
    for node in (node for node in order if node in chosen and (is_quantize(node) or is_dequantize(node))):
        if pairs.remove(node):
            outcomes[node] = True, "Removed.", "removed"
        else:
            outcomes[node] = False, "Stays: it gives or takes integers.", "integer_interface"
    for node, replacement in floats.items():
        pairs.free(replacement, expanded=replacement is not node)
    for node, replacement in floats.items():
        if replacement is not node or replacement in pairs.freed:
            outcomes[node] = True, "Computes in float.", "dequantized"
        else:
            outcomes[node] = False, "Stays: its neighbours need its tensors quantized. Add them too.", "shared_pair"
    records = [Change(name_of(node), *outcomes[node]) for node in order if node in outcomes]
    records += [
        Change(name, False, "It is not quantized.", "unchanged")
        for name, found in meant.items()
        if not outcomes.keys() & found
    ]
    remove_unread([*pairs.skipped, *float_forms.made, *weights.made.values()])
    return Changes([*records, *weights.records, *pairs.records])
