"""What the transforms of Resize share."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from onnxlab.errors import RunError, TransformError
from onnxlab.formats.arrays import Array
from onnxlab.graph.elements import Shape
from onnxlab.graph.walk import all_nodes, is_op
from onnxlab.runtime.config import PARTIAL
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.session import Session
from onnxlab.transforms.site import Site

RESIZE_OPS = ("Resize", "Upsample")
ROI, SCALES, SIZES = 1, 2, 3
COORDINATES = "coordinate_transformation_mode"


def chosen_resizes(model: ir.Model, nodes: Collection[str] | None) -> list[ir.Node]:
    resizes = [node for node in all_nodes(model) if is_op(node, *RESIZE_OPS) and (nodes is None or node.name in nodes)]
    if nodes and not resizes:
        raise TransformError(
            f"There is no Resize among the {len(nodes)} chosen nodes. Choose model.select(op='Resize')."
        )
    return resizes


def used_input(site: Site, index: int) -> ir.Value | None:
    """Opsets 11 and 12 mark an unused input with an empty tensor."""
    value = site.input(index)
    return None if site.shape(value) == (0,) else value


def resized_lengths(site: Site, value: ir.Value | None, count: int) -> Shape:
    """The lengths of `value` along the axes that are resized."""
    shape = site.shape(value)
    return (None,) * count if shape is None else tuple(shape[axis] for axis in site.get("axes", range(len(shape))))


def resize_row(site: Site, length: int, target: np.float32 | int, attributes: Mapping[str, Any]) -> Array:
    """A test row through ONNX Runtime's Resize, by a scale or to a size. Axes are resized apart, so a row tells all."""
    row = np.random.default_rng(0).permutation(length).astype(np.float32)[None] / length
    # The row is doubled too: the runtime only copies a tensor whose shape stays the same.
    return probe(site, row, np.array([2, target], type(target)), {k: v for k, v in attributes.items() if k != "axes"})


def probe(site: Site, x: Array, target: Array, attributes: Mapping[str, Any]) -> Array:
    """What ONNX Runtime's Resize makes of `x`. Integers in `target` are sizes, and floats are scales."""
    weights = [onnx.numpy_helper.from_array(a, name) for name, a in (("x", x), ("to", target))]
    inputs = ["x", "", "", "to"] if target.dtype.kind == "i" else ["x", "", "to"]
    node = onnx.helper.make_node("Resize", inputs, ["y"], **attributes)
    graph = onnx.helper.make_graph([node], "probe", [], [onnx.ValueInfoProto(name="y")], weights)
    proto = onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 19)])
    try:
        return np.asarray(Session(proto, CPU, PARTIAL).run({})["y"])
    except RunError as error:
        site.refuse(f"cannot be checked. {error}")


def rows_agree(a: Array, b: Array, length: int) -> bool:
    """A position near `length` is only known to a few units in the last place of a float32."""
    return a.shape == b.shape and np.allclose(a, b, rtol=0, atol=min(length * 5e-7, 0.5 / length))


def settings(site: Site) -> dict[str, Any]:
    return {name: site.get(name) for name in site.node.attributes}
