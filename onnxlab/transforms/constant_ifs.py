"""Replace an If whose condition is constant by the branch that it takes."""

import onnx_ir as ir

from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder, move_nodes, remove_node, replace_value
from onnxlab.graph.walk import all_nodes, bodies, is_op, name_of
from onnxlab.infer.facts import Fact
from onnxlab.infer.folding import fold
from onnxlab.infer.schemas import opset_of
from onnxlab.transforms.site import Known


def inline_constant_ifs(model: ir.Model, known: Known) -> bool:
    """Whether there was one. An inner If comes before the one that holds it."""
    fresh, opset, found = Namer.of(model), opset_of(model.opset_imports), False
    for node in reversed([node for node in all_nodes(model) if is_op(node, "If")]):
        if (condition := node.inputs[0]) is None:
            continue
        tensor = known.get(name_of(condition), Fact()).const_value
        value = fold(condition, opset, with_defaults=False) if tensor is None else tensor.numpy()
        branch = None if value is None else dict(bodies(node)).get("then_branch" if value.any() else "else_branch")
        if branch is not None:
            _inline(node, branch, fresh, in_function=any(node.graph is f.graph for f in model.functions.values()))
            found = True
    return found


def _inline(node: ir.Node, branch: ir.Graph, fresh: Namer, *, in_function: bool) -> None:
    graph, build = node.graph, Builder(node, fresh)
    assert graph is not None
    weights = list(branch.initializers.values())
    if in_function:  # It can have no initializers.
        for weight in weights:
            weight.replace_all_uses_with(build.op("Constant", value=weight.const_value), replace_graph_outputs=True)
    results = move_nodes(branch, node)
    branch.initializers.clear()
    if not in_function:
        for weight in weights:
            graph.register_initializer(weight)
    for old, result in zip(node.outputs, results, strict=True):
        replace_value(old, build.op("Identity", result))
    remove_node(node)
