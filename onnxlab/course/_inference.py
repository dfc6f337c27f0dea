"""Shape inference, one node at a time."""

from collections.abc import Sequence

import ipywidgets as w

from onnxlab.course._live import Live
from onnxlab.draw.grouping import outline_of
from onnxlab.draw.markup import Html, line, page, table, tag
from onnxlab.draw.overlays import GREY, Overlay, Tone
from onnxlab.draw.pages import describe_value, finding, picture
from onnxlab.draw.scene import build_scene
from onnxlab.errors import InputError
from onnxlab.graph.elements import Shape, Tensor, shape_text
from onnxlab.model import Source, load

MOST_NODES = 60
_DONE, _NOW, _LATER = Tone("inferred", "#b9dff6"), Tone("this step", "#f8d48a"), Tone("not yet", GREY)


def inference(source: Source, step: int = 1) -> w.Widget:
    """A widget that steps through the inference of a model's types and shapes, for up to 60 nodes."""
    model = load(source)
    if not 0 < len(nodes := model.nodes) <= MOST_NODES:
        raise InputError(f"The model has {len(nodes):,} nodes, and stepping takes 1 to {MOST_NODES}. Extract a part.")
    problems, order = model.check(), {node.name: number for number, node in enumerate(nodes, 1)}
    written = {tensor.name: order[node.name] for node in nodes for tensor in node.outputs if tensor}
    outline = outline_of(model.to_networkx(), pinned=order)
    groups = {item.id for item in outline.items.values() if item.children}
    slider = w.IntSlider(step, min=1, max=len(nodes), description="Step")

    def paint(names: Sequence[str]) -> tuple[Tone, str]:
        number = order[names[0]]
        return _DONE if number < slider.value else _NOW if number == slider.value else _LATER, str(number)

    def type_of(name: str) -> tuple[str, Shape | None] | None:
        return model.tensor(name)._type_so_far if written.get(name, 0) <= slider.value else None

    def draw() -> Html:
        node = nodes[slider.value - 1]
        scene = build_scene(outline, groups, Overlay("", (_DONE, _NOW, _LATER), paint), type_of)
        ends = (("reads", node.inputs), ("so it gives", node.outputs))
        rows = [(verb, t.name, _described(t)) for verb, tensors in ends for t in tensors if t is not None]
        faults = (finding(problem.message) for problem in problems if problem.node == node.name)
        words = tag("div", line(tag("b", node.op), f" {node.name}"), table(["", "", ""], rows), faults)
        return page(tag("div", tag("div", picture(scene)), words, style="display:flex;flex-wrap:wrap;gap:24px"))

    return Live("Inference, step by step", [slider], draw)


def _described(tensor: Tensor) -> str:
    contents = "" if (value := tensor.value) is None or value.size > 4 else f" = {describe_value(value)[1]}"
    return tensor._type_name + shape_text(tensor.shape) + contents
