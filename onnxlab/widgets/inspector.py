"""What the side panel says about a model, a node, or several."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from onnxlab.draw.markup import Html, aside, first, join, line, page, table, tag
from onnxlab.draw.numbers import amount, count, duration, error_text
from onnxlab.draw.pages import describe_value
from onnxlab.graph.elements import Node, Tensor, shape_text
from onnxlab.infer.schemas import onnx_schema, opset_of
from onnxlab.model import Model
from onnxlab.widgets.history import Version

_MOST_ROWS = 16
_LARGEST_READ = 2**22  # Values of a weight. Describing more would make a click slow.
_HELP = (
    "Click a node to inspect it, and double-click a group to open it. Shift-click and shift-drag select more. "
    "Drag to pan; Ctrl and the wheel zoom."
)


def inspector_page(version: Version, nodes: Sequence[Node]) -> Html:
    if not nodes:
        return page(_model(version.model), aside(_HELP))
    return page(_node(version, nodes[0]) if len(nodes) == 1 else _several(nodes))


def _heading(text: str) -> Html:
    return tag("div", text, class_="onnxlab-heading")


def _section(title: str, rows: Sequence[tuple[str, ...]]) -> Html:
    more = aside(f"and {len(rows) - _MOST_ROWS:,} more") if len(rows) > _MOST_ROWS else ""
    return join(_heading(title), table([""] * len(rows[0]), rows[:_MOST_ROWS]), more) if rows else Html()


def _operators(nodes: Sequence[Node]) -> Html:
    tally = Counter(node.op for node in nodes).most_common()
    return join(_heading("Operators"), line(first([f"{op}\N{NO-BREAK SPACE}{n:,}" for op, n in tally], _MOST_ROWS)))


def _model(model: Model) -> Iterator[Html]:
    """With the declared types, because inferring shapes takes too long for the first picture."""
    for title, tensors in (("Inputs", model.inputs), ("Outputs", model.outputs)):
        types = ((_dtype(tensor) + shape_text(tensor._declared_shape)).replace(",", ", ") for tensor in tensors)
        yield _section(title, [(join(tag("b", t.name), " ", type_),) for t, type_ in zip(tensors, types, strict=True)])
    yield _operators(model.nodes)


def _several(nodes: Sequence[Node]) -> Iterator[Html]:
    yield line(tag("b", f"{count(len(nodes), 'node')} selected"))
    yield _operators(nodes)
    yield _section("Nodes", [(node.op, node.name) for node in nodes])


def _node(version: Version, node: Node) -> Iterator[Html]:
    schema = onnx_schema(node.domain, node.op, opset_of(version.model._ir.opset_imports, node.domain))
    yield line(tag("b", node.op), f" ({node.domain})" * bool(node.domain), tag("div", node.name))
    yield _section("Measured", list(_measured(version, node.name)))
    yield _section("Attributes", [(name, _attribute(node, name, value)) for name, value in node.attributes.items()])
    yield _section("Inputs", list(_tensors(node.inputs, [] if schema is None else schema.inputs)))
    yield _section("Outputs", list(_tensors(node.outputs, [] if schema is None else schema.outputs)))
    if schema is not None and schema.doc:
        yield _heading(f"{node.op}, as of opset {schema.since_version}")
        yield tag("div", _unwrapped(schema.doc), class_="onnxlab-doc")


def _unwrapped(doc: str) -> str:
    """Without Markdown's bold and links, and without the line breaks inside sentences. Code keeps its own."""
    parts = re.sub(r"\*\*(\w[^*]*)\*\*|\[([^]]+)\]\([^)]+\.md[^)]*\)", r"\1\2", inspect.cleandoc(doc)).split("```")
    return "".join(part if i % 2 else re.sub(r"(?<=\S) *\n(?=[\w`(\"'])", " ", part) for i, part in enumerate(parts))


def _measured(version: Version, node: str) -> Iterator[tuple[str, str]]:
    if version.report is not None:
        for row in version.report.tensors.query("node == @node").to_dict("records")[:1]:
            yield "Error made", error_text(row["made"])
            yield "Error inherited", error_text(row["inherited"])
            faults = "".join(f", {row[key]:,} {word}" for key, word in (("n_nan", "NaN"), ("n_inf", "inf")) if row[key])
            yield "Values", f"{amount(row['min'])} to {amount(row['max'])}{faults}"
    if version.profile is not None and len(kernels := version.profile.nodes.query("node == @node")):
        yield "Time", f"{duration(kernels.time_ms.sum())} as {', '.join(kernels.op)} on {kernels.device.iloc[0]}"


def _dtype(tensor: Tensor) -> str:
    return "?" if tensor.dtype is None else "string" if tensor.dtype.kind == "O" else tensor.dtype.name


def _tensors(tensors: Sequence[Tensor | None], parameters: Sequence[Any]) -> Iterator[tuple[str, str]]:
    for index, tensor in enumerate(tensors):
        role = parameters[min(index, len(parameters) - 1)].name if parameters else str(index)
        if tensor is None:
            yield role, "omitted"
            continue
        value = tensor.value
        contents = (
            "" if value is None else " (weight)" if value.size > _LARGEST_READ else f" = {describe_value(value)[1]}"
        )
        yield role, join(tag("b", _dtype(tensor) + shape_text(tensor.shape)), contents, aside(tensor.name))


def _attribute(node: Node, name: str, value: Any) -> str:
    if isinstance(value, np.ndarray):
        return " = ".join(describe_value(value))
    if isinstance(value, tuple):
        return f"a subgraph of {count(len(value), 'node')}"
    if isinstance(value, list):
        return f"[{first([_attribute(node, '', item) for item in value[:64]] + [''] * (len(value) - 64), 64)}]"
    if not node.domain and name in ("to", "dtype") and value in onnx.TensorProto.DataType.values():
        return f"{value} ({onnx.TensorProto.DataType.Name(value)})"
    return f"{value:.7g}" if isinstance(value, float) else str(value)[:400]
