"""Move a model to another opset, one version at a time, with the same values.

`onnx.version_converter` changes what Resize computes, cannot go down past most changes, and takes no functions. So it
serves only below opset 7, node by node, for what changed there besides broadcasting.
"""

from collections.abc import Callable

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.errors import InputError, TransformError
from onnxlab.graph.ir_version import leave_ir3, lift_integer_constants
from onnxlab.graph.names import Namer
from onnxlab.graph.walk import all_nodes, is_op, name_of
from onnxlab.infer.dtypes import infer_types
from onnxlab.infer.schemas import onnx_schema, opset_of
from onnxlab.infer.type_text import element
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.cast.guards import add_guards
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.opset.calls import specialize
from onnxlab.transforms.opset.expansion import expand, from_legacy
from onnxlab.transforms.opset.step import RENAMED, step
from onnxlab.transforms.site import Known, Site

__all__ = ["NEWEST", "OLDEST", "to_opset"]

OLDEST = 7
NEWEST = min(29, onnx.defs.onnx_opset_version())
"""A later opset may change an operator's meaning and not its signature, so each must be read before it is allowed."""


def to_opset(model: ir.Model, known: Known, target: int, analyse: Callable[[ir.Model], Known]) -> Changes:
    source = opset_of(model.opset_imports) or max(
        (opset_of(f.opset_imports) for f in model.functions.values()), default=0
    )
    if isinstance(target, bool) or not isinstance(target, int | np.integer) or not OLDEST <= target <= NEWEST:
        raise InputError(f"Cannot convert to opset {target!r}. Choose a whole number from {OLDEST} to {NEWEST}.")
    target = int(target)
    if source > NEWEST:
        raise TransformError(f"The model has opset {source}, and onnxlab knows those up to {NEWEST}. Upgrade onnxlab.")
    before = {name_of(node): _form(node) for node in all_nodes(model) if not node.domain}
    if source == target:
        return Changes(Change(name, False, f"Has opset {target} already.", "unchanged") for name in before)
    leave_ir3(model)
    records: list[Change] = []
    while model.functions:
        # What holds for no two calls of a function together may still hold for each. A trial on a copy shows where.
        try:
            _Conversion(model.clone(), known, analyse, source or target).convert(target)
            break
        except TransformError as error:
            if not (made := specialize(model, error.node)):
                raise
            records, known = records + made, analyse(model)
    _Conversion(model, known, analyse, source or target).convert(target)
    _set_ir_version(model, target, is_older=target < source)
    if target < 9:
        lift_integer_constants(model)
    dtypes = {value: dtype for value, type_ in infer_types(model, signature).items() if (dtype := element(type_))}
    guards = list(add_guards(model, dtypes, Namer.of(model)))
    after = {name_of(node): _form(node) for node in all_nodes(model)}
    verdicts = (
        Change(name, True, f"Means the same in opset {target}.", "same_in_opset", {"opset": target})
        if after.get(name) == form
        else Change(name, True, f"Rewritten for opset {target}.", "rewritten", {"opset": target})
        for name, form in before.items()
    )
    return Changes([*verdicts, *records, *guards])


class _Conversion:
    def __init__(self, model: ir.Model, known: Known, analyse: Callable[[ir.Model], Known], opset: int) -> None:
        self._model, self._known, self._analyse, self._fresh = model, known, analyse, Namer.of(model)
        self._arrive(opset)

    def convert(self, target: int) -> None:
        while self.opset != target:
            self._advance(target)

    def _advance(self, target: int) -> None:
        opset = self.opset
        if opset < OLDEST:
            self._each(
                lambda node: _version(node, opset) != _version(node, OLDEST), lambda s: from_legacy(s, OLDEST), ""
            )
            self._arrive(OLDEST)
        elif target > opset:
            self._each(lambda node: _is_withdrawn(node, opset), expand, "")
            self._each(lambda node: _version(node, opset + 1) > opset, lambda site: step(site, opset + 1), "")
            self._arrive(opset + 1)
        else:
            remedy = f"Convert to opset {opset} or later."
            while self._each(lambda node: _is_new(node, opset), expand, remedy):
                self._known = self._analyse(self._model)
            self._each(lambda node: _version(node, opset) == opset, lambda site: step(site, opset - 1), remedy)
            self._arrive(opset - 1)
        if any(
            not is_op(node, "Constant") and name_of(v) not in self._known
            for node in all_nodes(self._model)
            for v in node.outputs
            if v.name
        ):
            self._known = self._analyse(self._model)

    def _each(self, applies: Callable[[ir.Node], bool], change: Callable[[Site], None], remedy: str) -> bool:
        nodes = [
            node for node in all_nodes(self._model) if not node.domain and _version(node, self.opset) and applies(node)
        ]
        for node in nodes:
            if node.graph is not None:  # An earlier change may have made it needless.
                change(
                    Site(node, self.opset, self._known, self._fresh, remedy or f"Stay at opset {self.opset} or below.")
                )
        return bool(nodes)

    def _arrive(self, opset: int) -> None:
        self.opset = opset
        for imports in (self._model.opset_imports, *(f.opset_imports for f in self._model.functions.values())):
            imports.pop("ai.onnx", None)
            imports[""] = opset


def _version(node: ir.Node, opset: int) -> int:
    """The opset in which the operator last changed, or 0 if ONNX does not have it."""
    schema = onnx_schema("", node.op_type, opset)
    return 0 if schema is None else schema.since_version


def _is_new(node: ir.Node, opset: int) -> bool:
    is_first = not _version(node, opset - 1) and (node.op_type, opset) not in RENAMED
    # The older one takes its variance as a difference of squares, which cancels.
    was_unstable = (node.op_type, opset) == ("MeanVarianceNormalization", 29)
    return is_first or was_unstable or _is_withdrawn(node, opset - 1)


def _is_withdrawn(node: ir.Node, opset: int) -> bool:
    """As GroupNormalization-18 is, whose scale meant something else."""
    schema = onnx_schema("", node.op_type, opset)
    return schema is not None and schema.deprecated


def _form(node: ir.Node) -> object:
    return node.op_type, node.inputs, dict(node.attributes)


def _set_ir_version(model: ir.Model, opset: int, *, is_older: bool) -> None:
    """A runtime that needs an older opset refuses a newer IR version too. Weights that are no inputs need version 4."""
    needed = max(4, onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)], ignore_unknown=True))
    can_drop = is_older and not model.functions and not model.device_configurations
    model.ir_version = needed if can_drop else max(needed, model.ir_version)
