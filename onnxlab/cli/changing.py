"""`onnxlab autocast`."""

from argparse import Namespace

import onnxlab as ol
from onnxlab.cli.answer import Answer, some
from onnxlab.cli.evidence import details, figures, opening
from onnxlab.cli.options import destination, evaluation_arguments, kept_interface, matching_nodes
from onnxlab.draw.numbers import count

_FIGURES = "unseen_error held_out_error device weight_share arithmetic_share casts_added"


def autocast(options: Namespace) -> Answer:
    path, model = destination(options), ol.load(options.model)
    settings = {"budget_s": options.budget, "headroom": options.headroom, "reference": options.reference}
    keep = matching_nodes(model, options.keep, options.keep_op)
    fix = ol.autocast(
        model,
        dtype=options.dtype,
        keep=keep,
        keep_io=kept_interface(options),
        **settings,
        **evaluation_arguments(options),
    )
    written = fix.model.save(path) if path and fix.ok else None
    lines = [*opening(fix), f"{count(len(fix.kept), 'node')} kept in float32."]
    lines += [*some([f"  {nodes}: {why}" for nodes, why in fix.reason_groups], 12), *details(fix)]
    lines += [f"nodes_to_exclude={fix.nodes_to_exclude!r}"] if fix.nodes_to_exclude else []
    unsaved = "Nothing was saved. To save it, add -o FILE." if fix.ok else "Nothing was saved."
    lines.append(f"Wrote {written}." if written else unsaved)
    data = figures(fix) | {
        name: getattr(fix, name) for name in (*_FIGURES.split(), "kept", "stored", "reasons", "nodes_to_exclude")
    }
    latencies = dict(zip(("original", "fixed"), (each.latency_ms for each in fix.profiles or ()), strict=False))
    data |= {
        "latency_ms": latencies or None,
        "points": fix.points.to_dict("records"),
        "output": written and str(written),
    }
    return Answer(lines, data, fix.ok)
