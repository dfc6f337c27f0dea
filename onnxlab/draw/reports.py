"""How a comparison looks, in a notebook and as a file."""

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

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_MOST_FINDINGS = 8
_MOST_RISKS = 3
_MOST_TENSORS = 30
_TALLIES = {"n_inf": " inf", "n_nan": " NaN", "n_flushed": " Flushed"}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class Account(NamedTuple):
    error: float
    tolerance: float
    messages: Sequence[str]
    notes: Sequence[str]
    risks: Sequence[str]
    shares: Mapping[str, float]


def report_page(account: Account, network: Network, overlay: Overlay) -> Html:
    messages, risks = account.messages, account.risks
    return page(
        verdict(account.error, account.tolerance),
        map(finding, messages[:_MOST_FINDINGS]),
        _rest(len(messages) - _MOST_FINDINGS, "finding", "report.culprits"),
        _shares(account.shares),
        map(aside, [*account.notes, *risks[:_MOST_RISKS]]),
        _rest(len(risks) - _MOST_RISKS, "risk", "report.risks"),
        picture(first_scene(network, overlay)),
    )


def report_file(
    account: Account,
    keeps: Sequence[Sequence[str]],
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
    findings = (
        join(finding(message), [aside(f"Keep in float32: {first(keep, 40)}")] * bool(keep))
        for message, keep in zip(account.messages, keeps, strict=True)
    )
    title = f"Precision report: {network.graph['name'] or 'model'}"
    body = page(
        tag("h1", title, style="font-size:1.4em"),
        verdict(account.error, account.tolerance),
        findings,
        _shares(account.shares),
        map(aside, account.notes),
        _section("Risks", *map(line, account.risks[:_MOST_TENSORS]), _rest(len(account.risks) - _MOST_TENSORS, "risk")),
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


def _section(title: str, *content: str) -> str:
    return join(tag("h2", title, style="font-size:1.1em;margin:24px 0 4px"), content) if any(content) else ""


def _rest(number: int, noun: str, place: str = "") -> str:
    return aside(f"and {count(number, f'more {noun}')}" + f" in {place}" * bool(place)) if number > 0 else ""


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
