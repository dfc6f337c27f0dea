"""The values that an operator's text attributes may have. ONNX's checker takes any, and a runtime may guess."""

import re
from functools import cache

import onnx_ir as ir

from onnxlab.errors import suggestion
from onnxlab.infer.causes import NodeError
from onnxlab.infer.schemas import onnx_schema

_WORDS = {
    "activation": "silu swish none",
    "aggregate_function": "AVERAGE SUM MIN MAX",
    "approximate": "none tanh",
    "auto_pad": "NOTSET SAME_UPPER SAME_LOWER VALID",
    "case_change_action": "LOWER UPPER NONE",
    "cast_to": "TO_FLOAT TO_STRING TO_INT64",
    "coordinate_transformation_mode": "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
    "tf_half_pixel_for_nn tf_crop_and_resize output_half_pixel",
    "direction": "forward reverse bidirectional LEFT RIGHT",
    "keep_aspect_ratio_policy": "stretch not_larger not_smaller",
    "kernel_type": "LINEAR POLY RBF SIGMOID",
    "map_form": "DENSE SPARSE",
    "nearest_mode": "round_prefer_floor round_prefer_ceil floor ceil",
    "nodes_modes": "BRANCH_LEQ BRANCH_LT BRANCH_GTE BRANCH_GT BRANCH_EQ BRANCH_NEQ LEAF",
    "norm": "MAX L1 L2",
    "padding_mode": "zeros border reflection",
    "pixel_format": "RGB BGR Grayscale",
    "post_transform": "NONE SOFTMAX LOGISTIC SOFTMAX_ZERO PROBIT",
    "round_mode": "up down nearest",
    "update_rule": "linear gated delta gated_delta",
    "mode": "nearest linear cubic constant reflect edge wrap DCR CRD avg max circular TF IDF TFIDF nesterov standard",
    "reduction": "none add mul max min sum mean",
}
"""By the attribute's name, for all operators and opsets together."""


@cache
def choices(domain: str, op: str, opset: int, attribute: str) -> tuple[str, ...]:
    """Empty for free text. Only its description says which of the words an attribute takes at an opset."""
    schema = onnx_schema(domain, op, opset)
    if schema is None or attribute not in schema.attributes:
        return ()
    if attribute == "mode" and (op, schema.since_version) in (("GridSample", 16), ("Upsample", 1)):
        return ("nearest", "bilinear", "bicubic")[: 2 + (op == "GridSample")]
    if (op, attribute) == ("TensorScatter", "mode"):
        return "linear", "circular"
    described = set(re.findall(r"\w+", schema.attributes[attribute].description))
    return tuple(word for word in _WORDS.get(attribute, "").split() if word in described)


def require_choices(node: ir.Node, opset: int) -> None:
    for name, attribute in node.attributes.items():
        if attribute.type in (ir.AttributeType.STRING, ir.AttributeType.STRINGS):
            allowed = choices(node.domain, node.op_type, opset, name)
            for value in [attribute.value] if attribute.type is ir.AttributeType.STRING else attribute.value:
                # Old exporters write an empty auto_pad, which runtimes take for NOTSET.
                if allowed and value not in allowed and (name, value) != ("auto_pad", ""):
                    raise NodeError(
                        "attribute_value",
                        f"Its {name} is {value!r}, and opset {opset} has {', '.join(allowed)}."
                        f"{suggestion(str(value), allowed)}",
                    )
