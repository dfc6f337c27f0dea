"""Lower precision by a cast to a 16-bit type."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

import onnx_ir as ir

from onnxlab.accuracy.calibration import calibrate
from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.errors import InputError, RunError
from onnxlab.formats import HALF_TYPES
from onnxlab.graph.elements import dtype_name
from onnxlab.graph.summary import bytes_by_dtype
from onnxlab.graph.walk import all_nodes, bodies, constant_of, is_op, name_of, read_values
from onnxlab.infer.type_text import FLOATS, element
from onnxlab.model import Model
from onnxlab.reports.findings import Finding
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.fusions import fused_patterns
from onnxlab.search.arithmetic import flops_by_node, hides_products
from onnxlab.search.budget import Budget
from onnxlab.search.headroom import nodes_near_overflow
from onnxlab.search.lengths import Lengths
from onnxlab.search.pieces import Pieces
from onnxlab.search.schemes.base import Outcome, Scheme
from onnxlab.search.units import Unit, Units, Workload, make_units, names_of
from onnxlab.transforms.cast import cast
from onnxlab.transforms.cast.groups import is_bridge


class CastScheme(Scheme):
    """Mixed precision: the nodes that are not kept are cast."""

    def __init__(
        self, model: Model, dtype: ir.DataType, headroom: float, evaluator: OutputEvaluator, budget: Budget
    ) -> None:
        self.model, self.precision = model, dtype_name(dtype)
        self._dtype, self._headroom, self._evaluator, self._budget = dtype, headroom, evaluator, budget
        self._whole = model.cast(dtype.numpy())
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
        self._borders: set[str] = set()
        """The nodes around a branch that never ran. What they hand out keeps its type, and their bodies need not."""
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
    def _lengths(self) -> Lengths:
        return Lengths(self._pieces, self._dtype)

    def prepare(self, allowed: float) -> dict[str, Finding]:
        pieces = self._pieces
        originals = {name_of(node): node for node in all_nodes(pieces.model)}
        self._nodes = {name: originals[name] for name in self._nodes if not is_bridge(originals[name], pieces.types)}
        self.names = list(self._nodes)
        evaluator = self._evaluator
        samples = ((index, evaluator.samples[index]) for index in range(len(evaluator.samples)))
        self.calibration = seen = calibrate(evaluator.model, evaluator.program, samples, self._budget.check)
        pieces.weigh(flops := flops_by_node(pieces.model, seen.shapes))
        reads = {name: dict(self._weights(node)) for name, node in originals.items()}
        self.workload = Workload(reads, None if hides_products(pieces.model) else flops)
        required = nodes_near_overflow(pieces, seen.peaks, self._dtype, self._headroom, allowed)
        for branch, names in seen.never_ran.items():
            reason = Finding("never_ran", branch.node, attribute=branch.attribute, format=self.precision)
            required |= dict.fromkeys(names, reason)
        self._borders = set(self._around({branch.node for branch in seen.never_ran}, pieces.model.graph))
        shared = {name_of(node) for node in self._in_shared_functions() if not is_bridge(node, pieces.types)}
        self._shared = shared.intersection(required).difference(self._fixed)
        return required

    def _around(self, names: set[str], graph: ir.Graph) -> Iterator[str]:
        """Those of `names` that lie in `graph`, and the nodes that hold or call them."""
        for node in graph:
            function = self._pieces.model.functions.get(node.op_identifier())
            graphs = [body for _, body in bodies(node)] + ([] if function is None else [function.graph])
            inner = [name for body in graphs for name in self._around(names, body)]
            yield from [*inner, name_of(node)] if inner or node.name in names else ()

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

    def build(self, kept: Collection[str]) -> Model:
        keep = {*kept, *self.holders(kept)}
        nodes = self.model._catalog.nodes.keys() - self._borders if self._borders else None
        return self.model.cast(self._dtype.numpy(), nodes, keep=keep) if keep or self._borders else self._whole

    def weight_share(self, result: Model) -> float:
        sizes = {dtype: size / dtype.itemsize for dtype, size in bytes_by_dtype(result._ir).items() if dtype in FLOATS}
        return sizes.get(self._dtype, 0) / sum(sizes.values()) if any(sizes.values()) else 0.0

    def estimate(self, low: frozenset[str], sample: int) -> Outcome | None:
        if not self._runs_in_pieces:
            return None
        try:
            trial = self._pieces.trial(sample, self._cast_piece, nodes=low)
        except OutOfMemoryError:
            raise
        except RunError:
            self._runs_in_pieces = False
            return None
        return Outcome(trial.error, self._lengths.flips(trial, sample, low))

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
