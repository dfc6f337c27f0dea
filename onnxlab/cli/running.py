"""The commands that measure: `compare` and `profile`."""

from argparse import Namespace
from dataclasses import asdict

import onnxlab as ol
from onnxlab.cli.answer import Answer, some
from onnxlab.cli.evidence import details, figures, opening
from onnxlab.cli.options import destination, evaluation_arguments, progress
from onnxlab.draw.numbers import duration
from onnxlab.draw.terminal import columns


def compare(options: Namespace) -> Answer:
    path = destination(options, ".html", ".htm")
    report = ol.compare(
        options.reference, options.candidate, reference_device=options.reference_device, **evaluation_arguments(options)
    )
    lines = [*opening(report), *some([f"  {culprit}" for culprit in report.findings])]
    lines += [*some([f"  Risk: {risk}" for risk in report.risk_groups], 5), *details(report)]
    lines += [f"Wrote {report.save(path)}."] if path else []
    data = {
        **figures(report),
        "sample": report.sample,
        "culprits": list(map(asdict, report.culprits)),
        "risks": list(map(asdict, report.risks)),
        "tokens": report.tokens.to_dict("records"),
        "output": path and str(path),
    }
    return Answer(lines, data, report.ok)


def profile(options: Namespace) -> Answer:
    path, model = destination(options, ".csv", ".json"), ol.load(options.model)
    found = model.profile(options.inputs, device=options.device, repeats=options.repeats, progress=progress(options))
    kernels = found.nodes.to_dict("records")
    total = sum(row["time_ms"] for row in kernels) or 1
    rows = [(duration(r["time_ms"]), f"{r['time_ms'] / total:.0%}", r["device"], r["op"], r["node"]) for r in kernels]
    lines = [f"{duration(found.latency_ms)} a run on {found.device}", *some(columns(rows), 12), *found.notes]
    lines += [f"Wrote {found.save(path)}."] if path else []
    timing = {name: getattr(found, name) for name in ("device", "latency_ms", "spread_ms", "times_ms", "peak_bytes")}
    return Answer(lines, {**timing, "nodes": kernels, "notes": found.notes, "output": path and str(path)})
