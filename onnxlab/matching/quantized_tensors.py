"""Read from a statically quantized graph in which format it holds a tensor."""

import numpy as np
import onnx_ir as ir

from onnxlab.formats import QuantizedFormat
from onnxlab.graph.walk import constant_of
from onnxlab.transforms.dequantize import forms


def format_of(value: ir.Value) -> QuantizedFormat | None:
    """The format of a computed, quantized tensor, if its scale and zero point are constants."""
    if (node := value.producer()) is None:
        return None
    if forms.is_quantize(node):
        given: forms.Quantization | None = forms.quantization_at(node, 1)
    else:
        given = forms.result_quantization(node) if forms.is_linear(node) else forms.moved_quantization(node)
    scale, zero = (None if part is None else constant_of(part) for part in given or (None, None))
    if given is None or scale is None or (zero is None and (given[1] is not None or not forms.is_quantize(node))):
        return None
    dtype = ir.DataType(node.attributes.get_int("output_dtype", 0) or ir.DataType.UINT8) if zero is None else zero.dtype
    zero_point = np.zeros(()) if zero is None else zero.numpy()
    layout = node.attributes.get_int("axis", 1), node.attributes.get_int("block_size", 0)
    return QuantizedFormat(dtype, scale.numpy(), zero_point, *layout) if zero_point.size in (1, scale.size) else None


def has_plain_integers(value: ir.Value) -> bool:
    """Whether a tensor holds integers of a NumPy type with one float32 scale. The runtime hands out no INT4."""
    found = format_of(value)
    is_integer = found is not None and found.dtype.numpy().kind in "iu"
    return found is not None and is_integer and found.scale.size == 1 and found.scale.dtype == np.float32


def quantized_form(value: ir.Value) -> ir.Value | None:
    """The quantized tensor that later layers read in place of a float tensor."""
    node, readers = value.producer(), value.consumers()
    if node is not None and forms.is_dequantize(node):
        return node.inputs[0]
    if len(readers) == 1 and forms.is_quantize(readers[0]) and not value.is_graph_output():
        return readers[0].outputs[0]
    return None
