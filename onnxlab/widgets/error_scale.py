"""The frame of the side panel's small charts of errors. inf and NaN lie in a band above its log scale."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from onnxlab.draw.markup import Html, tag
from onnxlab.draw.numbers import error_text

_HEIGHT, _BAND, _MARGIN = 96, 16, 5
_DECADES = 7


class ErrorScale(NamedTuple):
    low: int
    high: int
    tolerance: float

    @classmethod
    def of(cls, errors: Iterable[float], tolerance: float) -> "ErrorScale":
        sizes = [size for size in (*errors, tolerance) if 0 < size < math.inf]
        high = math.ceil(math.log10(max(sizes, default=1)))
        return cls(min(high - 2, max(math.floor(math.log10(min(sizes, default=1))), high - _DECADES)), high, tolerance)

    def x(self, fraction: float) -> str:
        return f"{2 + 96 * fraction:.2f}"

    def y(self, size: float) -> str:
        up = (max(self.low, math.log10(size)) - self.low) / (self.high - self.low) if 0 < size < math.inf else 0
        return f"{_BAND / 2 if math.isinf(size) else _HEIGHT - _MARGIN - up * (_HEIGHT - _MARGIN - _BAND - 4):.1f}"

    def chart(self, curve: Iterable[tuple[float, float]], dots: Iterable[Html]) -> Html:
        """A point of `curve` is a fraction of the width, and an error."""
        points = " ".join(f"{self.x(fraction)},{self.y(size)}" for fraction, size in curve)
        lines = [tag("polyline", points=points), tag("path", d=f"M0 {self.y(self.tolerance)}H100")]
        sizes = math.inf, 10.0**self.high, 10.0**self.low
        ticks = (tag("text", error_text(size, 1), x="-3", y=self.y(size)) for size in sizes)
        band = tag("rect", width="100%", height=str(_BAND))
        stretched = tag("svg", lines, viewBox=f"0 0 100 {_HEIGHT}", preserveAspectRatio="none")
        return tag("svg", band, ticks, stretched, dots, height=str(_HEIGHT), class_="onnxlab-depth")
