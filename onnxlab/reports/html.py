"""How a comparison and a fix look, in a notebook and as a file."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from onnxlab.draw.markup import Html, aside, first, join, line, page, table, tag
from onnxlab.draw.numbers import count, error_text
from onnxlab.draw.overlays import Overlay
from onnxlab.draw.pages import finding, picture, verdict
from onnxlab.draw.scene import first_scene
from onnxlab.graph.network import Network
from onnxlab.reports.findings import Culprit, Risk
from onnxlab.reports.groups import FindingGroup

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_FINDINGS = 8
_MOST_REASONS = 5
_MOST_RISKS = 3
_MOST_TENSORS = 30
_TALLIES = {"n_inf": " inf", "n_nan": " NaN", "n_flushed": " Flushed"}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class ReportContent(NamedTuple):
    """What the pages show of a comparison."""

    error: float
    tolerance: float
    findings: Sequence[FindingGroup[Culprit]]
    notes: Sequence[str]
    risks: Sequence[FindingGroup[Risk]]
    shares: Mapping[str, float]
    coverage: Sequence[str]
    sensitivity: str
    """What comes even before the verdict, if the reference does not meet the tolerance itself."""


def report_page(report: ReportContent, network: Network, overlay: Overlay) -> Html:
    findings, risks = report.findings, report.risks
    return page(
        _verdict(report),
        map(finding_group, findings[:_MOST_FINDINGS]),
        _rest(len(findings) - _MOST_FINDINGS, "finding", "report.findings"),
        _shares(report.shares),
        map(aside, [*report.notes, *map(str, risks[:_MOST_RISKS])]),
        _rest(len(risks) - _MOST_RISKS, "risk", "report.risk_groups"),
        aside(" ".join(report.coverage)),
        picture(first_scene(network, overlay)),
    )


def report_file(
    report: ReportContent,
    network: Network,
    overlay: Overlay,
    depth: "Figure",
    tensors: "pd.DataFrame",
    facts: Mapping[str, str],
) -> str:
    """A whole document that loads nothing and runs nothing. `network` loses the values of its short constants."""
    for node in network.nodes.values():
        node["weights"] = {name: weight._replace(values=None) for name, weight in node["weights"].items()}
    depth.savefig(png := io.BytesIO(), format="png", dpi=160)
    source = "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
    worst = tensors.sort_values("made", ascending=False, kind="stable").head(_MOST_TENSORS)
    rows = [
        (r["node"], *(error_text(r[k]) for k in ("made", "inherited", "error")), *(f"{r[k]:,}" for k in _TALLIES))
        for r in worst.to_dict("records")
    ]
    findings = []
    for group in report.findings:
        keep = list(dict.fromkeys(node for culprit in group.members for node in culprit.keep))
        findings += [finding_group(group), aside(f"Keep in float32: {first(keep, 40)}") if keep else ""]
    risks = [line(group.message) for group in report.risks]
    title = f"Precision report: {network.graph['name'] or 'model'}"
    body = page(
        tag("h1", title, style="font-size:1.4em"),
        _verdict(report),
        findings,
        _shares(report.shares),
        map(aside, report.notes),
        _section("Risks", *risks[:_MOST_TENSORS], _rest(len(risks) - _MOST_TENSORS, "risk")),
        _section("Coverage", *map(line, report.coverage)),
        _section("Graph", picture(first_scene(network, overlay), scrolls=False)),
        _section("Error along the depth", tag("img", src=source, alt="Error along the depth", style="width:100%")),
        _section(
            "Nodes that make the most error", table(["Node", " Made", " Inherited", " Error", *_TALLIES.values()], rows)
        ),
        _section("Setup", table(["", ""], [(tag("b", k, style="white-space:nowrap"), v) for k, v in facts.items()])),
    )
    head = f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">{tag("title", title)}'
    style = "font-family:system-ui,sans-serif;max-width:860px;margin:24px auto;padding:0 16px;color:#17202a"
    return f'<!doctype html><html lang="en"><head>{head}</head>{tag("body", body, style=style)}</html>'


def coverage_page(sentences: Sequence[str]) -> Html:
    return page(map(line, sentences))


def finding_group(group: FindingGroup[Culprit]) -> Html:
    """The sentence of each member is one click away."""
    members = (aside(member.message) for member in group.members)
    details = tag("details", tag("summary", count(len(group.members), "node")), members) if group.place else ""
    return finding(join(group.message, details))


def fix_page(
    head: Html,
    n_kept: int,
    rows: Sequence[tuple[str, str]],
    excluded: Sequence[str],
    notes: Sequence[str],
    coverage: Sequence[str],
) -> Html:
    """The first of `notes` gives the shares."""
    reasons = [tag("div", tag("code", nodes), aside(why), style="margin:4px 0") for nodes, why in rows]
    kept = tag("b", f"{count(n_kept, 'node')} kept in float32." if n_kept else "No node kept in float32.")
    parts = [head, line(notes[0], " ", kept), *reasons[:_MOST_REASONS]]
    if more := reasons[_MOST_REASONS:]:
        parts.append(tag("details", tag("summary", count(len(more), "more reason")), more))
    if excluded:
        parts.append(line("For ONNX Runtime's quantizer: ", tag("code", f"nodes_to_exclude={list(excluded)!r}")))
    parts += [
        tag("div", aside(" ".join(notes[1:])), style="margin-top:12px"),
        tag("details", tag("summary", "What was tried"), map(aside, coverage)),
    ]
    return page(parts)


def _verdict(report: ReportContent) -> Html:
    return join(finding(report.sensitivity) if report.sensitivity else "", verdict(report.error, report.tolerance))


def _section(title: str, *content: str) -> str:
    return join(tag("h2", title, style="font-size:1.1em;margin:24px 0 4px"), content) if any(content) else ""


def _rest(number: int, noun: str, place: str = "") -> str:
    where = f" in {place}" if place else ""
    return aside(f"and {count(number, f'more {noun}')}{where}") if number > 0 else ""


def _shares(shares: Mapping[str, float]) -> str:
    rows = [
        (
            name,
            f"{share:.0%}",
            tag("div", style=f"width:{160 * share:.0f}px;height:10px;margin-top:5px;background:#0072b2"),
        )
        for name, share in shares.items()
    ]
    return table(["Scope", " Share of the error", ""], rows) if rows else ""
