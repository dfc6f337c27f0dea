"""Floats that compute sizes, scales and indices. They must stay exact: float16 has no odd integer above 2048."""

from collections.abc import Collection

import onnx_ir as ir

from onnxlab.graph.walk import constant_of, is_op
from onnxlab.infer.dtypes import ValueTypes
from onnxlab.infer.ties import Use
from onnxlab.infer.type_text import FLOATS, element
from onnxlab.transforms.cast.groups import Group, is_bridge
from onnxlab.transforms.cast.scales import needs_its_scale

# The inputs whose values decide the shape of an operator's output.
_SIZING = {"Resize": (1, 2), "Upsample": (1,), "Range": (0, 1, 2), "OneHot": (0, 1)}
# A layer of the network is no shape arithmetic, even if all that it predicts is a length.
_LAYERS = ("MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose", "LSTM", "GRU", "RNN", "Attention")
_INDICES = (ir.DataType.INT32, ir.DataType.INT64)


def exact_groups(model: ir.Model, groups: list[Group], types: ValueTypes, dtype: ir.DataType) -> set[Group]:
    """The groups that lead to a size, an index or a scale that `dtype` cannot hold.

    Those that involve data count only if they serve nothing else.
    """
    flow = _Flow(model, groups, types)
    sizing = {
        group
        for group in groups
        if any(_is_sizing(use) or needs_its_scale(use, types, model.opset_imports, dtype) for use in group.reads)
    }
    exact = flow.feeding(sizing, {group for group in groups if not _is_layer(group)})
    pending = list(exact)
    while pending:
        group = pending.pop()
        if group in exact and group not in sizing and group in flow.data and not flow.serves_only(group, exact):
            exact.remove(group)
            pending += flow.sources(group)
    return flow.feeding(sizing, exact)


def _is_sizing(use: Use) -> bool:
    node = use.owner
    return isinstance(node, ir.Node) and node.domain == "" and use.position in _SIZING.get(node.op_type, ())


def _is_layer(group: Group) -> bool:
    weights = (constant_of(use.value) for use in group.reads)
    return is_op(group.node, *_LAYERS) or any(w is not None and len(w.shape) > 1 and w.size > 64 for w in weights)


class _Flow:
    """How floats pass from group to group."""

    def __init__(self, model: ir.Model, groups: list[Group], types: ValueTypes) -> None:
        self._groups, self._types = groups, types
        self._writer = {value: group for group in groups for value in group.writes}
        self._readers: dict[Group, list[Group]] = {group: [] for group in groups}
        self._reader_at = {use: group for group in groups for use in group.reads}
        self._siblings: dict[ir.Node, list[Group]] = {}
        for group in groups:
            self._siblings.setdefault(group.node, []).append(group)
        for group in groups:
            for source in self.sources(group):
                self._readers[source].append(group)

        fed = {value for value in model.graph.inputs if not value.is_initializer()}
        pending = [g for g in groups if _is_layer(g) or any(self._origin(use.value) in fed for use in g.reads)]
        self.data: set[Group] = set()
        """The groups that depend on the values of a float input, or on a layer."""
        while pending:
            if (group := pending.pop()) not in self.data:
                self.data.add(group)
                pending += self._readers[group]

    def _origin(self, value: ir.Value) -> ir.Value:
        while is_bridge(producer := value.producer(), self._types):
            assert producer is not None and producer.inputs[0] is not None
            value = producer.inputs[0]
        return value

    def sources(self, group: Group) -> list[Group]:
        read = [use.value for use in group.reads]
        if is_op(group.node, "Cast", "CastLike"):
            read += filter(None, group.node.inputs[:1])
        found = [self._writer[origin] for value in read if (origin := self._origin(value)) in self._writer]
        # A group with no output, such as the exponent of a Pow, feeds the node's other groups.
        return found + [other for other in self._siblings[group.node] if group.writes and not other.writes]

    def _uses(self, value: ir.Value) -> list[Use]:
        uses = (
            [Use(value.graph, list(value.graph.outputs).index(value))]
            if value.is_graph_output() and value.graph
            else []
        )
        for node, index in value.uses():
            if is_bridge(node, self._types):
                uses += self._uses(node.outputs[0])
            elif not is_op(node, "Shape", "Size"):
                uses.append(Use(node, index))
        return uses

    def _ends_in_integer(self, group: Group, use: Use) -> bool:
        """A Cast to an index type. Without data, anything that gives no float, such as a comparison of positions."""
        node = use.owner
        if not isinstance(node, ir.Node):
            return False
        dtypes = {element(self._types.get(value)) for value in node.outputs}
        if group in self.data:
            return is_op(node, "Cast") and dtypes <= set(_INDICES)
        reader = self._reader_at.get(use)
        return dtypes.isdisjoint(FLOATS | {None}) and (reader is None or reader not in self.data)

    def feeding(self, sizing: set[Group], allowed: Collection[Group]) -> set[Group]:
        """`sizing`, and the `allowed` groups that lead through each other to them or to an integer."""
        pending = list(sizing)
        for group in filter(allowed.__contains__, self._groups):
            for use in (use for value in group.writes for use in self._uses(value)):
                if self._ends_in_integer(group, use):
                    pending += [group, *([self._reader_at[use]] if use in self._reader_at else [])]
        found = set()
        while pending:
            if (group := pending.pop()) not in found:
                found.add(group)
                pending += filter(allowed.__contains__, self.sources(group))
        return found

    def serves_only(self, group: Group, exact: set[Group]) -> bool:
        def is_exact(use: Use) -> bool:
            if use in self._reader_at:
                return self._reader_at[use] in exact
            casts = self._siblings.get(use.owner, []) if isinstance(use.owner, ir.Node) else []
            return self._ends_in_integer(group, use) or (bool(casts) and exact.issuperset(casts))

        writers = [group] if group.writes else self._siblings[group.node]
        return all(is_exact(use) for writer in writers for value in writer.writes for use in self._uses(value))
