"""Seeded inputs for a model that comes without any."""

from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError, RunError
from onnxlab.graph.elements import plain_shape
from onnxlab.graph.walk import constant_of, fed_inputs, is_op, name_of
from onnxlab.graph.weights import Array
from onnxlab.runtime.inputs import describe_inputs
from onnxlab.runtime.session import Values

GENERATED_NOTE = "The inputs were generated. Real data has other magnitudes: pass your own to be sure."

_SIZES = (16, 64, 3, 224, 1)  # What an open dimension is tried with, until the model runs.
_MOST_VALUES = 2**27


def generate(model: ir.Model, run: Callable[[Values], object]) -> Values:
    """Inputs that `run` accepts."""
    failures, tried = [], []
    for size in _SIZES:
        shapes = _shapes(model, size)
        if shapes in tried or any(np.prod(shape, dtype=float) > _MOST_VALUES for shape in shapes.values()):
            continue
        tried.append(shapes)
        rng = np.random.default_rng(0)
        feeds = {name_of(value): _fill(value, shape, size, rng) for value, shape in shapes.items()}
        try:
            run(feeds)
        except RunError as error:
            failures.append(str(error))
        else:
            return feeds
    cause = failures[0] if failures else "They would be too large."
    raise InputError(f"No generated inputs suit this model, so pass your own. {describe_inputs(model)} {cause}")


def _shapes(model: ir.Model, size: int) -> dict[ir.Value, tuple[int, ...]]:
    named: dict[str, int] = {}

    def length(dim: int | str | None, axis: int, rank: int) -> int:
        if isinstance(dim, int) and dim >= 0:
            return dim
        name = dim.lower() if isinstance(dim, str) else ""
        guess = 1 if "batch" in name or (axis == 0 and rank > 1) else 3 if "channel" in name else size
        return named.setdefault(name, guess) if name else guess

    shapes = {}
    for value in fed_inputs(model.graph):
        if not isinstance(value.type, ir.TensorType):
            raise InputError(f"Input {value.name!r} is not a plain tensor, so it cannot be generated. Pass your own.")
        dims = plain_shape(value.shape)
        dims = (None,) if dims is None else dims
        shapes[value] = tuple(length(dim, axis, len(dims)) for axis, dim in enumerate(dims))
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
    gathers = [node for node, index in value.uses() if is_op(node, "Gather") and index == 1]
    tables = [(node, constant_of(node.inputs[0])) for node in gathers if node.inputs[0] is not None]
    return min(
        (t.shape.numpy()[node.attributes.get_int("axis", 0)] for node, t in tables if t is not None), default=None
    )
