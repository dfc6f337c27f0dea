"""The inputs through which a model reads back its own outputs: a KV cache, or the state of a recurrent layer."""

import re
from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError, suggestion
from onnxlab.formats.arrays import Array
from onnxlab.graph.elements import plain_shape
from onnxlab.graph.walk import fed_inputs, name_of

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_TIMES = {"past", "present", "prev", "previous", "new", "next", "updated"}
_STATES = {"state", "states", "cache", "caches", "memory", "kv", "h", "c"}
_ENDS = {"in", "input", "out", "output", "initial", "final", "n"}
_RECURRENT = re.compile(r"([hc])_?[0n]", re.IGNORECASE)


def _words(name: str) -> list[str]:
    name = found[1] if (found := _RECURRENT.fullmatch(name)) else re.sub("key_?values", "", name)
    return [word.lower() for word in _WORDS.findall(name)]


def is_state_name(name: str) -> bool:
    """As `present.0.key` and `stateN` are. Transformers call their result a hidden state."""
    words = set(_words(name))
    return bool(words & {"past", "present"} or (words & _STATES and "hidden" not in words))


def state_pairs(model: ir.Model) -> dict[str, str]:
    """For each state input, the output that has its next value, as far as the names tell."""

    def stem(value: ir.Value) -> tuple[str, ...]:
        return tuple(word for word in _words(name_of(value)) if word not in _TIMES | _ENDS)

    outputs: dict[tuple[str, ...], list[ir.Value]] = {}
    for value in model.graph.outputs:
        outputs.setdefault(stem(value), []).append(value)
    pairs: dict[str, str] = {}
    for value in fed_inputs(model.graph):
        if len(found := [each for each in outputs.get(stem(value), ()) if _fits(value, each)]) == 1:
            words = {*_words(name_of(value)), *_words(name_of(found[0]))}
            pairs |= {name_of(value): name_of(found[0])} if words & (_TIMES | _STATES) else {}
    return pairs


def find_state(model: ir.Model, given: Mapping[str, str] | None) -> dict[str, str]:
    """`given` and the pairs that the names tell. If there are none, an input that one output alone fits is state."""
    inputs, outputs = ({name_of(v): v for v in values} for values in (fed_inputs(model.graph), model.graph.outputs))
    if given is not None and not isinstance(given, Mapping):
        raise InputError("`state` must map each state input to the output with its next value: {'h': 'h_next'}.")
    for names, known, what in ((given or {}, inputs, "input"), ((given or {}).values(), outputs, "output")):
        if wrong := [name for name in names if name not in known]:
            raise InputError(f"`state` names {wrong[0]!r}, which is no {what}.{suggestion(str(wrong[0]), known)}")
    if pairs := state_pairs(model) | dict(given or {}):
        return pairs
    # The first input and the first output are the data.
    shaped = [[v for v in list(side.values())[1:] if v.shape] for side in (inputs, outputs)]
    fitting = [(name_of(a), name_of(b)) for a in shaped[0] for b in shaped[1] if _fits(a, b)]
    is_clear = len(fitting) == len(dict(fitting)) == len({output for _, output in fitting})
    return dict(fitting) if is_clear else {}


def _fits(state: ir.Value, output: ir.Value) -> bool:
    a, b = plain_shape(state.shape), plain_shape(output.shape)
    if a is None or b is None:
        return state.dtype == output.dtype
    sizes = ((x, y) for x, y in zip(a, b, strict=False) if isinstance(x, int) and isinstance(y, int))
    return state.dtype == output.dtype and len(a) == len(b) and all(x == y or min(x, y) < 0 for x, y in sizes)


def _open_axes(value: ir.Value) -> list[int]:
    return [axis for axis, dim in enumerate(plain_shape(value.shape) or ()) if not isinstance(dim, int) or dim < 0]


def cache_axis(value: ir.Value) -> int | None:
    """The axis along which a cache grows: its last open one that is not the batch."""
    dims = plain_shape(value.shape) or ()
    return max((axis for axis in _open_axes(value) if axis and "batch" not in str(dims[axis]).lower()), default=None)


def initial_state(value: ir.Value, batch: int, *, grows: bool) -> Array:
    """Zeros. A cache that `grows` is empty."""
    dims, dtype = plain_shape(value.shape) or (), value.dtype or ir.DataType.FLOAT
    sizes = dict.fromkeys(_open_axes(value), batch)
    if grows and (axis := cache_axis(value)) is not None:
        sizes[axis] = 0
    return np.zeros([int(sizes.get(axis, dim) or 0) for axis, dim in enumerate(dims)], dtype.numpy())
