"""From the measurements to the places where a fault may begin."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from onnxlab.accuracy.edits import edits_of
from onnxlab.accuracy.layerwise import Row
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.formats import HALF_TYPES, Fit
from onnxlab.graph.walk import bodies, constant_of, name_of, read_values
from onnxlab.reports.findings import Finding
from onnxlab.runtime.half_kernels import hidden_peaks

_DECIDING = ("Round", "Floor", "Ceil", "Sign")
_CHOOSING = ("ArgMax", "ArgMin", "TopK", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal")
_AMPLIFICATION = 8


class Symptom(NamedTuple):
    """An error at a node that is larger than ordinary rounding."""

    row: Row
    from_inputs: bool
    """Whether it comes from an input that overflowed or underflowed, and not from the node itself."""

    @property
    def size(self) -> float:
        return self.row.from_inputs if self.from_inputs else self.row.made


class Operand(NamedTuple):
    """What does not fit: an input or a constant that a node reads, or a sum or a count that its kernel stores."""

    role: str
    name: str
    fit: Fit


@dataclass(eq=False)
class FaultCandidate:
    """A node at which a fault may begin. Fault injection confirms it, or shows that it is harmless."""

    row: Row
    kind: str
    operand: Operand | None = None
    symptoms: list[Symptom] = field(default_factory=list)
    """Empty for a node that is right by itself, and amplifies what it inherits."""
    effect: float = math.nan
    """The error at the outputs when the reference has this fault and no other."""
    edits: tuple[Finding, ...] = ()
    """How the node differs from the reference's, in more than its types."""
    reshaped: Row | None = None
    """For a decision, the first later tensor whose shape it changes."""


