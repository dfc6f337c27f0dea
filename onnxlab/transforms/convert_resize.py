"""Give a Resize its output shape as sizes, or as scales.

The two are not the same thing. With scales, a pixel samples at `position / scale`; with sizes, at
`position * input / output`. They part wherever `input * scale` is no whole number, so each conversion is checked.
"""

import math
import re
from collections.abc import Collection
from typing import NoReturn

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.errors import InputError, RunError, TransformError
from onnxlab.graph.builder import Builder
from onnxlab.graph.elements import Shape
from onnxlab.graph.names import Namer
from onnxlab.graph.walk import all_nodes, is_op, name_of
from onnxlab.graph.weights import Array
from onnxlab.infer.folding import fold
from onnxlab.infer.lazy import LazyTypes
from onnxlab.infer.schemas import opset_of
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.session import Session
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.cast_resize_io import RESIZE_OPS
from onnxlab.transforms.changes import Change, Changes

_SCALES, _SIZES = 2, 3


def convert_resize(model: ir.Model, nodes: Collection[str] | None, to: str) -> Changes:
    if to not in ("sizes", "scales"):
        raise InputError(f"`to` is {to!r}, and must be 'sizes' or 'scales'.")
    resizes = [n for n in all_nodes(model) if is_op(n, *RESIZE_OPS) and (nodes is None or n.name in nodes)]
    if nodes and not resizes:
        raise TransformError(
            f"There is no Resize among the {len(nodes)} chosen nodes. Choose model.select(op='Resize')."
        )
    shapes, fresh = LazyTypes(model, signature), Namer.of(model)
    return Changes([_Resize(node, opset_of(model.opset_imports), shapes, fresh).convert(to) for node in resizes])


