"""Take out the QuantizeLinear and DequantizeLinear nodes that no quantized layer needs any more."""

from collections.abc import Container

import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder, can_be_output, replace_output, swap_names
from onnxlab.graph.walk import constant_of, is_op, name_of
from onnxlab.transforms.changes import Change
from onnxlab.transforms.dequantize.forms import holds_weight, is_dequantize, is_droppable, is_quantize, quantization_at
from onnxlab.transforms.dequantize.naming import Counterparts
from onnxlab.transforms.dequantize.weights import Rounded, Weights

# A quantizer folds an activation only into a layer that computes.
_TAKE_ACTIVATIONS = ("Add", "Conv", "ConvTranspose", "Gemm", "MatMul", "Mul", "Sub", "Sum")
_NORMS = ("BatchNormalization", "InstanceNormalization", "LayerNormalization", "Concat")


class Pairs:
    def __init__(
        self,
        quantized: Container[ir.Node | None],
        weights: Weights,
        counterparts: Counterparts,
        fresh: Namer,
        opset: int,
    ) -> None:
        """The layers in `quantized` stay so, and keep the pairs on either side of them."""
        self._quantized, self._weights, self._counterparts, self._fresh = quantized, weights, counterparts, fresh
        self._opset = opset
        self.freed: set[ir.Node] = set()
        """The nodes that read or give something less rounded now."""
        self.skipped: list[ir.Value] = []
        self.records: list[Change] = []

    def free(self, node: ir.Node, *, expanded: bool) -> None:
        """Beside a node that was `expanded` from an integer operator, a Q or a DQ only converted floats."""
        for index, value in enumerate(node.inputs):
            if value is not None and (dequantizer := value.producer()) and is_dequantize(dequantizer):
                source = _source(dequantizer)
                is_needed = not expanded and source is not None and source.producer() in self._quantized
                if not is_needed and (plain := self._unrounded(dequantizer, node)) is not None:
                    self._skip(node, index, plain)
        for dequantizer in [after for value in node.outputs for after in _dequantizers_after(value)]:
            if self._bypass(dequantizer, () if expanded else self._quantized):
                self.freed.add(node)

    def remove(self, node: ir.Node) -> bool:
        """Let all readers of a Q or a DQ node skip it. Tells whether any could."""
        ends = [node] if is_dequantize(node) else list(filter(is_dequantize, node.outputs[0].consumers()))
        return bool(sum(self._bypass(end, ()) for end in ends)) or node.outputs[0] in self.skipped

    def _bypass(self, dequantizer: ir.Node, spared: Container[ir.Node | None]) -> bool:
        result, before = dequantizer.outputs[0], len(self.skipped)
        for reader, index in result.uses():
            if reader not in spared and (plain := self._unrounded(dequantizer, reader)) is not None:
                self._skip(reader, index, plain)
        if result.is_graph_output() and (plain := self._unrounded(dequantizer, dequantizer)) is not None:
            if not can_be_output(plain, result.graph):
                plain = Builder(dequantizer, self._fresh).op("Identity", plain)
            replace_output(result, plain)
            self.skipped.append(result)
        return len(self.skipped) > before

    def _skip(self, reader: ir.Node, index: int, plain: ir.Value) -> None:
        self.skipped += filter(None, [reader.inputs[index]])
        reader.replace_input_with(index, plain)
        self.freed.add(reader)

    def _unrounded(self, dequantizer: ir.Node, reader: ir.Node) -> ir.Value | None:
        """What `dequantizer` gives, as it was before it was quantized."""
        integers, (scale, zero) = dequantizer.inputs[0], map(_values, quantization_at(dequantizer, 1))
        has_quantization = zero is not None or quantization_at(dequantizer, 1).zero is None
        if (
            integers is not None
            and (values := _values(integers)) is not None
            and scale is not None
            and has_quantization
        ):
            setting = dequantizer.attributes.get_int
            weight = Rounded.along(integers, values, scale, zero, setting("axis", 1), setting("block_size", 0))
            return None if setting("output_dtype", 0) else self._weights.restore(weight, reader)
        source = _source(dequantizer)
        if source is None or holds_weight(source):
            return source
        return self._activated(source, scale, zero)

    def _activated(self, value: ir.Value, scale: Array | None, zero: Array | None) -> ir.Value:
        """A quantizer drops a Relu or a Clip whose work the end of the integers' range does. It must come back."""
        layer = value.producer()
        if layer is None or is_droppable(layer):
            return value
        if (original := self._counterparts.of(layer)) is not None:
            readers = original.outputs[0].consumers() if not original.outputs[0].is_graph_output() else ()
            if len(readers) != 1 or not is_droppable(readers[0]) or not self._counterparts.lacks(readers[0]):
                return value
            return self._add_activation(layer, value, *_bounds(readers[0]), like=readers[0])
        if scale is None or scale.size != 1 or not is_op(layer, *_TAKE_ACTIVATIONS, *_NORMS):
            return value
        zero = np.zeros((), np.uint8) if zero is None else zero
        if zero.dtype.kind not in "iu" or zero.item() != np.iinfo(zero.dtype).min:
            return value
        top = float(scale.item()) * (2 ** (8 * zero.itemsize) - 1)
        return self._add_activation(layer, value, 0.0, 6.0 if abs(top - 6) < 1e-3 else None, dtype=scale.dtype.type)

    def _add_activation(
        self,
        layer: ir.Node,
        value: ir.Value,
        low: float | None,
        high: float | None,
        dtype: type[np.generic] = np.float32,
        like: ir.Node | None = None,
    ) -> ir.Value:
        build = Builder(layer, self._fresh)
        if (low, high) == (0, None):
            added = build.after("Relu", value)
        elif self._opset < 11:
            added = build.after("Clip", value, min=low, max=high)
        else:
            ends = (None if end is None else build.constant(end, dtype) for end in (low, high))
            added = build.after("Clip", value, *ends)
        result = added.outputs[0]
        if like is not None:
            added.name = self._fresh(name_of(like))
            if like.outputs[0].name == value.name:
                swap_names(value, result)
        reason = "the reference has it" if like else "the integers' range ended there"
        message, figures = f"Added, as {reason}. The quantizer had folded it in.", {"min": low, "max": high}
        self.records.append(Change(name_of(added), True, message, "restored_activation", figures, (name_of(layer),)))
        return result


