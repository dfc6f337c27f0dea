"""Users' own rules for the types of operators that ONNX does not know."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx_ir as ir

from onnxlab.errors import InferenceError, InputError
from onnxlab.infer.tensor_type import TensorType

Rule = Callable[[Sequence[TensorType | None], Mapping[str, Any]], Sequence[TensorType | str]]
Rules = Mapping[tuple[str, str], Rule]

REGISTERED: dict[tuple[str, str], Rule] = {}
_KEY = "onnxlab.rules"


def register_op(op: str, rule: Rule, domain: str = "") -> None:
    """Say which types an operator gives, in models that are loaded from now on.

    `rule(input_types, attributes)` gets a `TensorType` for each input, or `None` for an omitted one. It returns one for
    each output, or raises `InferenceError`, which `check` then lists at the node.
    """
    if not isinstance(op, str) or not isinstance(domain, str) or not callable(rule):
        raise InputError("Write register_op(op, rule, domain), where `rule(input_types, attributes)` is a function.")
    REGISTERED["" if domain == "ai.onnx" else domain, op] = rule


def attach_rules(model: ir.Model) -> None:
    """Fix the rules of a model that has just been loaded, and of all that is made from it."""
    model.graph.meta[_KEY] = dict(REGISTERED)


def rules_of(model: ir.Model) -> Rules:
    rules: Rules = model.graph.meta.get(_KEY, {})
    return rules


def elementwise(n: int) -> Rule:
    """The rule for `n` inputs of one dtype and one shape, and an output like them. It does not broadcast.

    Examples:
        >>> elementwise(2)([TensorType("int8", ["N", 3]), TensorType("int8", ["M", 3])], {})
        [TensorType(int8[?,3])]
    """
    if isinstance(n, bool) or not isinstance(n, int) or n < 1:
        raise InputError(f"`n` is {n!r}, and must be the number of inputs, such as 3.")

    def rule(input_types: Sequence[TensorType | None], attributes: Mapping[str, Any]) -> list[TensorType]:
        types = [type_ for type_ in input_types if type_ is not None]
        if len(input_types) > n:
            raise InferenceError(f"It takes {n} inputs, and input {n} is one too many.")
        if len(types) < n:
            raise InferenceError(f"It takes {n} inputs, and input {[*input_types, None].index(None)} is missing.")
        dtypes, shapes = [type_.dtype for type_ in types], [type_.shape for type_ in types]
        _agree("dtype", dtypes)
        rank = _agree("rank", [None if shape is None else len(shape) for shape in shapes])
        axes = [[None if shape is None else shape[axis] for shape in shapes] for axis in range(rank or 0)]
        for axis, dims in enumerate(axes):
            _agree(f"axis {axis} of length", [dim if isinstance(dim, int) else None for dim in dims])
        shape = None if rank is None else [dims[0] if len(set(dims)) == 1 else None for dims in axes]
        return [TensorType(None if any(dtype is None for dtype in dtypes) else dtypes[0], shape)]

    return rule


def _agree(what: str, values: Sequence[Any]) -> Any:
    """The one value of those that are known."""
    known = [(index, value) for index, value in enumerate(values) if value is not None]
    for index, value in known[1:]:
        if value != known[0][1]:
            raise InferenceError(f"Input {index} has {what} {value}, and input {known[0][0]} has {known[0][1]}.")
    return known[0][1] if known else None
