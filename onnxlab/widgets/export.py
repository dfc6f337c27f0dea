"""The graph as a file to share: a picture, or a page that explores without a kernel or a network."""

import base64
import gzip
import json
from pathlib import Path
from typing import Any

from onnxlab.draw.focus import inside
from onnxlab.draw.markup import join, tag
from onnxlab.draw.scene import build_scene
from onnxlab.draw.svg import to_svg
from onnxlab.errors import InputError
from onnxlab.graph.atomic import write_file
from onnxlab.runtime.progress import Progress
from onnxlab.widgets.depiction import Depiction
from onnxlab.widgets.findings import diff_list
from onnxlab.widgets.graph_view import BUNDLE
from onnxlab.widgets.search import Index
from onnxlab.widgets.view import View

MOST_NODES = 30_000

_POLICY = "default-src 'none'; script-src data:; style-src 'unsafe-inline'; img-src data:"


def export(path: Path, view: View, depiction: Depiction, caption: str, progress: Progress) -> Path:
    suffix = path.suffix.lower()
    if suffix not in (".html", ".svg", ".png") or path.is_dir():
        raise InputError(f"{path.name!r} must be a file that ends in .html, .svg or .png, which gives the format.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot export {path}: the folder {path.parent} does not exist. Create it first.")
    if suffix == ".html" and len(view.network) > MOST_NODES:
        raise InputError(
            f"A page can hold {MOST_NODES:,} nodes, and the model has {len(view.network):,}. "
            "Export an SVG, or extract a part first."
        )
    progress(0, "Inferring shapes")
    depiction.model.check()
    if suffix == ".png":
        from onnxlab.draw.figure import to_png

        data = to_png(view.scene())
    elif suffix == ".svg":
        data = to_svg(view.scene(), legend=True).encode()
    else:
        data = _page(caption, _contents(view, depiction, progress)).encode()
    write_file(path, data)
    return path


def _page(caption: str, contents: dict[str, Any]) -> str:
    """In base64, nothing that a model says can end an element."""
    data, script = gzip.compress(json.dumps(contents).encode(), 6, mtime=0), BUNDLE.read_bytes()
    lines = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">',
        tag("title", caption),
        tag("script", base64.b64encode(data).decode(), id="onnxlab-page", type="text/plain"),
        tag("script", type="module", src=f"data:text/javascript;base64,{base64.b64encode(script).decode()}"),
    ]
    return "\n".join([*lines, "</html>\n"])


def _contents(view: View, depiction: Depiction, progress: Progress) -> dict[str, Any]:
    """What `frontend/src/page.ts` reads. A page cannot lay out, so it gets a picture of the inside of each group."""
    outline, overlay, inspector = view.outline, view.overlay, depiction.inspector(reads_weights=False)
    groups = [item for item in outline.items.values() if item.kind == "group"]
    scenes, pages, homes = {}, {}, dict[str, str]()
    for index, group in enumerate(groups):
        progress(index / len(groups) / 2, "Drawing the groups")
        scenes[group.id] = view.described(build_scene(inside(outline, group), (), overlay, view.types), group)
        pages[group.id] = inspector.several([depiction.node(name)[1] for name in group.nodes])
        homes |= dict.fromkeys(group.nodes, group.id)
    docs: dict[str, int] = {}
    nodes = []
    for index, (name, entry) in enumerate(Index(depiction.model, view.network).entries.items()):
        if index % 200 == 0:
            progress(0.5 + index / len(view.network) / 2, "Describing the nodes")
        teller, node = depiction.node(name, reads_weights=False)
        doc = docs.setdefault(teller.doc(node), len(docs))
        nodes.append(
            (name, {"op": node.op, "entry": entry, "home": homes[name], "page": teller.node(node), "doc": doc})
        )
    ends = [tensor.name for tensor in (*depiction.model.inputs, *depiction.model.outputs)]
    return {
        "start": view.described(view.scene(), view.shown.root),
        "scenes": [*scenes.items()],
        "groups": [*pages.items()],
        "nodes": nodes,
        "tensors": [(name, inspector.tensor(name)) for name in ends],
        "docs": [*docs],
        "summary": join(diff_list(depiction.diff) if depiction.diff is not None else "", inspector.model()),
    }
