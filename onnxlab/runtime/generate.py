"""Seeded inputs for a model that comes without any."""

from collections.abc import Callable, Iterator, Mapping
from itertools import product

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError, RunError, suggestion
from onnxlab.formats.arrays import Array
from onnxlab.graph.elements import plain_shape
from onnxlab.graph.walk import constant_of, fed_inputs, is_op, name_of
from onnxlab.runtime.decoding import mask_input, token_input
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.inputs import describe_inputs
from onnxlab.runtime.session import Values
from onnxlab.runtime.state import cache_axis, state_pairs

GENERATED_NOTE = "The inputs were generated. Real data has other magnitudes: pass your own to be sure."

_SIZES = (16, 64, 3, 224, 1)  # What an open dimension is tried with, until the model runs.
_MOST_VALUES = 2**27
_PASSING = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
_Shapes = Mapping[ir.Value, tuple[int, ...]]


def open_dimensions(model: ir.Model) -> list[str]:
    """The names of the inputs' dimensions that have no fixed length. An unnamed one is called `input[axis]`."""
    plain = (value for value in fed_inputs(model.graph) if isinstance(value.type, ir.TensorType))
    return list(dict.fromkeys(dim for value in plain for dim in dimensions(value) if isinstance(dim, str)))


def generate(model: ir.Model, run: Callable[[Values], object], sizes: Mapping[str, int] | None = None) -> Values:
    """Inputs that `run` accepts. `sizes` gives the lengths of some of the `open_dimensions`."""
    sizes = sizes or {}
    _check_sizes(sizes, open_dimensions(model))
    failures: list[RunError] = []
    for feeds in _attempts(model, sizes):
        try:
            run(feeds)
        except RunError as error:
            failures.append(error)
        else:
            return feeds
    if failures and isinstance(failures[0], OutOfMemoryError):
        raise failures[0]
    cause = failures[0] if failures else "They would be too large."
    raise InputError(f"No generated inputs suit this model, so pass your own. {describe_inputs(model)} {cause}")


def fixed_sizes(model: ir.Model, other: ir.Model) -> dict[str, int]:
    """Those of the `open_dimensions` of `model` to which the inputs of `other` give a length."""
    theirs = {value.name: plain_shape(value.shape) or () for value in fed_inputs(other.graph)}
    sizes, names = dict[str, int](), open_dimensions(model)
    for value in fed_inputs(model.graph):
        pairs = zip(dimensions(value), theirs.get(value.name, ()), strict=False)
        sizes |= {str(dim): size for dim, size in pairs if dim in names and isinstance(size, int) and size >= 0}
    return sizes


def _attempts(model: ir.Model, sizes: Mapping[str, int]) -> Iterator[Values]:
    """First with what the graph tells of the roles of its inputs, which may mislead, and then without."""
    tried = []
    for by_role, size in product((True, False), _SIZES):
        shapes = _shapes(model, size, sizes)
        if by_role:
            shapes = _shapes(model, size, {**_state_sizes(model, shapes, sizes), **sizes})
        known = _known_values(model, shapes) if by_role else {}
        if (shapes, known.keys()) in tried or any(np.prod(s, dtype=float) > _MOST_VALUES for s in shapes.values()):
            continue
        tried.append((shapes, known.keys()))
        rng = np.random.default_rng(0)
        # An input that holds a length must not exceed the sequence that it describes.
        length = min((n for name, n in sizes.items() if name not in _leading(model)), default=size)
        yield {name_of(value): _fill(value, shape, length, rng) for value, shape in shapes.items()} | known


def _state_sizes(model: ir.Model, shapes: _Shapes, given: Mapping[str, int]) -> dict[str, int]:
    """A state has the batch size of the data. A decoder's cache is empty, and its mask covers cache and tokens."""
    inputs = {name_of(value): value for value in shapes}
    states, tokens = [inputs[name] for name in state_pairs(model)], token_input(inputs)
    data = [value for value in shapes if value not in states]
    batch = next((shapes[value][0] for value in data if len(shapes[value]) > 1), 1)
    shared = {dim for value in data for dim in dimensions(value)}
    if tokens is None or not states or len(shapes[inputs[tokens]]) != 2:
        # Of several open axes, nothing tells which is the batch.
        axes = ([dim for dim in dimensions(value) if isinstance(dim, str)] for value in states)
        return {dims[0]: batch for dims in axes if len(dims) == 1 and dims[0] not in shared}
    mask, length = inputs.get(mask_input(tokens)), shapes[inputs[tokens]][1]
    total = dimensions(mask)[-1] if mask is not None and shapes[mask] else 0
    pasts = [dimensions(value)[axis] for value in states if (axis := cache_axis(value)) is not None]
    cached = max(0, _length(total, given, length) - length)
    if pasts:
        cached = next((given[dim] for dim in map(str, pasts) if dim in given), cached)
    elif len(shapes[states[0]]) > 2:
        cached = shapes[states[0]][-2]
    sizes = {str(dim): cached for dim in pasts if dim not in shared}
    return sizes | ({total: cached + length} if isinstance(total, str) else {})


