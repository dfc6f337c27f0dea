"""Shapes of the ai.onnx.ml operators for which ONNX has no inference, as ONNX Runtime gives them."""

import onnx_ir as ir


def ml_shapes(node: ir.Node) -> list[ir.Shape]:
    """`node` reads facts."""
    source = node.inputs[0] if node.domain == "ai.onnx.ml" and node.inputs else None
    if source is None or source.shape is None:
        return []
    if node.op_type in ("Scaler", "Normalizer", "Imputer", "Binarizer"):
        return [source.shape]
    rows = source.shape[0] if len(source.shape) > 1 else 1
    columns = {
        "LinearRegressor": node.attributes.get_int("targets", 1),
        "SVMRegressor": 1,
        "FeatureVectorizer": sum(node.attributes.get_ints("inputdimensions", [0])) or None,
    }
    if node.op_type == "SVMClassifier":
        return [ir.Shape([rows]), ir.Shape([rows, None])]
    return [ir.Shape([rows, columns[node.op_type]])] if node.op_type in columns else []
