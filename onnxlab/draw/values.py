"""The colouring by a user's own value for each node."""

import bisect
import math
import numbers
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from onnxlab.draw.labels import shortened
from onnxlab.draw.numbers import amount, compact
from onnxlab.draw.overlays import GREY, Overlay, Tone
from onnxlab.errors import InputError
from onnxlab.graph.elements import Catalog
from onnxlab.graph.walk import name_of

Combine = Literal["max", "min", "sum", "mean"]

_COMBINE: dict[str, Callable[[list[float]], float]] = {"max": max, "min": min, "sum": sum, "mean": statistics.mean}
_SCALE = (
    ("#f4f9d2", "#17202a"),
    ("#bfe6bb", "#17202a"),
    ("#6cc4c4", "#17202a"),
    ("#2277b3", "#ffffff"),
    ("#23368c", "#ffffff"),
)
_KINDS = ("#b9dff6", "#f8d48a", "#9bdcc6", "#e9c4db", "#f4b08e", "#f7f2b2", "#9db4e6")
_NONE, _NAN = Tone("no value", GREY), Tone("NaN", "#b03a02", "#ffffff")
_REST, _MIXED = Tone("other values", "#c5c0b5"), Tone("several", "#f4f6f9")


def value_overlay(catalog: Catalog, values: Mapping[Any, Any], title: str, combine: Combine) -> Overlay:
    """Numbers get a scale, and a group the `combine` of its own. Anything else counts as the name of a kind."""
    if combine not in _COMBINE:
        raise InputError(f"`combine` is {combine!r}, and must be one of {', '.join(map(repr, _COMBINE))}.")
    if not hasattr(values, "items"):
        raise InputError(f"Pass a mapping from nodes, or their names, to values. This is a {type(values).__name__}.")
    named = {name_of(catalog.node(node)): value for node, value in values.items()}
    given = {name: v.item() if getattr(v, "size", 0) == 1 else v for name, v in named.items() if v is not None}
    for name, value in given.items():
        if isinstance(value, np.ndarray | list | dict):
            raise InputError(f"Node {name!r} has many values, and a colour needs one. Reduce them, as with max.")
    odd = [name for name, value in given.items() if isinstance(value, bool) or not isinstance(value, numbers.Real)]
    if odd:
        return _by_kind({name: str(value) for name, value in given.items()}, title)
    return _by_number({name: float(value) for name, value in given.items()}, title, combine)


def _by_number(values: Mapping[str, float], title: str, combine: str) -> Overlay:
    finite = [value for value in values.values() if math.isfinite(value)] or [0]
    low, high = min(finite), max(finite)
    least = min((value for value in finite if value > 0), default=0)
    if low >= 0 and high > 100 * least > 0:  # Errors, sizes and times span orders of magnitude.
        bounds = [low, *np.geomspace(least, high, len(_SCALE) + 1)[1:]]
    else:
        bounds = [low + (high - low) * i / len(_SCALE) for i in range(len(_SCALE) + 1)]
    tones = [Tone(f"{amount(a)} to {amount(b)}", *ink) for (a, b), ink in zip(pairwise(bounds), _SCALE, strict=True)]
    if combine == "sum" or math.inf in values.values():
        tones[-1] = tones[-1]._replace(meaning=f"{amount(bounds[-2])} and over")
    elif low == high:
        tones[-1] = tones[-1]._replace(meaning=amount(high))

    def paint(names: Sequence[str]) -> tuple[Tone, str]:
        own = [values[name] for name in names if name in values]
        if not own:
            return _NONE, ""
        value = math.nan if any(map(math.isnan, own)) else _COMBINE[combine](own)
        return _NAN if math.isnan(value) else tones[bisect.bisect(bounds[1:-1], value)], compact(value)

    return Overlay(f"{shortened(title)} (of a group: {combine})", (*tones, _NAN, _NONE), paint)


def _by_kind(values: Mapping[str, str], title: str) -> Overlay:
    common = Counter(values.values()).most_common(len(_KINDS))
    tones = {kind: Tone(shortened(kind), fill) for (kind, _), fill in zip(common, _KINDS, strict=False)}

    def paint(names: Sequence[str]) -> tuple[Tone, str]:
        kinds = {values[name] for name in names if name in values}
        if len(kinds) != 1:
            return (_MIXED, f"{len(kinds)} kinds") if kinds else (_NONE, "")
        return tones.get(kind := kinds.pop(), _REST), kind

    return Overlay(shortened(title), (*tones.values(), _REST, _MIXED, _NONE), paint)
