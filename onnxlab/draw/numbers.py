"""Numbers as a person reads them."""

import math
import re

from onnxlab.graph.elements import Shape

_USUAL = {"batch_size": "batch", "sequence_length": "seq"}


def amount(value: float) -> str:
    """`98,012`, `0.25` or `3.4e38`."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else str(float(value))
    if 1000 <= abs(value) < 1e9:
        return f"{value:,.0f}"
    return _short_exponent(f"{value:.3g}")


def error_text(value: float, digits: int = 2) -> str:
    """A relative error: `2.8e-3`, `0.5` or `inf`."""
    if not math.isfinite(value) or value == 0:
        return amount(value)
    return _short_exponent(f"{value:.{digits - 1}e}" if not 0.095 <= value < 9.5 else f"{value:.{digits}g}")


def compact(value: float) -> str:
    """In about five characters: `0.25`, `12k`, `3e-4`."""
    for unit, scale in (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if 0.9995 * scale <= abs(value) < 999.5 * scale:
            return f"{value / scale:.{2 if abs(value) < 99.5 * scale else 3}g}{unit}"
    if not math.isfinite(value) or 1 <= abs(value) < 1000 or value == 0:
        return amount(value)
    return f"{value:.2g}" if 0.1 <= abs(value) < 1 else _short_exponent(f"{value:.0e}")


def percent(share: float) -> str:
    """Rounded down, so that 100% means all but a few stray scalars."""
    return f"{math.floor(100 * share + 1e-3)}%"


def duration(milliseconds: float) -> str:
    return f"{milliseconds:,.0f} ms" if milliseconds >= 100 else f"{milliseconds:.3g} ms"


def brief_shape(shape: Shape, letters: int) -> str:
    """`batch×seq×384`. A symbol of more `letters` becomes its initials, and such a formula a question mark."""

    def size(dim: int | str | None) -> str:
        if not isinstance(dim, str):
            return "?" if dim is None else str(dim)
        if len(name := _USUAL.get(dim, dim)) <= letters:
            return name
        return "".join(re.findall(r"(?<![^\W_])[^\W\d_]|\d+", name))[:4] or "?" if name.isidentifier() else "?"

    return "×".join(map(size, shape)) or "scalar"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _short_exponent(text: str) -> str:
    mantissa, _, exponent = text.partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else text


def against_tolerance(error: float, tolerance: float, unseen: float | None = None) -> str:
    """The words of a verdict that follow its error."""
    text = f", {'within' if error <= tolerance else 'over'} the tolerance of {amount(tolerance)}."
    if unseen is None or error > tolerance:
        return text
    if math.isinf(unseen):
        return f"{text} But it does not hold on other inputs."
    return f"{text} {'On' if unseen <= tolerance else 'But on'} other inputs, expect up to {error_text(unseen)}."
