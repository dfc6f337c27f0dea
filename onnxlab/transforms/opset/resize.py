"""Resize across opsets 10, 11, 13 and 18, and the Upsample before it.

Resize-10 samples at `position / scale`, which later opsets call asymmetric. Its text does not say how `nearest` rounds;
ONNX Runtime rounds down along an axis that grows, and up along one that shrinks.
"""

from functools import partial

import numpy as np
import onnx_ir as ir

from onnxlab.graph.elements import Shape
from onnxlab.graph.weights import Array
from onnxlab.transforms.convert_resize import convert
from onnxlab.transforms.opset import meanings
from onnxlab.transforms.resizes import (
    COORDINATES,
    ROI,
    SCALES,
    SIZES,
    resize_row,
    resized_lengths,
    rows_agree,
    settings,
    used_input,
)
from onnxlab.transforms.site import Site

RULES: dict[tuple[str, int], meanings.Rule] = {}
rule = partial(meanings.rule, into=RULES)

_CENTRED = ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")


@rule(9, "Upsample")
@rule(10, "Upsample")
def _old_modes(site: Site, is_up: bool) -> None:
    if (mode := site.get("mode", "nearest")) not in ("nearest", "linear"):
        site.refuse(f"uses mode={mode!r}, and before opset 11 there are only 'nearest' and 'linear'.")


@rule(10, "Resize")
def _only_growing(site: Site, is_up: bool) -> None:
    _old_modes(site, is_up)
    scales = site.input(1)
    if scales is None or (known := site.contents(scales)) is None or (known < 1).any():
        site.refuse("may shrink an axis, which the Upsample of opset 9 cannot.")


@rule(11, "Resize")
def _conventions(site: Site, is_up: bool) -> None:
    _old_modes(site, is_up)
    (_name_the_convention if is_up else _require_old_convention)(site)


def _name_the_convention(site: Site) -> None:
    scales, build = site.input(1), site.build
    assert scales is not None
    known, roi = site.contents(scales), build.constant([], np.float32)
    site.set(**{COORDINATES: "asymmetric"})
    site.set_input(SCALES, scales)
    site.set_input(ROI, roi)
    if site.get("mode", "nearest") != "nearest":
        return
    if known is not None and not ((known < 1).any() and (known > 1).any()):
        site.set(nearest_mode="ceil" if (known < 1).any() else "floor")
        return
    # No one rounding suits both directions, so one Resize shrinks and the next one grows.
    if known is None:
        one = build.constant(1, np.float32)
        shrinking, growing = build.op("Min", scales, one), build.op("Max", scales, one)
    else:
        _require_growth(site, known)
        shrinking, growing = (build.constant(bound(known, 1), np.float32) for bound in (np.minimum, np.maximum))
    site.set_input(0, build.op("Resize", site.input(0), roi, shrinking, **settings(site), nearest_mode="ceil"))
    site.set_input(SCALES, growing)
    site.set(nearest_mode="floor")


def _require_growth(site: Site, scales: Array) -> None:
    """ONNX Runtime only copies a tensor whose shape stays the same, so the second Resize must add a pixel."""
    lengths = [
        length if isinstance(length, int) else None for length in resized_lengths(site, site.input(0), len(scales))
    ]
    if all(
        length is not None and int(length * scale) <= length
        for length, scale in zip(lengths, scales, strict=True)
        if scale > 1
    ):
        site.refuse("shrinks one axis and stretches another by less than a pixel, which opset 11 cannot do alike.")


def _require_old_convention(site: Site) -> None:
    mode = site.get("mode", "nearest")
    if used_input(site, SIZES) is not None:
        convert(site, "scales")
    if (scales := site.input(SCALES)) is None:
        site.refuse("has neither scales nor sizes.")
    convention, known = site.get(COORDINATES, "half_pixel"), site.contents(scales)
    if (mode, convention) != ("linear", "asymmetric"):
        lengths = () if known is None else resized_lengths(site, site.input(0), len(known))
        if known is None or not all(map(partial(_samples_as_before, site), lengths, known.astype(np.float32))):
            rounding = f" and nearest_mode={site.get('nearest_mode', 'round_prefer_floor')!r}" * (mode == "nearest")
            site.refuse(
                f"uses {COORDINATES}={convention!r}{rounding}, and opset 10 samples other positions: asymmetrically."
            )
    site.set_input(ROI, scales)
    site.set_input(SIZES, None)
    site.set_input(SCALES, None)
    site.node.attributes.clear()
    site.set(mode=mode)


def _samples_as_before(site: Site, length: int | str | None, scale: np.float32) -> bool:
    mode, convention = site.get("mode", "nearest"), site.get(COORDINATES, "half_pixel")
    rounding, old_rounding = site.get("nearest_mode", "round_prefer_floor"), "ceil" if scale < 1 else "floor"
    if convention == "tf_crop_and_resize":
        return False
    if scale == 1 or (mode, convention, rounding) == ("nearest", "asymmetric", old_rounding):
        return True
    if isinstance(length, int):
        old = {"mode": mode, COORDINATES: "asymmetric", "nearest_mode": old_rounding}
        return rows_agree(resize_row(site, length, scale, settings(site)), resize_row(site, length, scale, old), length)
    # A whole scale repeats each pixel, also when samples are centred and rounded.
    return mode == "nearest" and scale == int(scale) and convention in _CENTRED and rounding.startswith("round")


@rule(13, "Resize")
def _empty_inputs(site: Site, is_up: bool) -> None:
    if is_up and site.get(COORDINATES) == "tf_half_pixel_for_nn":
        site.refuse("uses tf_half_pixel_for_nn, which opset 13 lacks.")
    for index in (ROI, SCALES):
        if is_up and used_input(site, index) is None:
            site.set_input(index, None)
        elif not is_up and site.input(index) is None:
            site.set_input(index, site.build.constant([], np.float32))


@rule(18, "Resize")
def _axes(site: Site, is_up: bool) -> None:
    if site.get("mode", "nearest") == "nearest":
        site.pop("antialias")
    if used_input(site, SIZES) is None:
        site.pop("keep_aspect_ratio_policy")
    if (axes := site.pop("axes")) is None:
        return
    rank = site.rank()
    places = [axis % rank for axis in axes]
    for index in (index for index in (ROI, SCALES, SIZES) if used_input(site, index) is not None):
        site.set_input(index, _for_all_axes(site, index, [*places, *(rank + p for p in places if index == ROI)], rank))


def _for_all_axes(site: Site, index: int, places: list[int], rank: int) -> ir.Value:
    """The input at `index`, spread to `places` among the values that leave an axis alone."""
    given, build, shape = site.input(index), site.build, site.shape(site.input(0)) or ()
    assert given is not None
    dtype = site.dtype(given).numpy().type
    neutral: Shape = shape if index == SIZES else (0,) * rank * (index == ROI) + (1,) * rank
    if (known := site.contents(given)) is not None:
        values = [known[places.index(place)] if place in places else value for place, value in enumerate(neutral)]
        if not any(value is None or isinstance(value, str) for value in values):
            return build.constant(values, dtype)
    base = build.op("Shape", site.input(0)) if index == SIZES else build.constant(neutral, dtype)
    order = [len(neutral) + places.index(place) if place in places else place for place in range(len(neutral))]
    return build.op("Gather", build.op("Concat", base, given, axis=0), build.constant(order, np.int64))
