"""What old IR versions and opsets demand of constants."""

import onnx_ir as ir

from onnxlab.graph.walk import constant_of, is_op, nested_graphs

_CONSTANT_TYPES_BEFORE_9 = (ir.DataType.FLOAT16, ir.DataType.FLOAT, ir.DataType.DOUBLE)


def leave_ir3(model: ir.Model) -> None:
    """IR version 3 lists every initializer as an input. From version 4 on that would mean that it is no constant."""
    if model.ir_version < 4:
        model.ir_version = 4
        for graph in nested_graphs(model.graph):
            graph.inputs[:] = [value for value in graph.inputs if not value.is_initializer()]


def lift_integer_constants(model: ir.Model) -> None:
    """Make initializers of them. Before opset 9 a Constant node holds floats only."""
    for graph in list(nested_graphs(model.graph)):
        for node in [node for node in graph if is_op(node, "Constant") and not node.outputs[0].is_graph_output()]:
            old = node.outputs[0]
            if (tensor := constant_of(old)) is not None and tensor.dtype not in _CONSTANT_TYPES_BEFORE_9:
                leave_ir3(model)
                weight = ir.Value(name=old.name, type=ir.TensorType(tensor.dtype), const_value=tensor)
                old.replace_all_uses_with(weight)
                graph.remove(node, safe=True)
                graph.register_initializer(weight)
