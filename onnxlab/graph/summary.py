"""A model in one line."""

from collections import Counter

import onnx_ir as ir

from onnxlab.graph.walk import all_graphs, all_nodes, constant_of, defined_values


def bytes_by_dtype(model: ir.Model) -> Counter[ir.DataType]:
    """The size of the weights and the Constants."""
    sizes: Counter[ir.DataType] = Counter()
    for graph in all_graphs(model):
        for tensor in map(constant_of, defined_values(graph)):
            if tensor is not None and tensor.dtype is not ir.DataType.STRING:
                sizes[tensor.dtype] += tensor.nbytes
    return sizes


def byte_size(size: int) -> str:
    unit, scale = next(((u, s) for u, s in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)) if size >= 0.9995 * s), ("B", 1))
    return f"{size / scale:.3g} {unit}"


def summary(model: ir.Model) -> str:
    count, size = sum(1 for _ in all_nodes(model)), bytes_by_dtype(model).total()
    weights = f"{byte_size(size)} of weights"
    opset = model.opset_imports.get("") or model.opset_imports.get("ai.onnx")
    return f"{count:,} node{'' if count == 1 else 's'}, {weights}" + (f", opset {opset}" if opset else "")
