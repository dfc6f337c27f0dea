"""Which inputs and outputs of the model take the new type."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError, suggestion
from onnxlab.graph.scopes import matches
from onnxlab.graph.walk import fed_inputs, name_of

KeepIO = bool | str | Iterable[str]
"""Whether the inputs and outputs keep their types, or the names and globs of those that do."""


class Interface(NamedTuple):
    free: frozenset[str]
    """The inputs and outputs that may change their type."""
    is_forced: bool
    """Whether they change even beside a node that does not, so that an output can be fed to its input."""


def resolve_interface(model: ir.Model, keep_io: KeepIO) -> Interface:
    names = [name_of(value) for value in (*fed_inputs(model.graph), *model.graph.outputs)]
    if isinstance(keep_io, bool | np.bool_):
        return Interface(frozenset(() if keep_io else names), is_forced=False)
    free = set(names)
    for pattern in keep_io if isinstance(keep_io, Iterable) and not isinstance(keep_io, str) else [keep_io]:
        if not isinstance(pattern, str):
            raise InputError(f"`keep_io` has {pattern!r}. Give True, False, or the names of inputs and outputs.")
        if not (found := [name for name in names if matches(name, pattern)]):
            hint = suggestion(pattern, names) or " See `model.inputs` and `model.outputs`."
            raise InputError(f"`keep_io` names {pattern!r}, which is no input or output of the model.{hint}")
        free.difference_update(found)
    return Interface(frozenset(free), is_forced=True)
