"""Colourings of a graph. Each pairs a colour with a text, so that none relies on colour alone."""

import bisect
import colorsys
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from onnxlab.draw.numbers import error_text
from onnxlab.draw.tags import short_dtype
from onnxlab.graph.network import Network


class Tone(NamedTuple):
    meaning: str
    fill: str
    ink: str = "#17202a"

    @property
    def edge(self) -> str:
        """The same hue, darker."""
        return _darker(self.fill)


@cache
def _darker(fill: str) -> str:
    hue, light, saturation = colorsys.rgb_to_hls(*(byte / 255 for byte in bytes.fromhex(fill[1:7])))
    return "#" + bytes(round(255 * c) for c in colorsys.hls_to_rgb(hue, light * 0.68, saturation * 0.62)).hex()


@dataclass(frozen=True)
class Overlay:
    title: str
    tones: tuple[Tone, ...]
    """In the legend's order."""
    paint: Callable[[Sequence[str]], tuple[Tone, str]]
    """The tone and a short text for a box, from the names of its nodes."""
    flags: Mapping[str, str] = field(default_factory=dict)
    """A word for each node that is to stand out."""
    notable: Sequence[str] = ()
    """Nodes that show even if they are constants or shape arithmetic. A first picture opens as far as the first few."""
    tells_dtype: bool = False
    """Whether the short text is the dtype, which a closed group shows in any case."""
    paths: Sequence[Sequence[str]] = ()
    """The ways that faults take, each as nodes from its culprit to one that writes an output."""


GREY = "#e2e5e9"
# Tints of Okabe and Ito's palette, which people with any common colour blindness can tell apart.
_FLOATS = {
    "float64": ("f64", Tone("float64", "#e9c4db")),
    "float32": ("f32", Tone("float32", "#b9dff6")),
    "float16": ("f16", Tone("float16", "#f8d48a")),
    "bfloat16": ("bf16", Tone("bfloat16", "#9bdcc6")),
}
_MIXED, _OTHER = Tone("mixed", "#f7f2b2"), Tone("other", GREY)
_QUANTIZED = Tone("8 bits or fewer", "#f4b08e")

_ERROR_STEPS = (1e-3, 1e-2, 1e-1)
_ERRORS = (
    Tone("under 1e-3", "#fff4e6"),
    Tone("1e-3 to 1e-2", "#fdd0a2"),
    Tone("1e-2 to 0.1", "#fd9a4f"),
    Tone("over 0.1", "#b03a02", "#ffffff"),
)
_UNMEASURED = Tone("harmless or not measured", GREY)

_TIME_STEPS = (0.01, 0.05, 0.2)
_TIMES = (
    Tone("under 1%", "#f3f1fa"),
    Tone("1 to 5%", "#d4d0ea"),
    Tone("5 to 20%", "#a59fd0"),
    Tone("over 20%", "#5b3f9a", "#ffffff"),
)
_FUSED, _UNTIMED = Tone("fused into another node", "#fbfbfd"), Tone("no kernel, or not profiled", GREY)

_ON_DEVICE, _ON_CPU, _ON_BOTH = Tone("on the device", "#9bdcc6"), Tone("on the CPU", "#f8d48a"), Tone("both", "#f7f2b2")


def dtype_overlay(network: Network) -> Overlay:
    def paint(names: Sequence[str]) -> tuple[Tone, str]:
        nodes = list(map(network.nodes.__getitem__, names))
        dtypes = {node["dtype"] for node in nodes if node["role"] == "data" and node["op"] != "Cast"}
        dtypes = dtypes or {node["dtype"] for node in nodes}
        if len(nodes) > 1:  # The weights of a quantized layer are often its only narrow tensors.
            weights = (weight for node in nodes for weight in node["weights"].values())
            dtypes |= {weight.dtype for weight in weights if weight.nbytes > 8 and is_quantized(weight.dtype)}
        narrow = [(short_dtype(dtype), _QUANTIZED) for dtype in sorted(filter(is_quantized, dtypes))]
        floats = [entry for dtype, entry in _FLOATS.items() if dtype in dtypes] + narrow[:1]
        if not floats:
            return _OTHER, short_dtype(dtypes.pop()) if len(dtypes) == 1 else ""
        text = "+".join(text for text, _ in floats[:2]) + ("+" if len(floats) > 2 else "")
        return floats[0][1] if len(floats) == 1 else _MIXED, text

    tones = (*(tone for _, tone in _FLOATS.values()), _QUANTIZED, _MIXED, _OTHER)
    return Overlay("Output type", tones, paint, tells_dtype=True)


@cache
def is_quantized(dtype: str) -> bool:
    return re.match(r"(u?int|float)[248](_|$)", dtype) is not None


def error_overlay(made: Mapping[str, float | None], culprits: Mapping[str, str], title: str = "Error made") -> Overlay:
    """`made` is each node's own error, with `None` for one that does no harm. A group shows its worst."""

    def paint(names: Sequence[str]) -> tuple[Tone, str]:
        errors = [error for name in names if (error := made.get(name)) is not None and not math.isnan(error)]
        if not errors:
            return _UNMEASURED, ""
        worst = max(errors)
        return _ERRORS[bisect.bisect(_ERROR_STEPS, worst)], error_text(worst, digits=1)

    return Overlay(title, (*_ERRORS, _UNMEASURED), paint, culprits)


def placement_overlay(placement: Mapping[str, str], copies: Collection[str]) -> Overlay:
    """`placement` has each node's device, and `copies` the nodes that make a tensor cross between it and the host."""

    def paint(names: Sequence[str]) -> tuple[Tone, str]:
        places = [placement[name] for name in names if name in placement]
        if not places:
            return _UNTIMED, ""
        if 0 < (on_cpu := places.count("cpu")) < len(places):
            return _ON_BOTH, f"{on_cpu} cpu"
        return (
            (_ON_CPU, "cpu") if on_cpu else (_ON_DEVICE, places[0].replace("webgpu", "gpu").replace("tensorrt", "trt"))
        )

    fallen = [name for name, place in placement.items() if place == "cpu"] if {*placement.values()} - {"cpu"} else []
    flags = {name: "copy" for name in placement if name in copies}
    return Overlay("Placement", (_ON_DEVICE, _ON_CPU, _ON_BOTH, _UNTIMED), paint, flags, fallen)


def time_overlay(times: Mapping[str, float], fused: Collection[str] = ()) -> Overlay:
    total = sum(times.values()) or 1

    def paint(names: Sequence[str]) -> tuple[Tone, str]:
        if not any(name in times for name in names):
            return (_FUSED, "fused") if any(name in fused for name in names) else (_UNTIMED, "")
        share = sum(times.get(name, 0) for name in names) / total
        return _TIMES[bisect.bisect(_TIME_STEPS, share)], f"{share:.0%}" if share >= 0.01 else "<1%"

    return Overlay("Share of time", (*_TIMES, _FUSED, _UNTIMED), paint)
