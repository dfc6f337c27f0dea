"""Replace a Resize's keep_aspect_ratio_policy by plain sizes or scales."""

from typing import Any

import numpy as np

from onnxlab.transforms.resizes import COORDINATES, SCALES, SIZES, probe, rows_agree, settings, used_input
from onnxlab.transforms.site import Site

_POLICY = "keep_aspect_ratio_policy"


def has_policy(site: Site) -> bool:
    return used_input(site, SIZES) is not None and site.get(_POLICY, "stretch") != "stretch"


def drop_policy(site: Site, **others: Any) -> None:
    """`others` are further attributes to set. A trial in ONNX Runtime decides which form gives the same values."""
    old, shape, given = settings(site), site.shape(site.input(0)) or (), site.input(SIZES)
    site.pop(_POLICY)
    site.set(**others)
    if site.shape(given) == (1,):  # One axis has no ratio to keep.
        return
    sizes = None if given is None else site.contents(given)
    axes = [axis % len(shape) for axis in site.get("axes", range(len(shape)))] if shape else []
    lengths = [length for axis in axes if isinstance(length := shape[axis], int)]
    if sizes is None or not axes or len(lengths) < len(axes):
        site.refuse(f"has a {_POLICY}, and its sizes are dynamic. It rounds them in a way that no other Resize does.")
    if old.get(COORDINATES) != "tf_crop_and_resize" and site.dtype(site.input(0)).is_floating_point():
        own = dict(zip(axes, lengths, strict=True))
        x = np.random.default_rng(0).random([own.get(axis, 1) for axis in range(len(shape))], np.float32)
        expected = probe(site, x, sizes, old)
        scale = (np.min if old[_POLICY] == "not_larger" else np.max)(np.divide(sizes, lengths, dtype=np.float32))
        for index, target in ((SIZES, np.take(expected.shape, axes)), (SCALES, np.full(len(axes), scale))):
            if rows_agree(expected, probe(site, x, target, settings(site)), max(lengths)):
                site.set_input(SIZES, None)
                site.set_input(index, site.build.constant(target, target.dtype.type))
                return
    site.refuse(f"has a {_POLICY}, and neither plain sizes nor scales sample the same positions.")
