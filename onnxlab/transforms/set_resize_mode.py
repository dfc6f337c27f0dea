"""Make a Resize interpolate or place its samples in another way. This changes values, on purpose."""

from collections.abc import Collection

import onnx_ir as ir

from onnxlab.errors import InputError, suggestion
from onnxlab.graph.names import Namer
from onnxlab.graph.walk import name_of
from onnxlab.infer.schemas import opset_of
from onnxlab.infer.type_text import FLOATS
from onnxlab.transforms.changes import Change, Changes
from onnxlab.transforms.resizes import COORDINATES, ROI, chosen_resizes, used_input
from onnxlab.transforms.site import Known, Site

MODES = {"nearest": 1, "linear": 1, "cubic": 11}
"""With the first opset that has each, as below."""
CONVENTIONS = {
    "half_pixel": 11,
    "pytorch_half_pixel": 11,
    "align_corners": 11,
    "asymmetric": 1,
    "half_pixel_symmetric": 19,
    "tf_crop_and_resize": 11,
}


def set_resize_mode(
    model: ir.Model, known: Known, nodes: Collection[str] | None, mode: str | None, coordinates: str | None
) -> Changes:
    for what, value, choices in (("mode", mode, MODES), ("coordinates", coordinates, CONVENTIONS)):
        if value is not None and value not in choices:
            raise InputError(
                f"`{what}` is {value!r}: use one of {', '.join(choices)}.{suggestion(str(value), choices)}"
            )
    if mode is None and coordinates is None:
        raise InputError("Give a `mode`, `coordinates`, or both.")
    opset, fresh = opset_of(model.opset_imports), Namer.of(model)
    return Changes(_set(Site(node, opset, known, fresh), mode, coordinates) for node in chosen_resizes(model, nodes))


def _set(site: Site, mode: str | None, coordinates: str | None) -> Change:
    old = site.get("mode", "nearest"), site.get(COORDINATES, "half_pixel" if site.opset >= 11 else "asymmetric")
    new = mode or old[0], coordinates or old[1]
    if new == old:
        return Change(name_of(site.node), False, f"Is {old[0]} with {old[1]} already.", "unchanged")
    for value, since in ((mode, MODES.get(new[0], 1)), (coordinates, CONVENTIONS.get(new[1], 1))):
        if since > site.opset:
            site.refuse(f"cannot use {value} at opset {site.opset}. Call to_opset({since}) first.")
    if coordinates == "tf_crop_and_resize" and used_input(site, ROI) is None:
        site.refuse("has no roi, which tf_crop_and_resize needs. Choose other coordinates.")
    if mode == "cubic" and site.dtype(site.input(0)) not in FLOATS:
        site.refuse("resizes integers, which runtimes do not interpolate cubically. Choose another mode.")
    site.set(mode=new[0], **({COORDINATES: new[1]} if site.opset >= 11 else {}))
    # ONNX Runtime refuses these with a mode that has no use for them.
    if new[0] == "nearest":
        site.pop("antialias")
    if new[0] != "cubic" and not site.get("antialias"):
        site.pop("exclude_outside")
    message = f"Was {old[0]} with {old[1]}, and is {new[0]} with {new[1]}. Its values change."
    return Change(name_of(site.node), True, message, "resize_mode", {"old": old, "new": new})
