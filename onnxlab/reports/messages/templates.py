"""Fill a sentence's template with the figures of a finding.

A sentence is a template over the finding's figures and `{node}`, its first node; or a function of the figures that
chooses one. A name from a model is only ever a value, and never a part of a template.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from string import Formatter
from typing import Any

from onnxlab.draw.markup import first
from onnxlab.draw.numbers import amount, count, duration, error_text, percent

Figures = Mapping[str, Any]
Sentences = dict[str, str | Callable[[Figures], str]]


def fill(template: str | Callable[[Figures], str], values: Figures) -> str:
    return _Writer().vformat(template if isinstance(template, str) else template(values), (), values)


class _Writer(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        name, _, noun = format_spec.partition(" ")
        if name == "count":
            return count(value, noun)
        return "" if value is None else _SPECS[name](value) if name in _SPECS else format(value, format_spec)


def _listed(items: Sequence[str], most: int = 4) -> str:
    """`a`, `a and b`, or `a, b and c`."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if 1 < len(items) <= most else first(items, most)


def _ranges(numbers: Sequence[int]) -> str:
    """`2 to 11, 14 and 15`."""
    runs = ([str(n) for _, n in run] for _, run in groupby(enumerate(numbers), lambda item: item[1] - item[0]))
    parts = [part for run in runs for part in ([f"{run[0]} to {run[-1]}"] if len(run) > 2 else run)]
    return _listed(parts, len(parts))


_SPECS: dict[str, Callable[[Any], str]] = {
    "amount": amount,
    "error": error_text,
    "percent": percent,
    "duration": duration,
    "ranges": _ranges,
    "path": "/".join,
    "sentences": " ".join,
    "list": lambda items: _listed(list(map(str, items))),
    "each": lambda items: "".join(map(str, items)),
    "owners": lambda modules: _listed(sorted(f"{'/'.join(module)}'s" for module in modules)),
}