def _values(value: ir.Value | None) -> Array | None:
    tensor = None if value is None else constant_of(value)
    return None if tensor is None else tensor.numpy()


def _source(dequantizer: ir.Node) -> ir.Value | None:
    """The float tensor that it stands for. With different scales or zero points, the pair would compute something."""
    quantizer = None if dequantizer.inputs[0] is None else dequantizer.inputs[0].producer()
    if quantizer is None or not is_quantize(quantizer):
        return None
    for ours, theirs in zip(quantization_at(dequantizer, 1), quantization_at(quantizer, 1), strict=True):
        a, b = _values(ours), _values(theirs)
        if ours is not theirs and (a is None or b is None or a.dtype != b.dtype or not np.array_equal(a, b)):
            return None
    return quantizer.inputs[0]


def _dequantizers_after(value: ir.Value) -> list[ir.Node]:
    quantizers = filter(is_quantize, value.consumers())
    return [after for node in quantizers for after in node.outputs[0].consumers() if is_dequantize(after)]


def _bounds(activation: ir.Node) -> tuple[float | None, float | None, type[np.generic]]:
    if is_op(activation, "Relu"):
        return 0.0, None, np.float32
    low, high = map(_values, quantization_at(activation, 1))
    dtype = next((end.dtype.type for end in (low, high) if end is not None), np.float32)
    setting = activation.attributes.get_float
    return setting("min") if low is None else low.item(), setting("max") if high is None else high.item(), dtype