class _Resize:
    def __init__(self, node: ir.Node, opset: int, shapes: LazyTypes, fresh: Namer) -> None:
        self._node, self._opset, self._shapes, self._build = node, opset, shapes, Builder(node, fresh)
        self._axes = node.attributes.get_ints("axes")

    def _input(self, index: int) -> ir.Value | None:
        """Opsets 11 and 12 mark an unused input with an empty tensor."""
        value = self._node.inputs[index] if index < len(self._node.inputs) else None
        return None if value is None or self._shapes.shape(value) == (0,) else value

    def _refuse(self, cause: str) -> NoReturn:
        raise TransformError(f"{self._node.op_type} {self._node.name!r} {cause}")

    def _lengths(self, value: ir.Value | None, count: int) -> Shape:
        """The lengths of `value` along the axes that are resized."""
        shape = None if value is None else self._shapes.shape(value)
        return (None,) * count if shape is None else tuple(shape[axis] for axis in self._axes or range(len(shape)))

    def convert(self, to: str) -> Change:
        node, name = self._node, name_of(self._node)
        if (self._opset >= 11 and self._input(_SIZES) is not None) == (to == "sizes"):
            return Change(name, False, f"Has {to} already.")
        if self._opset < 11:
            self._refuse(f"has no sizes input at opset {self._opset}. Export the model at opset 11 or later.")
        if any(attribute.is_ref() for attribute in node.attributes.values()):
            self._refuse("takes attributes from its function's call, so no conversion suits every call. Leave it out.")
        if node.attributes.get_string("coordinate_transformation_mode") == "tf_crop_and_resize":
            self._refuse("crops, and runtimes disagree on what scales mean then. Leave it out.")
        old = self._input(_SCALES if to == "sizes" else _SIZES)
        if old is None:
            self._refuse("has neither scales nor sizes. Mend the model first.")
        new = self._to_sizes(old) if to == "sizes" else self._to_scales(old)
        before = node.inputs[_SCALES:]
        node.attributes.pop("keep_aspect_ratio_policy", None)
        node.resize_inputs(_SCALES)
        if to == "sizes":
            node.resize_inputs(_SIZES + 1)
            node.replace_input_with(_SCALES, self._build.constant([], np.float32) if self._opset < 13 else None)
        else:
            node.resize_inputs(_SCALES + 1)
        node.replace_input_with(len(node.inputs) - 1, new)
        _remove_unread(before)
        return Change(name, True, f"Takes {to} now.")

    def _to_sizes(self, source: ir.Value) -> ir.Value:
        scales = fold(source, self._opset)
        if scales is None:
            self._refuse(
                "has scales that are computed at run time, so no sizes are known to sample alike. Leave it out."
            )
        lengths = self._lengths(self._node.inputs[0], len(scales))
        factors, fixed = [], []
        for axis, (length, scale) in enumerate(zip(lengths, scales.astype(np.float32), strict=True)):
            if not isinstance(length, int) and scale != int(scale):
                self._refuse(
                    f"scales axis {axis} by {scale:g}, and the length of that axis is open. For most lengths, sizes "
                    "would sample other positions. Fix the input's shape, or leave this node out."
                )
            factors.append(0 if isinstance(length, int) else int(scale))
            fixed.append(int(np.float32(length) * scale) if isinstance(length, int) else 0)
            if isinstance(length, int):
                self._check(axis, length, fixed[-1], scale)
        if not any(factors):
            return self._build.constant(fixed, np.int64)
        sizes = self._build.op("Mul", self._input_lengths(), self._build.constant(factors, np.int64))
        return self._build.op("Add", sizes, self._build.constant(fixed, np.int64)) if any(fixed) else sizes

    def _to_scales(self, source: ir.Value) -> ir.Value:
        if self._node.attributes.get_string("keep_aspect_ratio_policy", "stretch") != "stretch":
            self._refuse("keeps the aspect ratio, which rounds lengths in a way that scales cannot. Leave it out.")
        known = fold(source, self._opset)
        sizes = self._lengths(self._node.outputs[0], 1) if known is None else tuple(known.tolist())
        lengths = self._lengths(self._node.inputs[0], len(sizes))
        scales = [_scale(*pair) for pair in zip(lengths, sizes, strict=True)] if len(lengths) == len(sizes) else [None]
        if None not in scales:
            for axis, (length, size, scale) in enumerate(zip(lengths, sizes, scales, strict=True)):
                if isinstance(length, int) and isinstance(size, int) and scale is not None:
                    self._check(axis, length, size, scale)
            return self._build.constant(scales, np.float32)
        if self._node.attributes.get_string("mode", "nearest") == "nearest":
            self._refuse(
                "picks nearest pixels along an axis of open length. For some lengths no float32 scale gives both "
                "the same size and the same pixels. Fix the input's shape, or leave this node out."
            )
        return self._computed_scales(source)

    def _computed_scales(self, sizes: ir.Value) -> ir.Value:
        """`sizes / lengths`, made one step larger wherever rounding would make the output a pixel short."""
        op, float32 = self._build.op, int(ir.DataType.FLOAT)
        wanted, lengths = op("Cast", sizes, to=float32), op("Cast", self._input_lengths(), to=float32)
        scales = op("Div", wanted, lengths)
        double = [op("Cast", value, to=int(ir.DataType.DOUBLE)) for value in (scales, lengths, wanted)]
        larger = op("Mul", scales, self._build.constant(1 + 2**-23, np.float32))
        return op("Where", op("Less", op("Mul", double[0], double[1]), double[2]), larger, scales)

    def _input_lengths(self) -> ir.Value:
        assert self._node.inputs[0] is not None
        shape = self._build.op("Shape", self._node.inputs[0])
        return (
            shape if self._axes is None else self._build.op("Gather", shape, self._build.constant(self._axes, np.int64))
        )

    def _check(self, axis: int, length: int, size: int, scale: np.float32) -> None:
        """Resize works on each axis by itself, so one row through both forms shows whether they agree."""
        if length * float(scale) == size:
            return
        row = np.random.default_rng(0).permutation(length).astype(np.float32) / length
        try:
            # The row is doubled too: ONNX Runtime only copies a tensor whose shape stays the same.
            by_scale = self._probe(row, np.array([2, scale], np.float32), np.empty(0, np.int64))
            by_size = self._probe(row, np.empty(0, np.float32), np.array([2, size]))
        except RunError as error:
            self._refuse(f"cannot be checked. {error}")
        # A position near `length` is only known to a few units in the last place of a float32.
        if by_scale.shape != by_size.shape or not np.allclose(
            by_scale, by_size, rtol=0, atol=min(length * 5e-7, 0.5 / length)
        ):
            self._refuse(
                f"takes axis {axis} from {length} to {size}, and a scale of {scale:.7g} samples other positions than "
                f"a size of {size}. Leave this node out."
            )

    def _probe(self, row: Array, scales: Array, sizes: Array) -> Array:
        feeds = {"x": row[None], "roi": np.empty(0, np.float32), "scales": scales, "sizes": sizes}
        names = ["x", "roi", "scales"] if scales.size else ["x", "roi", "scales" * (self._opset < 13), "sizes"]
        node = onnx.helper.make_node("Resize", names, ["y"])
        node.attribute.extend(
            ir.serde.serialize_attribute(a) for a in self._node.attributes.values() if a.name != "axes"
        )
        weights = [onnx.numpy_helper.from_array(feeds[name], name) for name in names if name]
        graph = onnx.helper.make_graph([node], "probe", [], [onnx.ValueInfoProto(name="y")], weights)
        proto = onnx.helper.make_model(
            graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", min(self._opset, 19))]
        )
        return np.asarray(Session(proto, {}, CPU, optimize=False).run({})["y"])


def _scale(length: int | str | None, size: int | str | None) -> np.float32 | None:
    """The scale that takes `length` to `size`, if it is the same for all inputs."""
    if isinstance(length, int) and isinstance(size, int) and length:
        scale = np.float32(size / length)
        return scale if math.floor(length * float(scale)) == size else np.nextafter(scale, np.float32(np.inf))
    if not isinstance(length, str) or not isinstance(size, str):
        return None
    whole = re.fullmatch(rf"(?:(\d+)\*)?{re.escape(length)}", size)
    return None if whole is None else np.float32(whole[1] or 1)


def _remove_unread(values: Collection[ir.Value | None]) -> None:
    """Remove what computed `values`, as far as nothing else reads it."""
    pending = list(values)
    while pending:
        value = pending.pop()
        if value is None or value.graph is None or value.uses() or value.is_graph_output() or value.is_graph_input():
            continue
        if (producer := value.producer()) is None:
            del value.graph.initializers[name_of(value)]
        elif not any(output.uses() or output.is_graph_output() for output in producer.outputs):
            pending += producer.inputs
            value.graph.remove(producer, safe=True)
