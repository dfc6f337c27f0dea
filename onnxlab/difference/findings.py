"""Say what differs, once the parts are paired."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Literal, NamedTuple

import onnx_ir as ir

from onnxlab.difference.attributes import attribute_changes
from onnxlab.difference.parts import HOME, Part, Parts, Port, Slot, origin_of
from onnxlab.difference.weights import Weights
from onnxlab.graph.elements import dtype_name, plain_shape, shape_text
from onnxlab.graph.walk import name_of

Verb = Literal["added", "removed", "retyped", "changed"]

_MOST_ROOTS = 32  # All the sources of a long run of new nodes would take quadratic memory.
_MOST_CLAUSES = 6
_REDEFINED = {
    **dict.fromkeys(("Softmax", "LogSoftmax", "Hardmax"), 13),
    **{"RoiAlign": 16, "DFT": 20, "GroupNormalization": 21, "Attention": 24},
    **dict.fromkeys(("LinearAttention", "CausalConvWithState"), 29),
}
"""The opsets from which the very same node can compute something else."""


class PartChange(NamedTuple):
    verb: Verb
    part: Part
    """Of the second model, unless it is removed."""
    message: str


class Comparison:
    def __init__(self, a: Parts, b: Parts, pairs: Mapping[Part, Part], weights: Weights) -> None:
        self.a, self.b, self._weights = a, b, weights
        self.pairs = {**pairs, **weights.pairs}
        self._originals = {y: x for x, y in self.pairs.items()} | weights.copies
        self._roots: dict[Part, list[Port]] = {}
        self.all = [*self._unpaired("removed", a, self.pairs), *self._unpaired("added", b, self._originals)]
        self._moves = {**self._moved(a.inputs, b.inputs), **self._moved(a.outputs, b.outputs)}
        for y in b.all:
            if y in self._originals and y.kind not in ("body", "undefined"):
                self.all += self._compare(self._originals[y], y)

    def _unpaired(self, verb: Verb, parts: Parts, paired: Mapping[Part, Part]) -> Iterator[PartChange]:
        for part in parts.all:
            if part in paired or part in self._weights or part.kind in ("body", "undefined"):
                continue
            if part.kind == "node":
                roots = dict.fromkeys(
                    root for slot, p in part.reads.items() if slot != HOME for root in self._through(p)
                )
                computed = [root for root in roots if root[0].kind != "weight"]
                self._roots[part] = list(islice(computed or roots, _MOST_ROOTS))
                yield PartChange(verb, part, part.op)
            else:
                shape = plain_shape(
                    part.values[0].shape if part.tensor is None else ir.Shape(part.tensor.shape.numpy())
                )
                yield PartChange(verb, part, dtype_name(_dtypes(parts, part)[0]) + shape_text(shape))

    def _through(self, port: Port) -> list[Port]:
        """What a tensor is made of, seen through the nodes that only its model has."""
        return self._roots.get(port[0]) or [port]

    def _moved(self, ours: list[Part], theirs: list[Part]) -> dict[Part, str]:
        """One that only makes room for another has not moved."""
        old = [(i, self.pairs[x]) for i, x in enumerate(ours) if x in self.pairs]
        new = {y: (rank, i) for rank, (i, y) in enumerate((i, y) for i, y in enumerate(theirs) if y in self._originals)}
        return {y: f"position: {i} → {new[y][1]}" for rank, (i, y) in enumerate(old) if new[y][0] != rank}

    def _compare(self, x: Part, y: Part) -> Iterator[PartChange]:
        dtypes = zip(_dtypes(self.a, x), _dtypes(self.b, y), strict=False)
        types = dict.fromkeys(f"{dtype_name(p)} → {dtype_name(q)}" for p, q in dtypes if p and q and p != q)
        note = ""
        if y.kind == "weight":
            verdict = self._weights.verdict(x, y)
            clauses, note = [verdict.change], ", with values clamped" if verdict.is_clamped else ""
        elif y.kind == "node":
            clauses = [*node_changes(x, y, is_retyped=bool(types)), *self._rewired(x, y)]
        else:
            clauses = [*_end_changes(x.values[0], y.values[0]), self._moves.get(y, ""), *self._rewired(x, y)]
        if types:
            yield PartChange("retyped", y, ", ".join(types) + note)
        if clauses := list(filter(None, clauses)):
            more = [f"and {len(clauses) - _MOST_CLAUSES:,} more"] if len(clauses) > _MOST_CLAUSES else []
            yield PartChange("changed", y, "; ".join(clauses[:_MOST_CLAUSES] + more))

    def _rewired(self, x: Part, y: Part) -> Iterator[str]:
        for slot in dict.fromkeys([*x.reads, *y.reads]):
            old, new = x.reads.get(slot), y.reads.get(slot)
            if old is None or new is None or not self._is_same(old, new):
                yield _rewiring(y, slot, old, new)

    def _is_same(self, old: Port, new: Port) -> bool:
        if self.pairs.get(old[0]) is new[0]:
            return old[1] == new[1]
        ours, theirs = self._through(old), self._through(new)
        if not set(theirs).isdisjoint((self.pairs.get(part), index) for part, index in ours):
            return True
        # Equal weights are one source, however many copies of them each model has.
        return any(self._weights.stands_for(p, q) for p, _ in ours for q, _ in theirs)


def _dtypes(parts: Parts, part: Part) -> list[ir.DataType | None]:
    if part.tensor is not None:
        return [part.tensor.dtype]
    return [parts.catalog.types.dtype(value) if value.name else None for value in part.values]


def node_changes(x: Part, y: Part, *, is_retyped: bool) -> Iterator[str]:
    if x.op != y.op:
        yield f"operator: {x.op} → {y.op}"
        return
    yield from attribute_changes(x.attributes, y.attributes, is_retyped=is_retyped)
    low, high = sorted((x.opset, y.opset))
    if low < _REDEFINED.get(y.op, 0) <= high:
        yield f"opset: {x.opset} → {y.opset}, which define {y.op} differently"
    old, new = ([index for index, value in enumerate(part.values) if value.name] for part in (x, y))
    if old != new:
        yield f"outputs: {len(old)} → {len(new)}" if len(old) != len(new) else f"outputs given: {old} → {new}"


def _end_changes(old: ir.Value, new: ir.Value) -> Iterator[str]:
    """What a dynamic dimension is called does not count."""
    if old.type is not None and new.type is not None and type(old.type) is not type(new.type):
        yield f"type: {old.type} → {new.type}"
    shapes = plain_shape(old.shape), plain_shape(new.shape)
    before, after = (
        shape and [dim if isinstance(dim, int) and dim >= 0 else None for dim in shape] for shape in shapes
    )
    if before != after:
        yield "shape: " + " → ".join(shape_text(shape) or "unknown" for shape in shapes)


def _rewiring(reader: Part, slot: Slot, old: Port | None, new: Port | None) -> str:
    if any(port is not None and port[1] < 0 for port in (old, new)):
        return f"{slot} is another"
    if reader.kind == "output":
        sources = (origin_of(port) for port in (old, new) if port)
        return "source: " + " → ".join(repr(part.name) + (f" (output {i})" if i else "") for part, i in sources)
    names = ("nothing" if port is None else repr(name_of(port[0].values[port[1]])) for port in (old, new))
    return f"{f'input {slot}' if isinstance(slot, int) else slot}: " + " → ".join(names)
