"""Give a Resize its output shape as sizes, or as scales.

The two are not the same thing. With scales, a pixel samples at `position / scale`; with sizes, at
`position * input / output`. They differ wherever `input * scale` is no whole number, so each conversion is checked.
"""

import math
import re
from collections.abc import Collection

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError, TransformError
from onnxlab.graph.names import Namer
from onnxlab.graph.walk import name_of
from onnxlab.infer.schemas import opset_of
from onnxlab.transforms.aspect_ratio import drop_policy, has_policy
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.resizes import (
    COORDINATES,
    SCALES,
    SIZES,
    chosen_resizes,
    resize_row,
    resized_lengths,
    rows_agree,
    settings,
    used_input,
)
from onnxlab.transforms.site import Known, Site


def convert_resize(model: ir.Model, known: Known, nodes: Collection[str] | None, to: str) -> Changes:
    if to not in ("sizes", "scales"):
        raise InputError(f"`to` is {to!r}, and must be 'sizes' or 'scales'.")
    opset, fresh, records = opset_of(model.opset_imports), Namer.of(model), []
    for node in chosen_resizes(model, nodes):
        site = Site(node, opset, known, fresh, "Leave this node out.")
        if (opset >= 11 and used_input(site, SIZES) is not None) == (to == "sizes"):
            records.append(Change(name_of(node), False, f"Has {to} already.", "unchanged"))
            continue
        if opset < 11:
            raise TransformError(
                f"{node.op_type} {node.name!r} has no sizes at opset {opset}. Call to_opset(11) first."
            )
        convert(site, to)
        records.append(Change(name_of(node), True, f"Takes {to} now.", "converted", {"to": to}))
    return Changes(records)


def convert(site: Site, to: str) -> None:
    if settings(site).get(COORDINATES) == "tf_crop_and_resize":
        site.refuse("crops, and runtimes disagree on what scales mean then.")
    if has_policy(site):
        drop_policy(site)
        if used_input(site, SCALES) is not None:
            return
    if (old := used_input(site, SCALES if to == "sizes" else SIZES)) is None:
        site.refuse("has neither scales nor sizes.")
    if to == "sizes":
        site.set_input(SIZES, _to_sizes(site, old))
        site.set_input(SCALES, site.build.constant([], np.float32) if site.opset < 13 else None)
    else:
        site.set_input(SCALES, _to_scales(site, old))
        site.set_input(SIZES, None)
    site.pop("keep_aspect_ratio_policy")


def _to_sizes(site: Site, source: ir.Value) -> ir.Value:
    scales, build = site.contents(source), site.build
    if scales is None:
        site.refuse("has scales that are computed at run time, so no sizes are known to sample alike.")
    factors, fixed = [], []
    lengths = resized_lengths(site, site.input(0), len(scales))
    for axis, (length, scale) in enumerate(zip(lengths, scales.astype(np.float32), strict=True)):
        if not isinstance(length, int) and scale != int(scale):
            site.refuse(
                f"scales axis {axis} by {scale:g}, and the length of that axis is dynamic. For most lengths, sizes "
                "would sample other positions, unless set_input_shapes fixes it."
            )
        factors.append(0 if isinstance(length, int) else int(scale))
        fixed.append(int(np.float32(length) * scale) if isinstance(length, int) else 0)
        if isinstance(length, int):
            _check(site, axis, length, fixed[-1], scale)
    if not any(factors):
        return build.constant(fixed, np.int64)
    sizes = build.op("Mul", _input_lengths(site), build.constant(factors, np.int64))
    return build.op("Add", sizes, build.constant(fixed, np.int64)) if any(fixed) else sizes


def _to_scales(site: Site, source: ir.Value) -> ir.Value:
    known = site.contents(source)
    sizes = resized_lengths(site, site.node.outputs[0], 1) if known is None else tuple(known.tolist())
    lengths = resized_lengths(site, site.input(0), len(sizes))
    scales = [_scale(*pair) for pair in zip(lengths, sizes, strict=True)] if len(lengths) == len(sizes) else [None]
    if None not in scales:
        for axis, (length, size, scale) in enumerate(zip(lengths, sizes, scales, strict=True)):
            if isinstance(length, int) and isinstance(size, int) and scale is not None:
                _check(site, axis, length, size, scale)
        return site.build.constant(scales, np.float32)
    if site.get("mode", "nearest") == "nearest":
        site.refuse(
            "picks nearest pixels along an axis of dynamic length. For some lengths no float32 scale gives both "
            "the same size and the same pixels, unless set_input_shapes fixes it."
        )
    _require_slack(site)
    return _computed_scales(site, source)


def _require_slack(site: Site) -> None:
    if site.get("mode", "nearest") != "nearest" and not site.dtype(site.input(0)).is_floating_point():
        site.refuse("interpolates integers, where the last digit of a scale can change a pixel by one.")


def _computed_scales(site: Site, sizes: ir.Value) -> ir.Value:
    """`sizes / lengths`, made one step larger wherever rounding would make the output a pixel short."""
    op, float32 = site.build.op, int(ir.DataType.FLOAT)
    wanted, lengths = op("Cast", sizes, to=float32), op("Cast", _input_lengths(site), to=float32)
    scales = op("Div", wanted, lengths)
    double = [op("Cast", value, to=int(ir.DataType.DOUBLE)) for value in (scales, lengths, wanted)]
    larger = op("Mul", scales, site.build.constant(1 + 2**-23, np.float32))
    return op("Where", op("Less", op("Mul", double[0], double[1]), double[2]), larger, scales)


def _input_lengths(site: Site) -> ir.Value:
    shape, axes = site.build.op("Shape", site.input(0)), site.get("axes")
    return shape if axes is None else site.build.op("Gather", shape, site.build.constant(axes, np.int64))


def _check(site: Site, axis: int, length: int, size: int, scale: np.float32) -> None:
    if length * float(scale) == size:
        return
    _require_slack(site)
    if not rows_agree(
        resize_row(site, length, scale, settings(site)), resize_row(site, length, size, settings(site)), length
    ):
        site.refuse(
            f"takes axis {axis} from {length} to {size}, and a scale of {scale:.7g} samples other positions than "
            f"a size of {size}."
        )


def _scale(length: int | str | None, size: int | str | None) -> np.float32 | None:
    """The scale that takes `length` to `size`, if it is the same for all inputs."""
    if isinstance(length, int) and isinstance(size, int) and length:
        scale = np.float32(size / length)
        return scale if math.floor(length * float(scale)) == size else np.nextafter(scale, np.float32(np.inf))
    if not isinstance(length, str) or not isinstance(size, str):
        return None
    whole = re.fullmatch(rf"(?:(\d+)\*)?{re.escape(length)}", size)
    return None if whole is None else np.float32(whole[1] or 1)
