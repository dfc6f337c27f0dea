"""Make nodes compute in another float type."""

from collections.abc import Collection

import numpy as np
import numpy.typing as npt
import onnx_ir as ir

from onnxlab.errors import InputError, TransformError
from onnxlab.formats import HALF_TYPES
from onnxlab.graph.bulk import in_bulk
from onnxlab.graph.elements import dtype_name
from onnxlab.infer.dtypes import infer_types
from onnxlab.infer.schemas import opset_of
from onnxlab.infer.type_text import FLOATS
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.cast.apply import apply_plan
from onnxlab.transforms.cast.clamps import remove_clamps
from onnxlab.transforms.cast.guards import remove_guards
from onnxlab.transforms.cast.interface import KeepIO, resolve_interface
from onnxlab.transforms.cast.kernels import missing_kernels
from onnxlab.transforms.cast.plan import make_plan
from onnxlab.transforms.cast.targets import resolve_targets
from onnxlab.transforms.changes import Changes

__all__ = ["KeepIO", "cast", "float_type"]


@in_bulk()
def cast(
    model: ir.Model,
    dtype: ir.DataType,
    nodes: Collection[str] | None,
    keep: Collection[str],
    *,
    keep_io: KeepIO,
    store: Collection[str] = (),
) -> Changes:
    """Make `nodes` (all, if `None`), less `keep` and `store`, compute in `dtype`, wherever their schemas allow it.

    The nodes in `store` read their weights from `dtype`, through a Cast.
    """
    if store and dtype not in HALF_TYPES:
        raise InputError(f"`store` halves weights, which {dtype_name(dtype)} does not. Cast to float16 or bfloat16.")
    interface = resolve_interface(model, keep_io)
    guards, clamped = remove_guards(model), remove_clamps(model)
    targets = resolve_targets(model, nodes, keep, store)
    plan = make_plan(model, infer_types(model, signature), dtype, targets)
    if plan.converted or plan.stored or interface.is_forced:
        _require_cast_operator(model, dtype)
    planned, applied = list(plan.records()), apply_plan(model, plan, clamped, interface)
    stored = {change.node for change in applied if change.kind == "stored"}
    records = [*(c for c in planned if c.node not in stored), *(c for c in applied if c.node not in guards)]
    if dtype in (ir.DataType.BFLOAT16, ir.DataType.DOUBLE):
        records += missing_kernels(model, dict.fromkeys(g.node for g in plan.groups if g in plan.converted), dtype)
    return Changes(records)


def _require_cast_operator(model: ir.Model, dtype: ir.DataType) -> None:
    """A model or a function that uses other domains alone is about to get Casts too."""
    imports = [model.opset_imports, *(function.opset_imports for function in model.functions.values())]
    opset, oldest = max(map(opset_of, imports)) or 13, 13 if dtype is ir.DataType.BFLOAT16 else 6
    if opset < oldest:
        raise TransformError(
            f"Casting to {dtype_name(dtype)} needs opset {oldest} or later, and the model has opset {opset}. "
            f"Call to_opset({max(oldest, 7)}) first."
        )
    for opsets in imports:
        if not opset_of(opsets):
            opsets[""] = opset


def float_type(dtype: npt.DTypeLike) -> ir.DataType:
    """The float type that a user's `dtype` means."""
    known = {dtype_name(type_): type_ for type_ in sorted(FLOATS, key=dtype_name)}
    try:
        # NumPy reads "float" and None as float64, which nobody who works with ONNX means by them.
        return known[dtype if isinstance(dtype, str) or dtype is None else np.dtype(dtype).name]
    except (TypeError, KeyError):
        raise InputError(f"Cannot cast to {dtype!r}. Use one of {', '.join(map(repr, known))}.") from None
