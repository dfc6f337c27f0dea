"""Number formats. Each is defined once, and all tell their range, their step, how they round and how values fit."""

from onnxlab.formats.base import Fit, NumberFormat
from onnxlab.formats.floats import HALF_TYPES, FloatFormat, float_format
from onnxlab.formats.quantized import QuantizedFormat

__all__ = ["HALF_TYPES", "Fit", "FloatFormat", "NumberFormat", "QuantizedFormat", "float_format"]
