"""Take a node across one change of its operator.

Most changes only allow more types, add an attribute whose default is the old behaviour, or turn an attribute into an
input. The two schemas and a table say enough for those. The others have a rule in `adapters.py` or `resize.py`.
"""

from typing import NamedTuple

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.infer.choices import choices
from onnxlab.infer.schemas import onnx_schema
from onnxlab.transforms.opset import adapters, resize
from onnxlab.transforms.site import Site

RENAMED = {("Resize", 10): "Upsample", ("ScatterElements", 11): "Scatter"}
"""The older name of an operator that an opset brought in."""

_NEW_NAMES = {(old, opset): new for (new, opset), old in RENAMED.items()}
_RULES = adapters.RULES | resize.RULES


class _Move(NamedTuple):
    """An attribute that became an input."""

    attribute: str
    position: int
    dtype: type[np.generic] | None = np.int64
    """`None` for that of the first input."""
    shape: tuple[int, ...] = (-1,)


_MOVES = {
    ("Upsample", 9): [_Move("scales", 1, np.float32)],
    ("Slice", 10): [_Move("starts", 1), _Move("ends", 2), _Move("axes", 3)],
    ("TopK", 10): [_Move("k", 1, shape=(1,))],
    ("Clip", 11): [_Move("min", 1, None, ()), _Move("max", 2, None, ())],
    ("Pad", 11): [_Move("pads", 1), _Move("value", 2, None, ())],
    ("Dropout", 12): [_Move("ratio", 1, np.float32, ())],
    ("Split", 13): [_Move("split", 1)],
    ("DFT", 20): [_Move("axis", 2, shape=())],
    **{(op, 13): [_Move("axes", 1)] for op in ("Squeeze", "Unsqueeze", "ReduceSum")},
    **{(op, 18): [_Move("axes", 1)] for op in adapters.REDUCTIONS},
}


def step(site: Site, opset: int) -> None:
    """`opset` is one above or below the site's."""
    node, is_up = site.node, opset > site.opset
    change = max(opset, site.opset)
    old = onnx_schema("", node.op_type, site.opset)
    key = node.op_type, change
    if (rule := _RULES.get(key)) is not None:
        rule(site, is_up)
    if change == 11 and not is_up:
        adapters.count_axes_from_front(site)
    for move in _MOVES.get(key, ()):
        (_to_input if is_up else _to_attribute)(site, move, opset)
    if node.op_type == key[0]:
        node.op_type = (_NEW_NAMES if is_up else RENAMED).get(key, node.op_type)
        new = onnx_schema("", node.op_type, opset)
        assert old is not None and new is not None
        _drop_what_is_lacking(site, old, new, opset)
        _require_known_choices(site, opset)


def _to_input(site: Site, move: _Move, opset: int) -> None:
    if (value := site.pop(move.attribute)) is not None:
        with np.errstate(over="ignore"):
            array = np.asarray(value).astype(move.dtype or site.dtype(site.input(0)).numpy()).reshape(move.shape)
        site.set_input(move.position, site.build.op("Constant", value=ir.Tensor(array)))


def _to_attribute(site: Site, move: _Move, opset: int) -> None:
    if (value := site.input(move.position)) is None:
        return
    if (array := site.contents(value)) is None:
        site.refuse(f"gets its {move.attribute} at run time, and opset {opset} takes it only as an attribute.")
    if move.dtype is not np.int64:
        if not np.array_equal(array, array.astype(np.float32), equal_nan=True) and move.dtype is None:
            site.refuse(f"has a {move.attribute} that the float32 attribute of opset {opset} cannot hold.")
        array = array.astype(np.float32)
    if array.size:
        site.set(**{move.attribute: array.ravel().tolist() if move.shape == (-1,) else array.item()})
    elif site.node.op_type in ("Squeeze", "Unsqueeze", "Slice"):
        site.refuse(f"has an empty list of {move.attribute}, which opset {opset} cannot tell from none.")
    site.set_input(move.position, None)


def _require_known_choices(site: Site, opset: int) -> None:
    """ONNX Runtime may take an unknown choice for the default."""
    for name in site.node.attributes:
        old, new = (choices("", site.node.op_type, each, name) for each in (site.opset, opset))
        if new and set(old) - set(new) and (value := site.get(name)) in old and value not in new:
            site.refuse(f"uses {name}={value!r}, which opset {opset} lacks.")


def _drop_what_is_lacking(site: Site, old: onnx.defs.OpSchema, new: onnx.defs.OpSchema, opset: int) -> None:
    node = site.node
    for name in [name for name in node.attributes if name not in new.attributes]:
        value = site.pop(name)
        default = old.attributes[name].default_value if name in old.attributes else onnx.AttributeProto()
        is_default = bool(default.name) and ir.serde.deserialize_attribute(default).value == value
        if not is_default and not (name == "dilations" and set(value) == {1}):
            site.refuse(
                f"uses {name}={list(value) if isinstance(value, tuple) else value!r}, which opset {opset} lacks."
            )
    for index in range(new.max_input, len(node.inputs)):
        if site.input(index) is not None:
            site.refuse(f"uses the input {old.inputs[index].name}, which opset {opset} lacks.")
    node.resize_inputs(min(len(node.inputs), new.max_input))
    for index, value in list(enumerate(node.outputs))[new.max_output :]:
        if value.uses() or value.is_graph_output():
            site.refuse(f"uses the output {old.outputs[index].name}, which opset {opset} lacks.")
    node.resize_outputs(min(len(node.outputs), new.max_output))
