"""Lower precision by a cast to a 16-bit type."""

import math
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

import onnx_ir as ir

from onnxlab.accuracy.calibration import calibrate
from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.errors import InputError, RunError
from onnxlab.formats import HALF_TYPES
from onnxlab.graph.elements import dtype_name
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder
from onnxlab.graph.summary import bytes_by_dtype
from onnxlab.graph.walk import all_nodes, bodies, constant_of, is_op, name_of, read_values
from onnxlab.infer.type_text import FLOATS, element
from onnxlab.model import Model
from onnxlab.reports.findings import Finding
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.fusions import fused_patterns
from onnxlab.runtime.session import Values
from onnxlab.search.arithmetic import flops_by_node, hides_products
from onnxlab.search.budget import Budget
from onnxlab.search.decisions import nodes_before_decisions
from onnxlab.search.flow import Flow
from onnxlab.search.growth import Growth
from onnxlab.search.headroom import nodes_near_overflow, reductions_near_overflow
from onnxlab.search.open_axes import OpenAxes
from onnxlab.search.pieces import Edit, Pieces
from onnxlab.search.schemes.base import RANGE_REASONS, Choice, Scheme
from onnxlab.search.units import Unit, Units, Workload, make_units, names_of
from onnxlab.transforms.cast import KeepIO, cast
from onnxlab.transforms.cast.constants import can_store
from onnxlab.transforms.cast.groups import is_bridge


