"""What ONNX says about an operator and its attributes, at a model's opset."""

import inspect
import re
from functools import cache

import onnx
import onnx_ir as ir

from onnxlab.draw.markup import Html, heading, join, tag
from onnxlab.graph.elements import Node, attribute_text
from onnxlab.infer.schemas import onnx_schema, opset_of
from onnxlab.model import Model


def schema_of(model: Model, node: Node) -> onnx.defs.OpSchema | None:
    return onnx_schema(node.domain, node.op, opset_of(model._ir.opset_imports, node.domain))


@cache
def operator_doc(schema: onnx.defs.OpSchema | None) -> Html:
    if schema is None or not schema.doc:
        return Html()
    title = heading(f"{schema.name}, as of opset {schema.since_version}")
    return join(title, tag("div", _unwrapped(schema.doc), class_="onnxlab-doc"))


@cache
def attribute_docs(schema: onnx.defs.OpSchema | None) -> dict[str, tuple[str, str]]:
    """The default and the meaning of each."""

    def default(proto: onnx.AttributeProto) -> str:
        return attribute_text(ir.serde.deserialize_attribute(proto) if proto.type else None)

    attributes = {} if schema is None else schema.attributes
    return {name: (default(a.default_value), _unwrapped(a.description)) for name, a in attributes.items()}


def _unwrapped(doc: str) -> str:
    """Without Markdown's bold, quotes and links, and without the line breaks inside sentences. Code keeps its own."""
    parts = re.sub(r"\*\*(\w[^*]*)\*\*|\[([^]]+)\]\((?:http|[^)]+\.md)[^)]*\)", r"\1\2", inspect.cleandoc(doc)).split(
        "```"
    )
    prose = r"(?<=\S) *\n(?=[\w`(\"'])"
    return "".join(part if i % 2 else re.sub(prose, " ", part).replace("`", "") for i, part in enumerate(parts))
