"""What the side panel says about a model, a tensor, a node, or several."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.draw.markup import Html, aside, first, heading, join, line, page, table, tag
from onnxlab.draw.numbers import amount, compact, count, duration, error_text
from onnxlab.draw.pages import array_page, describe_value, finding
from onnxlab.draw.spread import spread_of, spread_picture
from onnxlab.graph.elements import Node, Tensor, attribute_text, dtype_name, shape_text
from onnxlab.graph.summary import byte_size, bytes_by_dtype
from onnxlab.graph.walk import all_nodes, bodies, constant_of, name_of
from onnxlab.widgets.history import Version
from onnxlab.widgets.links import node_link, tensor_link
from onnxlab.widgets.operator_docs import attribute_docs, operator_doc, schema_of

_MOST_ROWS = 16
_SPELLED_OUT = 8
_SAMPLE = 2**19  # Values of a weight. Reading more would make a click slow.
_HELP = "Click a node to inspect it, and double-click a group to open it. Press ? in the graph for all keys."


@dataclass(frozen=True)
class Inspector:
    """No page waits for shape inference: until that is done, shapes are the declared ones."""

    version: Version
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """How each node differs from another version."""
    reads_weights: bool = True
    whole: str | None = None
    """The weight to read all of."""

    def model(self) -> Html:
        return page(aside(_HELP), self._model())

    def _model(self) -> Iterator[Html]:
        model = self.version.model
        for title, tensors in (("Inputs", model.inputs), ("Outputs", model.outputs)):
            yield _section(title, [(join(tensor_link(tensor.name), " ", _type(tensor)),) for tensor in tensors])
        sizes = bytes_by_dtype(model._ir).most_common()
        yield _section("Weights and constants", [(dtype_name(dtype), byte_size(size)) for dtype, size in sizes])
        yield _operators(model.nodes)
        yield _section("File", list(_provenance(model._ir)))

    def several(self, nodes: Sequence[Node]) -> Html:
        values = {value for node in nodes[:20_000] for value in node._node.inputs if value is not None}
        size = sum(t.nbytes for t in map(constant_of, values) if t is not None and t.dtype is not ir.DataType.STRING)
        weights = f", which read {byte_size(size)} of weights" if len(nodes) <= 20_000 and size >= 1000 else ""
        working = [node for node in nodes if node.op != "Constant"]
        rows = [(node.op, node_link(node.name, node.name)) for node in working[:_MOST_ROWS]]
        title = line(tag("b", f"{count(len(nodes), 'node')} selected"), weights)
        return page(title, _operators(nodes), _section("Nodes", rows, len(nodes)))

    def node(self, node: Node) -> Html:
        schema = schema_of(self.version.model, node)
        parameters = ([], []) if schema is None else (schema.inputs, schema.outputs)
        return page(
            _title(node.op + (f" ({node.domain})" if node.domain else ""), node.name),
            map(finding, self._faults(node.name)),
            _section("Differences", [(note,) for note in self.notes.get(node.name, ())]),
            _section("Measured", list(self._measured(node.name))),
            self._attributes(node, attribute_docs(schema)),
            _section("Inputs", list(self._tensors(node.inputs, parameters[0], is_read=True))),
            _section("Outputs", list(self._tensors(node.outputs, parameters[1], is_read=False))),
            _section("Metadata", _metadata(node._node.metadata_props, node._node.doc_string)),
        )

    def doc(self, node: Node) -> Html:
        return page(operator_doc(schema_of(self.version.model, node)))

    def tensor(self, name: str) -> Html:
        tensor = self.version.model.tensor(name)
        source, readers = tensor._value.producer(), tensor._value.consumers()
        return page(
            _title(_type(tensor), name),
            self._contents(tensor),
            self._values(tensor),
            _section("Written by", [(source.op_type, node_link(name_of(source), name_of(source)))] if source else []),
            _section(
                "Read by", [(n.op_type, node_link(name_of(n), name_of(n))) for n in readers[:_MOST_ROWS]], len(readers)
            ),
        )

    def _faults(self, node: str) -> list[str]:
        model, report = self.version.model, self.version.report
        problems = [problem.message for problem in vars(model).get("_problems", ()) if problem.node == node]
        culprits = () if report is None else report.culprits
        return problems + [culprit.message for culprit in culprits if culprit.node == node]

    def _measured(self, node: str) -> Iterator[tuple[str, str]]:
        report, profile = self.version.report, self.version.profile
        for row in [] if report is None else report.tensors[report.tensors.node == node].to_dict("records")[:1]:
            yield "Error made", error_text(row["made"])
            yield "Error inherited", error_text(row["inherited"])
            faults = "".join(f", {row[key]:,} {word}" for key, word in (("n_nan", "NaN"), ("n_inf", "inf")) if row[key])
            yield "Values", f"{amount(row['min'])} to {amount(row['max'])}{faults}"
        if profile is not None and node in profile._fused:
            yield "Time", join("shared with ", node_link(profile._fused[node], profile._fused[node]))
        for kernel in [] if profile is None else profile.nodes[profile.nodes.node == node].to_dict("records")[:4]:
            yield "Launch" if kernel["launch_only"] else "Time", _kernel(kernel)

    def _attributes(self, node: Node, docs: Mapping[str, tuple[str, str]]) -> Html:
        """Those that are not set show their default. Each unfolds to its meaning."""
        values = {name: tag("b", self._attribute(node, name, value)) for name, value in node.attributes.items()}
        defaults = {name: default + (" (default)" if default != "unset" else "") for name, (default, _) in docs.items()}
        values |= {name: tag("i", text) for name, text in defaults.items() if name not in values}
        rows = (
            tag("details", tag("summary", tag("span", name), " ", value), aside(docs.get(name, ("", "No doc."))[1]))
            for name, value in values.items()
        )
        return join(heading("Attributes"), rows) if values else Html()

    def _attribute(self, node: Node, name: str, value: Any) -> str:
        if isinstance(value, np.ndarray):
            is_told = value.size <= (_SAMPLE if self.reads_weights else _SPELLED_OUT)
            return " = ".join(describe_value(value)) if is_told else attribute_text(node._node.attributes[name])
        if isinstance(value, tuple):
            inner = f"a subgraph of {count(len(value), 'node')}"
            return node_link(value[-1].name, inner) if value else inner
        return attribute_text(node._node.attributes[name])

    def _tensors(
        self, tensors: Sequence[Tensor | None], parameters: Sequence[Any], *, is_read: bool
    ) -> Iterator[tuple[str, str]]:
        for index, tensor in enumerate(tensors):
            parameter = parameters[min(index, len(parameters) - 1)] if parameters else None
            number = f"[{index - len(parameters) + 1}]" if len(parameters) <= min(index + 1, len(tensors) - 1) else ""
            role = tag("span", parameter.name + number, title=parameter.description) if parameter else str(index)
            if tensor is None or index >= _MOST_ROWS:
                yield role, "omitted"
                continue
            ends = self._sources(tensor._value) if is_read else tensor._value.consumers()
            links = [join(" ", node_link(name_of(end), end.op_type)) for end in ends[:_MOST_ROWS]]
            way = [
                " ←" if is_read else " →",
                *links,
                f" and {len(ends) - len(links):,} more" if len(ends) > len(links) else "",
            ]
            named = tag("div", tensor_link(tensor.name), class_="onnxlab-name")
            yield role, join(tag("b", _type(tensor)), way if ends else "", named, self._contents(tensor))

    def _sources(self, value: ir.Value) -> list[ir.Node]:
        """The node that writes `value` or, for the input of a body, those that hand it in."""
        model = self.version.model._ir
        if (producer := value.producer()) is not None or not value.is_graph_input() or value.graph is model.graph:
            return [*filter(None, [producer])]
        called = {id_ for id_, function in model.functions.items() if function.graph is value.graph}
        return [
            node
            for node in all_nodes(model)
            if node.op_identifier() in called or any(body is value.graph for _, body in bodies(node))
        ]

    def _values(self, tensor: Tensor) -> Html:
        constant = constant_of(tensor._value)
        if constant is None or constant.size <= _SPELLED_OUT or not self.reads_weights or _is_packed(constant):
            return Html()
        return tag("details", tag("summary", "Values"), array_page(constant.numpy()))

    def _contents(self, tensor: Tensor) -> Html:
        constant, most = constant_of(tensor._value), None if tensor.name == self.whole else _SAMPLE
        if constant is None or (constant.size > _SPELLED_OUT and not self.reads_weights):
            return Html()
        if most and _is_packed(constant):
            return tensor_link(tensor.name, f"Read its {constant.size:,} values")
        value = constant.numpy()
        if value.size <= _SPELLED_OUT or value.dtype.kind in "OSUc":
            return tag("div", "= ", describe_value(value)[1])
        spread = spread_of(value, most)
        rest = [f"From a sample of {spread.read:,}. ", tensor_link(tensor.name, f"Read all {value.size:,}")]
        is_sample = spread.read < value.size
        return join(spread_picture(spread, is_sample=is_sample), [aside(join(rest))] if is_sample else [])


def _is_packed(constant: ir.TensorProtocol) -> bool:
    """Whether it is large, and cannot be read in part."""
    return constant.dtype is not ir.DataType.STRING and constant.dtype.bitwidth < 8 and constant.size > 16 * _SAMPLE


def _kernel(row: Mapping[Any, Any]) -> Html:
    shared = f", for {count(len(row['covers']), 'node')}" if row["shared"] else ""
    work = [f"{compact(row['flops'])} FLOPs"] if row["flops"] > 0 else []
    work += [byte_size(int(row["bytes"]))] if row["bytes"] > 0 else []
    return join(f"{duration(row['time_ms'])} as {row['op']} on {row['device']}{shared}", aside(", ".join(work)))


def _title(what: str, name: str) -> Html:
    return line(tag("b", what, class_="onnxlab-subject"), tag("div", name))


def _section(title: str, rows: Sequence[tuple[str, ...]], total: int = 0) -> Html:
    rest = max(total, len(rows)) - len(rows[:_MOST_ROWS])
    more = aside(f"and {rest:,} more") if rest else ""
    return join(heading(title), table([""] * len(rows[0]), rows[:_MOST_ROWS]), more) if rows else Html()


def _operators(nodes: Sequence[Node]) -> Html:
    tally = Counter(node.op for node in nodes).most_common()
    return join(heading("Operators"), line(first([f"{op}\N{NO-BREAK SPACE}{n:,}" for op, n in tally], 200)))


def _provenance(model: ir.Model) -> Iterator[tuple[str, str]]:
    if model.producer_name:
        yield "Producer", f"{model.producer_name} {model.producer_version or ''}"
    opsets = first([f"{domain or 'ai.onnx'} {version}" for domain, version in model.opset_imports.items()], 8)
    yield "Format", f"IR {model.ir_version}; {opsets}"
    yield from _metadata(model.metadata_props, model.doc_string)


def _metadata(entries: Mapping[str, str], doc: str | None) -> list[tuple[str, str]]:
    texts = {**({"doc": doc} if doc else {}), **entries}
    return [(key[:80], text[:400] + ("…" if len(text) > 400 else "")) for key, text in texts.items()]


def _type(tensor: Tensor) -> str:
    dtype, shape = tensor._type_so_far
    first_part, *rest = (dtype + shape_text(shape)).split(",")
    return join(first_part, *(join(",", Html("<wbr>"), part) for part in rest))
