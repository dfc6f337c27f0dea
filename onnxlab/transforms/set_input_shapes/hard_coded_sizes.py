"""Find the nodes into which an exporter wrote an input's size, by inferring the model with old shapes and with new."""

from collections import defaultdict
from collections.abc import Sequence

import onnx_ir as ir

from onnxlab.graph.names import Namer
from onnxlab.graph.walk import name_of
from onnxlab.infer.analysis import Inputs
from onnxlab.infer.schemas import opset_of
from onnxlab.transforms.changes import Change
from onnxlab.transforms.set_input_shapes import indices, operands, targets
from onnxlab.transforms.set_input_shapes.visit import SizeFix, Visit
from onnxlab.transforms.site import Site

REMEDY = "Change it with model.edit."

_RULES = targets.RULES | indices.RULES | operands.RULES
_Dim = int | str | None


class HardCodedSizes:
    """Changes what the second inference reads as it goes, and the model once that has succeeded."""

    def __init__(self, model: ir.Model, dims: Sequence[tuple[_Dim, _Dim]]) -> None:
        """`dims` pairs each dimension of the inputs with its new value."""
        self._model, self._opset = model, opset_of(model.opset_imports)
        changed = [(was, now) for was, now in dims if isinstance(was, int) and was >= 0 and was != now]
        self._old_sizes = {was for was, _ in changed}
        self._is_open = not all(isinstance(now, int) for _, now in changed)
        self._remembered: dict[ir.Node, list[Inputs]] = defaultdict(list)

    def remember(self, node: ir.Node, read: Inputs) -> None:
        if not node.domain and node.op_type in _RULES:
            self._remembered[node].append(list(read))

    def restart(self) -> None:
        """Before each inference with new shapes."""
        self._fresh = Namer.of(self._model)
        self._visits = {node: list(reads) for node, reads in self._remembered.items()}
        self._fixes: dict[ir.Node, SizeFix | None] = {}

    def see(self, node: ir.Node, read: Inputs) -> None:
        if not self._visits.get(node) or not read or read[0] is None:
            return
        pairs = zip(node.inputs, self._visits[node].pop(0), strict=True)
        known = {name_of(value): fact for value, fact in pairs if value is not None and fact is not None}
        visit = Visit(Site(node, self._opset, known, self._fresh, REMEDY), read, self._old_sizes, self._is_open)
        fix = _RULES[node.op_type](visit) if any(map(visit.changed, range(len(read)))) else None
        if self._fixes.setdefault(node, fix) != fix:
            visit.site.refuse("has a hard-coded old size, and the calls of its function need different new ones.")

    def apply(self) -> list[Change]:
        fixes = {name_of(node): fix for node, fix in self._fixes.items() if fix is not None}
        for fix in fixes.values():
            if fix.apply is not None:
                fix.apply()
        return [
            Change(name, bool(fix.apply), fix.outcome, "hard_coded_size" if fix.apply else "fixed_index")
            for name, fix in fixes.items()
        ]
