"""Turn what people have into the arrays that a model takes, or say what it wants."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy.typing as npt
import onnx_ir as ir

from onnxlab.errors import InputError, suggestion
from onnxlab.graph.atomic import user_path
from onnxlab.graph.elements import dtype_name, plain_shape, shape_text
from onnxlab.graph.walk import fed_inputs, name_of
from onnxlab.runtime.arrays import as_dtype, to_array
from onnxlab.runtime.decoding import prompt_inputs
from onnxlab.runtime.sample_files import read_sample
from onnxlab.runtime.session import Values
from onnxlab.runtime.state import initial_state
from onnxlab.runtime.tokens import from_tokenizer

Sample = Mapping[str, Any] | str | os.PathLike[str] | npt.ArrayLike
"""One set of inputs: a mapping, a tokenizer's output, the path of a file, or the array of a model's only input."""

_MOST_DESCRIBED = 10


def describe_inputs(model: ir.Model) -> str:
    parts = [f"{v.name!r} {dtype_name(v.dtype)}{shape_text(plain_shape(v.shape))}" for v in fed_inputs(model.graph)]
    rest = f" and {len(parts) - _MOST_DESCRIBED:,} more" if len(parts) > _MOST_DESCRIBED else ""
    return f"The model takes {', '.join(parts[:_MOST_DESCRIBED]) or 'no inputs'}{rest}."


def prepare(model: ir.Model, sample: Sample, state: Collection[str] = ()) -> Values:
    """`sample` as arrays of the model's own dtypes. Those inputs of `state` that it lacks are zeros."""
    wanted = {name_of(value): value for value in fed_inputs(model.graph)}
    if isinstance(sample, str | os.PathLike):
        sample = read_sample(user_path(sample), list(wanted.values()))
    sample = from_tokenizer(sample, wanted)
    if isinstance(sample, list | tuple) and sample and isinstance(sample[0], Mapping):
        raise InputError("This takes one sample, and got a list of them. Pass one mapping from input names to arrays.")
    if not isinstance(sample, Mapping):
        if len(wanted) != 1:
            raise InputError(f"Pass a mapping from input names to arrays. {describe_inputs(model)}")
        sample = dict.fromkeys(wanted, sample)
    missing = [name for name in wanted if name not in sample]
    for name in sample:
        if name in model.graph.initializers:
            raise InputError(f"{name!r} is a weight, and cannot be fed. {describe_inputs(model)}")
        if name not in wanted:
            raise InputError(
                f"The model has no input {name!r}.{suggestion(str(name), missing)} {describe_inputs(model)}"
            )
    feeds = {name: _checked(model, value, sample[name]) for name, value in wanted.items() if name in sample}
    made = prompt_inputs(model, feeds)
    for name in missing:
        if name not in made and name in state and wanted[name].shape is not None:
            batch = next((len(array) for array in feeds.values() if getattr(array, "ndim", 0) > 1), 1)
            made[name] = initial_state(wanted[name], batch, grows=False)
        if name not in made and not isinstance(wanted[name].type, ir.OptionalType):
            raise InputError(f"Input {name!r} is missing. {describe_inputs(model)}")
        feeds[name] = _checked(model, wanted[name], made.get(name))
    return {name: feeds[name] for name in wanted}


def _checked(model: ir.Model, value: ir.Value, given: Any) -> Any:
    try:
        return _convert(given, value.type, value)
    except (ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise InputError(
            f"Input {value.name!r} does not fit: {str(error).rstrip('.')}. {describe_inputs(model)}"
        ) from error


def _convert(given: Any, type_: ir.TypeProtocol | None, value: ir.Value) -> Any:
    if isinstance(type_, ir.OptionalType):
        return None if given is None else _convert(given, type_.elem_type, value)
    if isinstance(type_, ir.SequenceType):
        return [_convert(item, type_.elem_type, ir.Value()) for item in given]
    if not isinstance(type_, ir.TensorType) or type_.dtype is ir.DataType.UNDEFINED:
        return given
    if given is None:
        raise ValueError("it is None")
    array = to_array(given)
    shape = plain_shape(value.shape)
    if shape is not None and (
        len(shape) != array.ndim
        or any(isinstance(dim, int) and 0 <= dim != size for dim, size in zip(shape, array.shape, strict=True))
    ):
        is_pile = isinstance(given, list | tuple) and array.ndim == len(shape) + 1
        hint = " (several samples go in a list of mappings)" if is_pile else ""
        hint += " (does it lack the batch axis?)" if 0 < array.ndim == len(shape) - 1 else ""
        raise ValueError(f"its shape is {shape_text(array.shape)}{hint}")
    return as_dtype(array, type_.dtype)
