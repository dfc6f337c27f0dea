"""Expand an integer operator into the float one, between a DequantizeLinear and a QuantizeLinear."""

from collections.abc import Iterable, Sequence

import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder, remove_node, remove_unread, replace_value
from onnxlab.graph.walk import constant_of, is_op, name_of
from onnxlab.transforms.dequantize import forms
from onnxlab.transforms.dequantize.forms import Quantization, input_at, quantization_at
from onnxlab.transforms.dequantize.naming import plain_tensor
from onnxlab.transforms.dequantize.weights import Rounded, Weights

_LINEAR = "Add AveragePool Concat Conv Gemm GlobalAveragePool LeakyRelu MatMul Mul Sigmoid Softmax Where"
_OWN_ATTRIBUTES = ("channels_last", "opset")


class UnknownFormError(Exception):
    """Says why a layer has no float form. It is raised before anything that the model reads has changed."""


class FloatForms:
    def __init__(self, nodes: Iterable[ir.Node], weights: Weights, fresh: Namer, opset: int) -> None:
        self._weights, self._fresh, self._opset = weights, fresh, opset
        self.made: list[ir.Value] = []
        """The results of the Q and DQ nodes that were added, some of which nothing may read."""
        self._moved = {
            node: quantization for node in nodes if (quantization := forms.moved_quantization(node)) is not None
        }

    def in_float(self, node: ir.Node) -> ir.Node:
        """The float node that has taken the place and the name of `node`, or `node` if it is one."""
        if node in self._moved:
            quantization = self._moved[node]
            inputs = [self._operand(node, node.inputs[0], quantization), *node.inputs[1:]]
            return self._replace(node, node.op_type, inputs, node.attributes.values(), quantization)
        if not forms.is_operator_form(node):
            return node
        if forms.is_linear(node):
            return self._linear(node)
        if is_op(node, *forms.INTEGER):
            return self._integer(node)
        if node.op_type == "DynamicQuantizeLSTM":
            return self._lstm(node)
        if node.op_type == "DynamicQuantizeMatMul":
            inputs, bias = [node.inputs[0], self._operand(node, node.inputs[1], quantization_at(node, 2))], 4
        elif node.op_type == "MatMulIntegerToFloat":
            quantizations = [Quantization(input_at(node, 2 + i), input_at(node, 4 + i)) for i in (0, 1)]
            inputs, bias = [self._operand(node, node.inputs[i], quantizations[i]) for i in (0, 1)], 6
        elif node.op_type == "MatMulNBits":
            inputs, bias = [node.inputs[0], self._weights.restore(_unpacked(node), node)], 5
        else:
            raise UnknownFormError(f"no float form of {node.op_type} is known")
        return self._replace(node, "MatMul", inputs, (), bias=input_at(node, bias))

    def _linear(self, node: ir.Node) -> ir.Node:
        op, setting = node.op_type.removeprefix("QLinear").removeprefix("Q"), node.attributes.get_int
        if op not in _LINEAR.split() or node.attributes.get_int("channels_last"):
            raise UnknownFormError(f"no float form of this {node.op_type} is known")
        if op == "Softmax" and (setting("opset", 13) < 13) != (self._opset < 13) and setting("axis", -1) != -1:
            raise UnknownFormError("its axis would mean something else at the model's opset")
        attributes = [attribute for name, attribute in node.attributes.items() if name not in _OWN_ATTRIBUTES]
        if op == "Softmax":
            attributes = [ir.AttrInt64("axis", setting("axis", -1))]
        axis = 0 if op == "Conv" or node.attributes.get_int("transB") else -1
        inputs = [self._operand(node, node.inputs[i], quantization_at(node, i + 1), axis) for i in forms.operands(node)]
        if (bias := input_at(node, {"Conv": 8, "Gemm": 6}.get(op, len(node.inputs)))) is not None:
            alpha = np.float32(node.attributes.get_float("alpha", 1.0))
            scale = _values(node.inputs[1]) * _values(node.inputs[4]) * alpha
            inputs.append(self._weights.restore(Rounded.along(bias, _values(bias), scale, None, -1), node))
        return self._replace(
            node, op, [*node.inputs[: op == "Where"], *inputs], attributes, forms.result_quantization(node)
        )

    def _integer(self, node: ir.Node) -> ir.Node:
        """The scales are found where the result is multiplied by their product."""
        cast = _only_reader(node.outputs[0], "Cast")
        last = _only_reader(cast.outputs[0], "Mul")
        product = next((value.producer() for value in last.inputs if value and value is not cast.outputs[0]), None)
        if product is None or not is_op(product, "Mul"):
            raise UnknownFormError("its result is not multiplied by the product of two scales")
        scales = list(product.inputs)
        if _scale_of(node.inputs[0]) is scales[1] or _scale_of(node.inputs[1]) is scales[0]:
            scales.reverse()
        op = node.op_type.removesuffix("Integer")
        if op == "Conv" and any(t is not None and t.size > 1 for t in map(constant_of, filter(None, scales))):
            raise UnknownFormError("it has a scale for each channel")
        inputs = [self._operand(node, node.inputs[i], Quantization(scales[i], input_at(node, 2 + i))) for i in (0, 1)]
        return self._replace(node, op, inputs, node.attributes.values(), last=last)

    def _lstm(self, node: ir.Node) -> ir.Node:
        """Its matrices are stored transposed."""
        inputs = list(node.inputs[:8])
        for position, (scale, zero) in ((1, quantization_at(node, 8)), (2, quantization_at(node, 10))):
            source, integers = inputs[position], _values(inputs[position]).swapaxes(1, 2)
            assert source is not None
            quantization = (_values(value).reshape(len(integers), -1, 1) for value in (scale, zero))
            inputs[position] = self._weights.restore(Rounded(source, integers, *quantization), node)
        return self._replace(node, "LSTM", inputs, node.attributes.values())

    def _operand(
        self, node: ir.Node, value: ir.Value | None, quantization: Quantization, axis: int = -1
    ) -> ir.Value | None:
        if value is not None and constant_of(value) is not None:
            zero = None if quantization.zero is None else _values(quantization.zero)
            return self._weights.restore(
                Rounded.along(value, _values(value), _values(quantization.scale), zero, axis), node
            )
        source = None if value is None else value.producer()
        if source is not None and forms.is_dynamic(source) and quantization.scale is source.outputs[1]:
            return source.inputs[0]
        if quantization.scale is not None and (scale := constant_of(quantization.scale)) is not None and scale.size > 1:
            raise UnknownFormError("an input that is no weight has several scales")
        return self._wrapper(node, "DequantizeLinear", value, quantization)

    def _wrapper(self, node: ir.Node, op: str, value: ir.Value | None, quantization: Quantization) -> ir.Value:
        self.made.append(Builder(node, self._fresh).op(op, value, *filter(None, quantization)))
        return self.made[-1]

    def _replace(
        self,
        node: ir.Node,
        op: str,
        inputs: Sequence[ir.Value | None],
        attributes: Iterable[ir.Attr],
        quantization: Quantization | None = None,
        *,
        last: ir.Node | None = None,
        bias: ir.Value | None = None,
    ) -> ir.Node:
        """`last` is the node whose outputs the new one gives, quantized to `quantization`."""
        last = last or node
        outputs = [ir.Value(name=self._fresh(f"{v.name}_float") if v.name else "") for v in last.outputs]
        replacement = ir.Node(
            "", op, inputs, list(attributes), outputs=outputs, name=node.name, doc_string=node.doc_string
        )
        replacement.metadata_props.update(node.metadata_props)
        node.prepend(replacement)
        for old, new in zip(last.outputs, outputs, strict=True):
            if not old.name:
                continue
            if bias is not None:
                new = Builder(node, self._fresh).op("Add", new, bias)
            elif quantization is not None and quantization.scale is not None and not (op == "MaxPool" and old.index()):
                if plain_tensor(old) != old.name:
                    new.name = self._fresh(plain_tensor(old))
                new = self._wrapper(node, "QuantizeLinear", new, quantization)
            replace_value(old, new)
        read = list(last.inputs)
        remove_node(last)
        remove_unread(read)
        return replacement


