"""Resize across opsets 10, 11, 13, 18 and 19, and the Upsample before it.

Resize-10 samples at `position / scale`, which later opsets call asymmetric. Its text does not say how `nearest` rounds;
ONNX Runtime rounds down along an axis that grows, and up along one that shrinks.
"""

import math
from functools import partial

import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array
from onnxlab.graph.elements import Shape
from onnxlab.transforms.aspect_ratio import drop_policy, has_policy
from onnxlab.transforms.convert_resize import convert
from onnxlab.transforms.opset import adapters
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

RULES: dict[tuple[str, int], adapters.Rule] = {}
rule = partial(adapters.rule, into=RULES)

_CENTRED = ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric")
_HALF_A_PIXEL_EARLIER = {"floor": "round_prefer_ceil", "round_prefer_floor": "ceil"}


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
        shrinking, growing = (build.constant(bound(known, 1), np.float32) for bound in (np.minimum, np.maximum))
    shrunk = build.op("Resize", site.input(0), roi, shrinking, **settings(site), nearest_mode="ceil")
    site.set(nearest_mode="floor")
    if known is None or not _adds_pixels(site, known):
        # ONNX Runtime only copies a tensor whose shape stays the same, and Resize-10 had changed it by shrinking.
        # So the second Resize then doubles an axis of its own.
        times = build.op("Sub", build.constant(2, np.float32), build.op("Floor", build.op("ReduceMin", shrinking)))
        shrunk, growing = build.op("Unsqueeze", shrunk, axes=[0]), build.op("Concat", times, growing, axis=0)
        site.follow("Gather", build.constant(0, np.int64))
    site.set_input(0, shrunk)
    site.set_input(SCALES, growing)


def _adds_pixels(site: Site, scales: Array) -> bool:
    return any(int(scaled) > length for length, scaled in _scaled_lengths(site, scales))


def _scaled_lengths(site: Site, scales: Array) -> list[tuple[int, np.float32]]:
    """Each axis before and after. A dynamic one counts as 1: what holds for that length holds for all."""
    lengths = (size if isinstance(size, int) else 1 for size in resized_lengths(site, site.input(0), len(scales)))
    return [(length, np.float32(length) * scale) for length, scale in zip(lengths, scales, strict=True)]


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
            rounding = f" and nearest_mode={site.get('nearest_mode', 'round_prefer_floor')!r}"
            rounding = rounding if mode == "nearest" else ""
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
        _centre_by_rounding(site)
    for index in (ROI, SCALES):
        if is_up and used_input(site, index) is None:
            site.set_input(index, None)
        elif not is_up and site.input(index) is None:
            site.set_input(index, site.build.constant([], np.float32))


def _centre_by_rounding(site: Site) -> None:
    """tf_half_pixel_for_nn samples half a pixel later than half_pixel, and another rounding makes up for that."""
    old, given = settings(site), used_input(site, SIZES) or site.input(SCALES)
    rounding = _HALF_A_PIXEL_EARLIER.get(site.get("nearest_mode", "round_prefer_floor"))
    new = old | {COORDINATES: "half_pixel", "nearest_mode": rounding}

    def is_alike(length: int | str | None, target: np.float32 | int) -> bool:
        """Where float32 puts a sample very near a pixel's edge, the two roundings can still differ."""
        if isinstance(length, int):
            return np.array_equal(resize_row(site, length, target, old), resize_row(site, length, target, new))
        return not isinstance(target, int) and (target.is_integer() or math.log2(target).is_integer())

    known = None if given is None else site.contents(given)
    if rounding and known is not None and site.get("mode", "nearest") == "nearest":
        targets = known.tolist() if known.dtype.kind == "i" else list(known)
        if all(map(is_alike, resized_lengths(site, site.input(0), len(known)), targets)):
            site.set(**new)
            return
    site.refuse("uses tf_half_pixel_for_nn, and no coordinates of opset 13 are sure to pick the same pixels.")


@rule(19, "Resize")
def _symmetric(site: Site, is_up: bool) -> None:
    """half_pixel_symmetric shifts the samples only where the output's length was rounded."""
    if site.get(COORDINATES) != "half_pixel_symmetric":
        return
    if has_policy(site):
        drop_policy(site, **{COORDINATES: "half_pixel"})
    elif used_input(site, SIZES) is not None or _are_lengths_whole(site):
        site.set(**{COORDINATES: "half_pixel"})


def _are_lengths_whole(site: Site) -> bool:
    if (given := site.input(SCALES)) is None or (scales := site.contents(given)) is None:
        return False
    return all(scaled.is_integer() for _, scaled in _scaled_lengths(site, scales))


@rule(18, "Resize")
def _axes(site: Site, is_up: bool) -> None:
    if site.get("mode", "nearest") == "nearest":
        site.pop("antialias")
    if has_policy(site):
        drop_policy(site)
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
