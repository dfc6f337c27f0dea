"""What must hold for any picture of a graph."""

import hashlib
from itertools import pairwise

import numpy as np

from onnxlab.draw.grouping import outline_of
from onnxlab.draw.labels import text_width
from onnxlab.draw.overlays import dtype_overlay
from onnxlab.draw.scene import build_scene


def drawn(model, choose=lambda groups: groups, **options):
    """The outline and the scene, with the chosen groups open."""
    outline = outline_of(model.to_networkx(), **options)
    groups = [item.id for item in outline.items.values() if item.children]
    return outline, build_scene(
        outline, set(choose(groups)), dtype_overlay(outline.network), model._catalog.type_so_far
    )


def digest(model):
    return hashlib.sha256(repr(drawn(model)[1]).encode()).hexdigest()


def assert_tidy(scene):
    """Boxes lie apart or nested; lines run down, from box to box, and through no other; all text has room."""
    boxes = {box.id: box for box in scene.boxes}
    left, top, right, bottom = np.array([(b.x, b.y, b.x + b.width, b.y + b.height) for b in scene.boxes]).T
    is_frame = np.array([box.kind == "open" for box in scene.boxes])

    def touched(x0, y0, x1, y1):
        return (left + 0.2 < x1) & (x0 < right - 0.2) & (top + 0.2 < y1) & (y0 < bottom - 0.2)

    for i in range(len(scene.boxes)):
        around = is_frame & (left <= left[i]) & (top <= top[i]) & (right[i] <= right) & (bottom[i] <= bottom)
        within = is_frame[i] & (left[i] <= left) & (top[i] <= top) & (right <= right[i]) & (bottom <= bottom[i])
        assert set(np.flatnonzero(touched(left[i], top[i], right[i], bottom[i]) & ~around & ~within)) <= {i}
    for box in scene.boxes:
        spans = sorted((label.y, *_span(label)) for label in box.labels)
        assert all(start >= 0 and end <= box.width for _, start, end in spans), box
        assert all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(spans)), box
    tags = np.array([(t.x, t.y - 5, t.x + text_width(t.text, "tag"), t.y + 5) for t in scene.tags]).reshape(-1, 4)

    def tags_in(x0, y0, x1, y1):
        return ((tags[:, 0] < x1) & (x0 < tags[:, 2]) & (tags[:, 1] < y1) & (y0 < tags[:, 3])).sum()

    for x0, y0, x1, y1 in tags:
        around = is_frame & (left <= x0) & (top <= y0) & (x1 <= right) & (y1 <= bottom)
        assert not (touched(x0, y0, x1, y1) & ~around).any()
        assert tags_in(x0, y0, x1, y1) == 1
    for line in scene.lines:
        source, target = boxes[line.source], boxes[line.target]
        for (x, y), box, edge in (
            (line.points[0], source, source.y + source.height),
            (line.points[-1], target, target.y),
        ):
            assert box.x < x < box.x + box.width
            assert abs(y - edge) < 0.2
        for (x0, y0), (x1, y1) in pairwise(line.points):
            assert y0 < y1
            assert not (touched(min(x0, x1), y0, max(x0, x1), y1) & ~is_frame).any()
            assert not tags_in(min(x0, x1), y0, max(x0, x1), y1)


def _span(label):
    width = text_width(label.text, label.style)
    return (label.x - width, label.x) if label.style == "badge" else (label.x, label.x + width)