def _values(value: ir.Value | None) -> Array:
    if value is None or (tensor := constant_of(value)) is None:
        raise UnknownFormError(f"{name_of(value) if value else 'its scale'!r} is no constant")
    return tensor.numpy()


def _only_reader(value: ir.Value, op: str) -> ir.Node:
    readers = value.consumers()
    if len(readers) != 1 or not is_op(readers[0], op) or value.is_graph_output():
        raise UnknownFormError("its result does not go straight to a Cast and a Mul, which would give its scale")
    return readers[0]


def _scale_of(value: ir.Value | None) -> ir.Value | None:
    """The scale by which `value` was quantized, if a node did that."""
    source = None if value is None else value.producer()
    if source is None:
        return None
    return source.outputs[1] if forms.is_dynamic(source) else source.inputs[1] if forms.is_quantize(source) else None


def _unpacked(node: ir.Node) -> Rounded:
    """The weight of a MatMulNBits, whose columns are stored in blocks, the low bits first."""
    bits, rows, columns, block = (node.attributes.get_int(name, 4) for name in ("bits", "K", "N", "block_size"))
    if input_at(node, 4) is not None or 8 % bits:
        raise UnknownFormError("its weight is packed in a way that is not known")

    def unpack(packed: Array) -> Array:
        shifts = np.arange(0, 8, bits, dtype=np.uint8)
        return np.reshape((packed.reshape(columns, -1, 1) >> shifts) & (2**bits - 1), (columns, -1))

    source, scale = node.inputs[1], _values(node.inputs[2]).reshape(columns, -1)
    assert source is not None
    zero = np.full(scale.shape, 2 ** (bits - 1)) if input_at(node, 3) is None else _values(node.inputs[3])
    zero = unpack(zero) if zero.dtype == np.uint8 else zero.reshape(columns, -1)
    blocks = np.arange(rows) // block
    return Rounded(source, unpack(_values(source))[:, :rows].T, scale[:, blocks].T, zero[:, blocks].T)
