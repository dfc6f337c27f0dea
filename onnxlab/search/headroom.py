"""The nodes that touch a tensor which comes near overflow, where an overflow would do harm."""

import math
from collections.abc import Callable, Mapping

import networkx as nx
import onnx_ir as ir

from onnxlab.accuracy.calibration import Peak
from onnxlab.errors import RunError
from onnxlab.formats import float_format
from onnxlab.graph.elements import dtype_name
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder
from onnxlab.graph.walk import all_graphs, all_nodes, bodies, defined_values, is_op, name_of
from onnxlab.infer.type_text import element
from onnxlab.reports.findings import Finding
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.half_kernels import hidden_peaks
from onnxlab.search.pieces import Edit, Pieces

_MOST_TRIALS = 12
_MOST_HEADROOM = 128


def nodes_near_overflow(
    pieces: Pieces, peaks: Mapping[str, Peak], dtype: ir.DataType, headroom: float, allowed: float
) -> dict[str, Finding]:
    """Each with the reason. A mask that reaches -inf harms nothing, so each overflow is first tried in float32."""
    end = float_format(dtype).max
    seen = (value for graph in all_graphs(pieces.model) for value in defined_values(graph) if value.name in peaks)
    steep = _after_exponentials(pieces.model, peaks, headroom, end)
    values = [value for value in seen if peaks[name_of(value)].size * steep.get(value, headroom) > end]
    holders = {body: name_of(node) for node in all_nodes(pieces.model) for _, body in bodies(node)}
    margins = {name_of(value): steep.get(value, headroom) for value in values}
    dtypes = {name_of(value): element(pieces.types.get(value)) or ir.DataType.FLOAT for value in values}

    def force_overflow(model: ir.Model, names: frozenset[str]) -> None:
        """Scaling up and down again turns what passes the limit into inf."""
        fresh = Namer.of(model)
        for node in list(all_nodes(model)):
            for index, value in enumerate(node.inputs):
                if value is not None and value.name in names:
                    build, carrier = Builder(node, fresh), dtypes[value.name]
                    factor = build.constant(float_format(carrier).max / end * margins[value.name], carrier.numpy().type)
                    node.replace_input_with(index, build.op("Div", build.op("Mul", value, factor), factor))

    def is_harmless(names: set[str], sample: int) -> bool:
        try:
            return pieces.trial(sample, Edit(force_overflow, tensors=names)) <= allowed
        except OutOfMemoryError:
            raise
        except RunError:  # Some models run only as a whole.
            return False

    reasons: dict[str, Finding] = {}
    # Those that are most likely harmless get the trials.
    clusters = sorted(_clusters(values), key=lambda cluster: not all(peaks[name_of(v)].is_negative for v in cluster))
    for position, cluster in enumerate(clusters):
        names = set(map(name_of, cluster))
        if position < _MOST_TRIALS and not any(value.is_graph_output() for value in cluster):
            samples = sorted({peaks[name].sample for name in names})[:2]
            if all(is_harmless(names, sample) for sample in samples):
                continue
        for value in cluster:
            figures = {"tensor": value.name, "peak": peaks[name_of(value)].size, "headroom": margins[name_of(value)]}
            figures |= {"format": dtype_name(dtype), "limit": end}
            for reader in (name_of(reader) for reader in value.consumers() if not is_op(reader, "Shape", "Size")):
                reasons.setdefault(reader, Finding("input_too_large", reader, **figures))
            if (producer := value.producer()) is not None:
                reasons[name_of(producer)] = Finding("result_too_large", name_of(producer), **figures)
            if value.graph in holders and (value.is_graph_input() or value.is_graph_output()):
                reasons.setdefault(holders[value.graph], Finding("carries_too_large", holders[value.graph], **figures))
    return reasons


def _after_exponentials(
    model: ir.Model, peaks: Mapping[str, Peak], headroom: float, end: float
) -> dict[ir.Value, float]:
    """More headroom for an Exp, whose result is squared when its input doubles, and for the large tensors after it."""
    found: dict[ir.Value, float] = {}
    for node in all_nodes(model):
        factor = max((found.get(value, 0) for value in node.inputs if value is not None), default=0)
        for value in (value for value in node.outputs if value.name in peaks):
            if is_op(node, "Exp") and (peak := peaks[name_of(value)].size) > 1:
                factor = math.exp(min((headroom - 1) * math.log(peak), math.log(_MOST_HEADROOM)))
            if factor > headroom and peaks[name_of(value)].size * factor > end:
                found[value] = round(factor, 1)
    return found


def _clusters(values: list[ir.Value]) -> list[list[ir.Value]]:
    """Tensors that are computed from one another are tried, and kept, together."""
    links: nx.Graph[int] = nx.empty_graph(len(values))
    position = {value: index for index, value in enumerate(values)}
    for index, value in enumerate(values):
        sources = () if (node := value.producer()) is None else node.inputs
        links.add_edges_from((index, position[source]) for source in sources if source in position)
    return [[values[index] for index in sorted(part)] for part in sorted(nx.connected_components(links), key=min)]


def reductions_near_overflow(
    model: ir.Model,
    peaks: Mapping[str, Peak],
    size_of: Callable[[ir.Value], int | None],
    dtype: ir.DataType,
    headroom: float,
) -> dict[str, Finding]:
    """Those whose CUDA kernel holds a sum or a count in 16 bits, which no tensor shows."""
    end, reasons = float_format(dtype).max, {}
    for node in (node for node in all_nodes(model) if not node.domain and hidden_peaks(node.op_type, 1, 1)):
        source, result = node.inputs[0], node.outputs[0]
        if source is None or result.name not in peaks or not (terms := size_of(source)):
            continue
        hidden = hidden_peaks(node.op_type, terms / (size_of(result) or 1), peaks[name_of(result)].size)
        what = "count" if hidden.get("count", 0) > end else "sum"
        if hidden[what] * headroom > end:
            figures = {"peak": hidden[what], "headroom": headroom, "format": dtype_name(dtype), "limit": end}
            reasons[name_of(node)] = Finding("sum_too_large", name_of(node), what=what, **figures)
    return reasons
