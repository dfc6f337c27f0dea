"""One value in each float type."""

import math
from typing import Any, NamedTuple

import ipywidgets as w
import ml_dtypes
import numpy as np

from onnxlab.course._live import Live
from onnxlab.draw.markup import Html, aside, join, page, table, tag
from onnxlab.draw.numbers import error_text

TYPES = (np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn)
_FIELDS = {"sign": "#e2e5e9", "exponent": "#f8d48a", "mantissa": "#b9dff6"}


class Stored(NamedTuple):
    fields: tuple[str, str, str]
    value: float
    below: float
    above: float


def stored(number: float, dtype: Any) -> Stored:
    """`number` is a float32 first, as in a model."""
    info = ml_dtypes.finfo(dtype)
    with np.errstate(all="ignore"):
        value = np.array(number, np.float32).astype(dtype)
    every = np.dtype(f"uint{info.bits}")
    digits = f"{int(value.view(every)):0{info.bits}b}"
    with np.errstate(all="ignore"):
        # A type without inf has nothing to step towards, beyond its largest number.
        steps = [float(np.nextafter(value, np.array(end, dtype))) for end in (info.min, info.max)]
    below, above = (math.nan if step == float(value) else step for step in steps)
    if math.isinf(value):
        below, above = (below, math.nan) if value > 0 else (math.nan, above)
    return Stored((digits[0], digits[1 : 1 + info.nexp], digits[1 + info.nexp :]), float(value), below, above)


def bits(value: float = 0.1) -> w.Widget:
    """A widget that shows a number's bits and neighbours in float32, float16, bfloat16 and two float8 types."""
    field = w.FloatText(value, description="Number", step=None)
    size = w.FloatLogSlider(1, min=-10, max=6, step=0.05, description="Size", readout=False)
    size.value = abs(value) if math.isfinite(value) and value else 1
    size.observe(lambda change: setattr(field, "value", float(f"{change.new:.4g}")), "value")
    return Live("The bits of a number", [field, size], lambda: _picture(field.value))


def _picture(number: float) -> Html:
    header = ["Type", "Bits", " Next below", " Stored as", " Next above", " Relative error", ""]
    key = aside(join(_field(name, name) for name in _FIELDS))
    return page(table(header, (_row(number, dtype) for dtype in TYPES)), key)


def _row(number: float, dtype: Any) -> list[str]:
    fields, value, below, above = stored(number, dtype)
    if not math.isfinite(value):
        remark = ("overflow" + ", and the type has no inf" * math.isnan(value)) * math.isfinite(number)
    elif abs(value) < float(ml_dtypes.finfo(dtype).smallest_normal) and number:
        remark = "subnormal: fewer digits" if value else "underflow"
    else:
        remark = "exact" if value == number else ""
    error = error_text(abs(value - number) / abs(number or 1)) if math.isfinite(value) else ""
    neighbours = ["none" if math.isnan(step) else f"{step:.9g}" for step in (below, above)]
    code = tag("span", map(_field, fields, _FIELDS), style="font-family:monospace;white-space:nowrap")
    return [np.dtype(dtype).name, code, neighbours[0], tag("b", f"{value:.9g}"), neighbours[1], error, remark]


def _field(text: str, name: str) -> Html:
    return tag("span", text, title=name, style=f"background:{_FIELDS[name]};color:#17202a;padding:0 3px;margin:0 2px")
