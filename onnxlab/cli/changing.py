"""The commands that write a model: `cast` and `autocast`."""

from argparse import Namespace
from dataclasses import asdict

import onnxlab as ol
from onnxlab.cli.answer import Answer, some
from onnxlab.cli.options import destination, judging, kept
from onnxlab.cli.running import verdict
from onnxlab.draw.fixes import by_reason
from onnxlab.draw.markup import first
from onnxlab.draw.numbers import count

_FIGURES = "ok error tolerance held_out_error device weight_share arithmetic_share casts_added"


def cast(options: Namespace) -> Answer:
    destination(options)
    model = ol.load(options.model)
    result = model.cast(options.dtype, keep=kept(options, model), keep_io=not options.cast_io)
    path, usual = result.save(options.output), f"Computes in {options.dtype}."
    remarks = {change.node: change.message for change in result.changes if change.message != usual}
    changed = sum(change.message == usual for change in result.changes)
    lines = [f"Wrote {path}, with {count(changed, 'node')} cast to {options.dtype}.", *_grouped(remarks)]
    lines.append("Its accuracy is not checked: use `onnxlab compare`, or `onnxlab autocast`.")
    return Answer(lines, {"output": str(path), "changes": list(map(asdict, result.changes))})


def autocast(options: Namespace) -> Answer:
    path, model = destination(options), ol.load(options.model)
    settings = {"budget_s": options.budget, "headroom": options.headroom, "reference": options.reference}
    fix = ol.autocast(model, dtype=options.dtype, keep=kept(options, model), **settings, **judging(options))
    written = fix.model.save(path) if path and fix.ok else None
    lines = [verdict(fix.error, fix.tolerance), f"{count(len(fix.kept), 'node')} kept in float32."]
    lines += [*_grouped(dict(fix.reasons)), *fix.notes]
    lines += [f"nodes_to_exclude={fix.nodes_to_exclude!r}"] * bool(fix.nodes_to_exclude)
    lines.append(f"Wrote {written}." if written else "Nothing was saved." + " To save it, add -o FILE." * fix.ok)
    data = {name: getattr(fix, name) for name in (*_FIGURES.split(), "kept", "reasons", "nodes_to_exclude", "notes")}
    latencies = dict(zip(("original", "fixed"), (each.latency_ms for each in fix.profiles or ()), strict=False))
    data |= {
        "latency_ms": latencies or None,
        "points": fix.points.to_dict("records"),
        "output": written and str(written),
    }
    return Answer(lines, data, fix.ok)


def _grouped(messages: dict[str, str]) -> list[str]:
    return some([f"  {first(nodes, 3)}: {message}" for message, nodes in by_reason(messages).items()], 12)