def _length(dim: int | str, given: Mapping[str, int], default: int) -> int:
    return dim if isinstance(dim, int) else given.get(dim, default)


def _known_values(model: ir.Model, shapes: _Shapes) -> Values:
    """Settings that the graph tests for, such as a sample rate, and the positions of a decoder's tokens."""
    named = {name_of(value): shape for value, shape in shapes.items()}
    tokens, known = token_input(named), {}
    for value, shape in shapes.items():
        name, dtype = name_of(value), value.dtype or ir.DataType.FLOAT
        if name in ("position_ids", "cache_position") and tokens and shape and state_pairs(model):
            end = max((shape[-1], *named.get(mask_input(tokens), ())[-1:]))
            known[name] = np.broadcast_to(np.arange(end - shape[-1], end), shape).astype(dtype.numpy())
        elif name == "use_cache_branch":
            known[name] = np.full(shape, any(all(named[state]) for state in state_pairs(model)), dtype.numpy())
        elif dtype.is_integer() and set(dimensions(value)) <= {1} and (setting := max(_settings(value), default=0)):
            known[name] = np.full(shape, setting).astype(dtype.numpy())
    return known


def _readers(value: ir.Value) -> Iterator[tuple[ir.Node, int]]:
    """The uses of `value`, seen through the nodes that only pass its numbers on."""
    for node, index in value.uses():
        if index == 0 and any(is_op(node, op) for op in _PASSING):
            yield from _readers(node.outputs[0])
        else:
            yield node, index


def _settings(value: ir.Value) -> Iterator[int]:
    """The constants that `value` is compared with, but for 0, 1 and -1, which mostly mark a special case."""
    for node, index in _readers(value):
        if is_op(node, "Equal") and len(node.inputs) == 2 and (other := node.inputs[1 - index]) is not None:
            constant = constant_of(other)
            if constant is not None and constant.size == 1 and constant.dtype.is_integer() and constant.numpy() > 1:
                yield int(constant.numpy().item())


def _check_sizes(sizes: Mapping[str, int], names: list[str]) -> None:
    for name, size in sizes.items():
        if name not in names:
            raise InputError(f"The model's inputs have no open dimension {name!r}.{suggestion(str(name), names)}")
        if isinstance(size, bool) or not isinstance(size, int | np.integer) or size < 0:
            raise InputError(f"Dimension {name!r} cannot be {size!r}. Give it a whole number, 0 or more.")


def dimensions(value: ir.Value) -> list[int | str]:
    """The shape of an input, with a name for each open dimension."""
    dims = plain_shape(value.shape)
    return [
        dim if (isinstance(dim, int) and dim >= 0) or (isinstance(dim, str) and dim) else f"{value.name}[{axis}]"
        for axis, dim in enumerate((None,) if dims is None else dims)
    ]


def _leading(model: ir.Model) -> set[int | str]:
    """The dimensions that count samples."""
    return {dims[0] for dims in map(dimensions, fed_inputs(model.graph)) if len(dims) > 1}


def _shapes(model: ir.Model, size: int, given: Mapping[str, int]) -> _Shapes:
    lengths = dict(given)

    def length(value: ir.Value, dim: int | str, axis: int, rank: int) -> int:
        if isinstance(dim, int):
            return dim
        hint = "" if dim == f"{value.name}[{axis}]" else dim.lower()
        guess = 1 if "batch" in hint or (axis == 0 and rank > 1) else 3 if "channel" in hint else size
        return lengths.setdefault(dim, guess)

    shapes = {}
    for value in fed_inputs(model.graph):
        if not isinstance(value.type, ir.TensorType):
            raise InputError(f"Input {value.name!r} is not a plain tensor, so it cannot be generated. Pass your own.")
        dims = dimensions(value)
        shapes[value] = tuple(length(value, dim, axis, len(dims)) for axis, dim in enumerate(dims))
    return shapes


def _fill(value: ir.Value, shape: tuple[int, ...], size: int, rng: np.random.Generator) -> Array:
    dtype = value.dtype or ir.DataType.FLOAT
    if dtype is ir.DataType.STRING:
        return np.full(shape, "text", object)
    if dtype.is_floating_point():
        # Positive and away from zero, so that a Log, a Sqrt or a Div of an input stays finite.
        return np.asarray(rng.uniform(0.25, 1, shape), dtype.numpy())
    if rows := _table_rows(value):
        return np.asarray(rng.integers(0, rows, shape), dtype.numpy())
    if dtype is ir.DataType.UINT8:
        return np.asarray(rng.integers(0, 256, shape), np.uint8)
    return np.full(shape, size if "len" in name_of(value).lower() else 1, dtype.numpy())


def _table_rows(value: ir.Value) -> int | None:
    """The size of the smallest table that `value` looks things up in, if it is a tensor of tokens."""
    gathers = [node for node, index in _readers(value) if is_op(node, "Gather") and index == 1]
    tables = [(node, constant_of(node.inputs[0])) for node in gathers if node.inputs[0] is not None]
    return min(
        (t.shape.numpy()[node.attributes.get_int("axis", 0)] for node, t in tables if t is not None), default=None
    )