class CastScheme(Scheme):
    """Mixed precision: the nodes that are not kept are cast."""

    def __init__(
        self,
        model: Model,
        dtype: ir.DataType,
        headroom: float,
        keep_io: KeepIO,
        evaluator: OutputEvaluator,
        budget: Budget,
    ) -> None:
        self.model, self.precision = model, dtype_name(dtype)
        self._dtype, self._headroom, self._evaluator, self._budget = dtype, headroom, evaluator, budget
        self.loudest = math.sqrt(min(headroom, 2))  # The square of such an input just uses up the headroom.
        self._keep_io = keep_io
        self._whole = model.cast(dtype.numpy(), keep_io=keep_io)
        changed = {change.node for change in self._whole.changes if change.applied}
        if not changed and not evaluator.program.dtypes.isdisjoint(HALF_TYPES):
            raise InputError(
                "The model is cast already, so it could only be compared with itself. "
                "Start from its float32 original; in the explorer, assign that to `reference`."
            )
        self._runs_in_pieces = True
        """Then trials are quick. It does not if the runtime expands an operator by the shapes of its inputs."""
        self._shared: set[str] = set()
        """The nodes that must be kept in a function whose calls are each chosen as a whole."""
        self._calls = Counter(node.op_identifier() for node in all_nodes(model._ir))
        self._inside: dict[str, set[str]] = {}
        """For an If, a Loop or the only call of a function, the nodes in it that can be chosen."""
        self._nodes = {name_of(node): node for node in self._choices(model._ir.graph, changed)}
        self.names = list(self._nodes)
        self._fixed = {change.node for change in self._whole.changes} - changed

    def _choices(self, graph: ir.Graph, changed: set[str]) -> Iterator[ir.Node]:
        """The calls of a function share its nodes, so each of several is chosen as a whole."""
        for node in graph:
            function = self.model._ir.functions.get(node.op_identifier())
            graphs = [body for _, body in bodies(node)]
            graphs += [function.graph] if function is not None and self._calls[node.op_identifier()] == 1 else []
            if inner := [choice for body in graphs for choice in self._choices(body, changed)]:
                self._inside[name_of(node)] = set(map(name_of, inner))
                yield from inner
            elif function is not None or (node.name in changed and not is_op(node, "Constant")):
                yield node

    @cached_property
    def _pieces(self) -> Pieces:
        return Pieces(self._evaluator, self._budget)

    @cached_property
    def _flow(self) -> Flow:
        return Flow(self._pieces.model)

    def before(self, name: str) -> list[str]:
        nodes = (node for node in all_nodes(self._pieces.model) if node.name == name)
        return [name_of(other) for node in nodes for other in self._flow.before(node.outputs)]

    def prepare(self, samples: Iterable[tuple[int, Values]], allowed: float) -> dict[str, Finding]:
        pieces = self._pieces
        originals = {name_of(node): node for node in all_nodes(pieces.model)}
        self._nodes = {name: originals[name] for name in self._nodes if not is_bridge(originals[name], pieces.types)}
        self.names = list(self._nodes)
        evaluator = self._evaluator
        self.calibration = seen = calibrate(evaluator.model, evaluator.program, samples, self._budget.check)
        pieces.weigh(flops := flops_by_node(pieces.model, seen.shapes))
        reads = {name: dict(self._weights(node)) for name, node in originals.items()}
        self.workload = Workload(reads, None if hides_products(pieces.model) else flops)
        required = nodes_near_overflow(pieces, seen.peaks, self._dtype, self._headroom, allowed)
        required = (
            reductions_near_overflow(pieces.model, seen.peaks, self._size_of, self._dtype, self._headroom) | required
        )
        for branch, names in seen.never_ran.items():
            reason = Finding("never_ran", branch.node, attribute=branch.attribute, format=self.precision)
            required |= dict.fromkeys(names, reason)
        axes = OpenAxes(pieces.model, lambda: self.model._known, seen.peaks)
        growth = Growth(pieces.model, pieces.types, self._flow, axes, evaluator.samples[0])
        for name, reason in growth.nodes(self.precision, with_sums=self._dtype is ir.DataType.FLOAT16).items():
            if name not in required or (required[name].kind in RANGE_REASONS and reason.kind not in RANGE_REASONS):
                required[name] = reason
        # With another aggregate, a rare large error is allowed for, as long as it is a number.
        ruin = 2 * evaluator.tolerance - evaluator.floor if evaluator.aggregate == "max" else sys.float_info.max
        free = {*self._nodes, *map(name_of, self._in_shared_functions())}
        required |= nodes_before_decisions(pieces, self._flow, seen.shapes, free, 0, ruin)
        shared = {name_of(node) for node in self._in_shared_functions() if not is_bridge(node, pieces.types)}
        self._shared = shared.intersection(required).difference(self._fixed)
        return required

    def _size_of(self, value: ir.Value) -> int | None:
        """On the first sample. In a subgraph, an open dimension counts as 1."""
        if (shape := self.calibration.shapes.get(name_of(value))) is not None:
            return math.prod(shape)
        fact = self.model._known.get(name_of(value))
        return None if fact is None or fact.shape is None else math.prod(n for n in fact.shape if isinstance(n, int))

    def _in_shared_functions(self) -> Iterator[ir.Node]:
        for function in self._pieces.model.functions.values():
            nodes = (node for node in function.all_nodes() if not is_op(node, "Constant"))
            yield from (node for node in nodes if node.name not in self._nodes and node.name not in self._inside)

    def _weights(self, node: ir.Node) -> Iterator[tuple[ir.Value, int]]:
        for value in filter(None, node.inputs) if not is_op(node, "Shape", "Size") else ():
            if (tensor := constant_of(value)) is not None and tensor.dtype in FLOATS:
                yield value, tensor.size

    def units(self, *, fused: bool) -> list[Unit]:
        patterns = fused_patterns(self.model._ir) if fused else {}
        return make_units(self.names, patterns, self.model._catalog.scopes.__getitem__, self.workload)

    def within(self, names: Collection[str]) -> set[str]:
        return set(names).union(*(self._inside.get(name, ()) for name in names))

    def holders(self, kept: Collection[str]) -> set[str]:
        """A Loop whose whole body is kept would still round what it carries."""
        return {name for name, inner in self._inside.items() if inner.issubset(kept)} | self._shared

    def build(self, choice: Choice) -> Model:
        if not (keep := {*choice.kept, *self.holders(choice.kept)}):
            return self._whole
        return self.model.cast(self._dtype.numpy(), keep=keep, store=choice.stored or None, keep_io=self._keep_io)

    def storage_units(self, kept: Collection[str]) -> list[Unit]:
        scopes = self.model._catalog.scopes
        return [Unit((name,), scopes[name], value) for name, value in self._storable.items() if name in kept]

    @cached_property
    def _storable(self) -> dict[str, float]:
        """Each node with its share of the weights."""
        heavy = (name for name, node in self._nodes.items() if any(self._weights_to_store(node)))
        return {name: self.workload.own_weights([name]) for name in heavy}

    def _weights_to_store(self, node: ir.Node) -> Iterator[tuple[int, ir.TensorProtocol]]:
        for index, value in enumerate(node.inputs):
            tensor = None if value is None else constant_of(value)
            if tensor is not None and tensor.dtype in FLOATS and can_store(tensor, self._dtype):
                yield index, tensor

    def weight_share(self, result: Model) -> float:
        sizes = {dtype: size / dtype.itemsize for dtype, size in bytes_by_dtype(result._ir).items() if dtype in FLOATS}
        return sizes.get(self._dtype, 0) / sum(sizes.values()) if any(sizes.values()) else 0.0

    def estimate(self, choice: Choice, sample: int) -> float | None:
        if not self._runs_in_pieces:
            return None
        try:
            casting = Edit(self._cast_piece, self._nodes.keys() - self.within(choice.kept))
            return self._pieces.trial(sample, Edit(self._round_weights, choice.stored), casting)
        except OutOfMemoryError:
            raise
        except RunError:
            self._runs_in_pieces = False
            return None

    def _round_weights(self, piece: ir.Model, stored: frozenset[str]) -> None:
        fresh = Namer.of(piece)
        for node in [node for node in all_nodes(piece) if node.name in stored]:
            build = Builder(node, fresh)
            for index, tensor in list(self._weights_to_store(node)):
                node.replace_input_with(
                    index, build.op("Cast", build.op("Cast", node.inputs[index], to=self._dtype), to=tensor.dtype)
                )

    def _cast_piece(self, piece: ir.Model, low: frozenset[str]) -> None:
        """A piece cannot see that a float computes a size in another, so it keeps what the whole cast left alone."""
        kept = self._nodes.keys() - low
        cast(piece, self._dtype, None, kept | self.holders(kept) | self._fixed, keep_io=True)

    def between_casts(self, low: Units) -> Mapping[Unit, Collection[str]]:
        """A node between two Casts costs more than it saves. The Casts at the model's own ends come in any case."""
        names, types, found = names_of(low), self._pieces.types, {}
        for unit in (unit for unit in low if len(unit.names) == 1):
            node = self._nodes[unit.names[0]]
            fed = [v for v in read_values(node) if element(types.get(v)) in FLOATS and constant_of(v) is None]
            given = [value for value in node.outputs if element(types.get(value)) in FLOATS]
            if node.op_identifier() in self.model._ir.functions or not fed or not given:
                continue
            if any(value.producer() is None for value in fed) or any(value.is_graph_output() for value in given):
                continue
            readers = (reader for value in given for reader in value.consumers() if not is_op(reader, "Shape", "Size"))
            beside = [name_of(other) for other in (*(value.producer() for value in fed), *readers) if other]
            if not any(name in names or self._inside.get(name, set()) & names for name in beside):
                found[unit] = beside
        return found

    def release(self) -> None:
        if "_pieces" in self.__dict__:
            self._pieces.release()
