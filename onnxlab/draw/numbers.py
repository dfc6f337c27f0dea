"""Numbers as a person reads them."""

import math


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


def duration(milliseconds: float) -> str:
    return f"{milliseconds:,.0f} ms" if milliseconds >= 100 else f"{milliseconds:.3g} ms"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _short_exponent(text: str) -> str:
    mantissa, _, exponent = text.partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else text
