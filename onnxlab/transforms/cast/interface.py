"""Which inputs and outputs of the model take the new type."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onnxlab.graph.patterns import matching_names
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
    kept = matching_names(keep_io, names, "`keep_io`", "input or output")
    return Interface(frozenset(names).difference(kept), is_forced=True)