class Measurements:
    """The layerwise measurements, and the paths that an error takes through them."""

    def __init__(self, models: ModelPair, rows: Mapping[str, Row], output_errors: Mapping[str, float]) -> None:
        self.models, self.rows, self._output_errors = models, rows, output_errors
        self._readers: dict[str, list[str]] = {}
        self._values = {name_of(value): value for node in models.evaluator.model.graph for value in node.outputs}
        self.reach = dict.fromkeys(rows, 0.0)
        """For each tensor, the error that lasts all along some path from it to an output."""
        for name, row in reversed(list(rows.items())):
            self.reach[name] = max(min(self.reach[name], row.agreement.error), output_errors.get(name, 0.0))
            for source in row.pair.sources:
                self.reach[source] = max(self.reach[source], self.reach[name])
                self._readers.setdefault(source, []).append(name)

    def faults(self) -> list[FaultCandidate]:
        """The likeliest first. Symptoms with one origin make one fault."""
        found: dict[tuple[str, str], FaultCandidate] = {}
        for symptom in self._symptoms():
            fault = self._origin(symptom)
            found.setdefault((fault.row.pair.node, fault.kind), fault).symptoms.append(symptom)
        return sorted(found.values(), key=lambda fault: -max(map(self.likelihood, fault.symptoms)))

    def likelihood(self, symptom: Symptom) -> float:
        """Large for a symptom that lasts to an output, and that an earlier fault does not already explain."""
        lasting = min(symptom.size, self.reach[symptom.row.pair.tensor])
        return lasting if math.isinf(lasting) else lasting * min(1, self._gain(symptom.row) / _AMPLIFICATION)

    def amplifier(self) -> FaultCandidate | None:
        """The node at which the error that reaches an output grows most, if one stands out."""
        worst = max(self.reach.values(), default=0.0)
        lasting = [
            row for name, row in self.rows.items() if self.reach[name] >= min(worst, self.models.evaluator.tolerance)
        ]
        if math.isinf(worst):
            lasting = [row for row in lasting if math.isinf(self.reach[row.pair.tensor])]
        row = max(lasting, key=self._gain, default=None)
        if row is None or self._gain(row) < _AMPLIFICATION:
            return None
        is_reshaped = math.isinf(row.agreement.error) and not (row.agreement.n_inf or row.agreement.n_nan)
        if is_reshaped and (decision := self._decision_behind(row)) is not None:
            return FaultCandidate(decision, "decision", reshaped=row)
        overflows = row.agreement.n_inf and row.fit.peak > self.models.format.max / 2
        return FaultCandidate(row, "overflow" if overflows else "decision" if _decides(row) else "rounding")

    def _decision_behind(self, row: Row) -> Row | None:
        """The nearest node at which a float's error became a jump. The nodes after it only pass a wrong size on."""
        way = [row]
        while wrong := [self.rows[name] for name in way[-1].pair.sources if self.rows[name].agreement.error > 0]:
            way.append(max(wrong, key=lambda source: source.agreement.error))
        fed = [reader for reader, source in pairwise(way[1:]) if source.pair.dtype.is_floating_point()]
        return next((r for r in fed if r.pair.op in (*_DECIDING, *_CHOOSING)), next(filter(_decides, fed), None))

    def route(self, fault: FaultCandidate) -> list[str]:
        """From the fault to an output, always by the reader through which the most error gets there."""
        route = [fault.row.pair.tensor]
        while readers := self._readers.get(route[-1]):
            best = max(readers, key=lambda name: (self.reach[name], self.rows[name].agreement.error))
            if self._output_errors.get(route[-1], -1) >= self.reach[best]:
                break
            route.append(best)
        return route

    def readers(self, row: Row) -> list[Row]:
        return [self.rows[name] for name in self._readers.get(row.pair.tensor, ())]

    def has_body(self, row: Row) -> bool:
        node = self._values[row.pair.tensor].producer()
        return node is not None and (any(bodies(node)) or node.op_identifier() in self.models.evaluator.model.functions)

    def incoming(self, row: Row) -> float:
        return max((self.rows[name].agreement.error for name in row.pair.sources), default=0.0)

    def _gain(self, row: Row) -> float:
        incoming = self.incoming(row)
        return 1.0 if math.isinf(incoming) else row.agreement.error / max(incoming, self.models.noise / 4)

    def _symptoms(self) -> Iterator[Symptom]:
        for row in self.rows.values():
            symptoms = (Symptom(row, from_inputs) for from_inputs in (False, True))
            yield from (symptom for symptom in symptoms if symptom.size > self.models.noise_of(row.pair))

    def _origin(self, symptom: Symptom) -> FaultCandidate:
        row = symptom.row
        if symptom.from_inputs:
            inputs = [self.rows[name] for name in row.pair.sources if self.rows[name].pair.dtype in HALF_TYPES]
            row = max(inputs, key=lambda r: (r.fit.n_over, r.fit.n_zero / (r.fit.size or 1), r.fit.n_tiny))
            kind = "overflow" if row.fit.n_over else "underflow"
        elif row.pair.dtype in HALF_TYPES and (row.fit.n_over or row.fit.tiny_error > min(row.made, 1) / 2):
            kind = "overflow" if row.fit.n_over else "underflow"
        elif (fault := self._with_operand(row, None) or self._edited(row)) is not None:
            return fault
        elif (hidden := self._hidden_overflow(row)) is None:
            return FaultCandidate(row, self._kind_without_range(row))
        elif self._carried_from(row, kind := "overflow") is None:
            return FaultCandidate(row, kind, hidden)
        while (earlier := self._carried_from(row, kind)) is not None:
            row = earlier
        return self._with_operand(row, kind) or FaultCandidate(row, kind)

    def _hidden_overflow(self, row: Row) -> Operand | None:
        """A sum that overflows gives inf, and a count 0. The fit has the number of terms as its size."""
        node = self._values[row.pair.tensor].producer()
        source = node.inputs[0] if node is not None and node.inputs else None
        if source is None or not (row.pair.narrow and row.made > 0.5 and row.fit.size):
            return None
        name, limit = name_of(source), self.models.format.max
        others = (operand.fit for operand in self._operands(row) if operand.name == name)
        terms = self.rows[name].fit if name in self.rows else next(others, Fit())
        count = terms.size // row.fit.size
        if row.pair.op == "ReduceLogSum" and count * terms.peak <= limit:  # The logarithm of a tiny sum is large too.
            return None
        peaks = hidden_peaks(row.pair.op, count, row.fit.peak)
        return next((Operand(role, name, Fit(count, peak)) for role, peak in peaks.items() if peak > limit), None)

    def _edited(self, row: Row) -> FaultCandidate | None:
        edits = () if row.pair.quantized else edits_of(self.models, row.pair)
        return FaultCandidate(row, "edit", edits=edits) if edits else None

    def _carried_from(self, row: Row, kind: str) -> Row | None:
        """The input that had already overflowed or underflowed."""
        inputs = (self.rows[name] for name in row.pair.sources if self.rows[name].pair.dtype in HALF_TYPES)
        return next((source for source in inputs if _explains(source.fit, row.fit, kind)), None)

    def _with_operand(self, row: Row, kind: str | None) -> FaultCandidate | None:
        """The fault of a node that reads, in a wider type, something that its own type cannot hold."""
        for operand in self._operands(row) if row.pair.narrow else ():
            fit = operand.fit
            if fit.n_over and kind != "underflow":
                return FaultCandidate(row, "overflow", operand)
            if kind == "underflow" and operand.role == "constant" and fit.n_zero == fit.size == 1:
                return FaultCandidate(row, kind, operand)
            if kind is None and (fit.tiny_error > self.models.noise or (fit.n_zero and math.isinf(row.made))):
                return FaultCandidate(row, "underflow", operand)
        return None

    def _operands(self, row: Row) -> Iterator[Operand]:
        node, models = self._values[row.pair.tensor].producer(), self.models
        for value in read_values(node) if node is not None else ():
            name = name_of(value)
            if (tensor := constant_of(value)) is not None:
                yield Operand("constant", name, models.format.fit(tensor.numpy()))
            elif name in models.reference_feeds:
                yield Operand("input", name, models.format.fit(models.reference_feeds[name]))
            elif name in self.rows and self.rows[name].pair.dtype not in HALF_TYPES:
                yield Operand("input", name, self.rows[name].fit)

    def _kind_without_range(self, row: Row) -> str:
        if row.pair.quantized:
            return (
                "clipping"
                if row.clipping is not None and row.clipping.fit.clip_error > row.made / 2
                else "quantization"
            )
        if row.agreement.n_inf and self.has_body(row):
            return "overflow"
        return "decision" if _decides(row) else "rounding"


def _decides(row: Row) -> bool:
    return row.pair.op in _DECIDING or not row.pair.dtype.is_floating_point()


def _explains(source: Fit, result: Fit, kind: str) -> bool:
    if kind == "overflow":
        return bool(source.n_over)
    lost, own = (source.n_zero, result.n_zero) if result.n_zero else (source.n_tiny, result.n_tiny)
    # By number for a node that gathers, and by share for one that broadcasts.
    return bool(lost) and (4 * lost >= own or 4 * lost * result.size >= own * source.size)
