"""A report's findings, a model's problems and a diff's records, as cards that lead to their nodes."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

import ipywidgets as w

from onnxlab.difference.result import Diff
from onnxlab.draw.markup import Html, aside, first, line, page, tag
from onnxlab.draw.numbers import count
from onnxlab.draw.pages import finding, verdict
from onnxlab.infer.problems import Problem
from onnxlab.precision.report import Report
from onnxlab.widgets.controls import button, row, text
from onnxlab.widgets.links import node_link

Keep = Callable[[Sequence[str]], None]

_MOST_CARDS = 20


def findings(report: Report, reveal: Callable[[str], None], keep: Keep | None) -> list[w.Widget | str]:
    """`keep` is `None` for a model with no 16-bit nodes, which a cast cannot mend."""
    symptoms = int(math.isinf(report.error))  # The first note then says what is wrong with the outputs.
    parts: list[w.Widget | str] = [page(verdict(report.error, report.tolerance), map(line, report.notes[:symptoms]))]
    mendable = [culprit for culprit in report.culprits if culprit.kind != "quantization" and culprit.keep]
    if len(report.culprits) > 1:
        nodes = [node for culprit in mendable for node in culprit.keep]
        tally = text(page(tag("b", count(len(report.culprits), "finding"))))
        every = (
            [button("Mend all", "Keep what each of the findings needs", partial(keep, nodes))] if keep and nodes else []
        )
        parts.append(row(tally, *every))
    for culprit in report.culprits:
        buttons = [button("Show", "Bring this node into view", partial(reveal, culprit.node))]
        if keep is not None and culprit in mendable:
            tip = f"Cast again, without {count(len(culprit.keep), 'node')}: {first(culprit.keep, 6)}"
            buttons.insert(0, button("Keep in float32", tip, partial(keep, culprit.keep), "primary"))
        parts += [page(finding(culprit.message)), row(*buttons)]
    return [*parts, page(map(aside, report.notes[symptoms:]))]


def diff_list(diff: Diff) -> Html:
    """The records as the graph has them: a weight's stand at the nodes that read it."""
    names = [*dict.fromkeys([*diff._overlay().notable, *diff._notes])]
    cards = (line(node_link(name, name), map(aside, diff._notes[name][:3])) for name in names[:_MOST_CARDS])
    rest = [aside(f"and {count(len(names) - _MOST_CARDS, 'more node')}")] * (len(names) > _MOST_CARDS)
    ends = (
        line(tag("b", f"{record.kind.capitalize()} {record.name} {verb}"), aside(record.message))
        for verb, records in diff._lists.items()
        for record in [record for record in records if record.kind in ("input", "output")][:_MOST_CARDS]
    )
    renamed = (aside(f"{old} is now {new}") for old, new in islice(diff.renamed.items(), _MOST_CARDS))
    return page(line(tag("b", diff._summary.capitalize())), ends, cards, rest, renamed)


def problem_cards(problems: Sequence[Problem], reveal: Callable[[str], None]) -> list[w.Widget | str]:
    parts: list[w.Widget | str] = []
    for problem in problems[:_MOST_CARDS]:
        parts.append(page(finding(problem.message)))
        parts += (
            [row(button("Show", "Bring this node into view", partial(reveal, problem.node)))] if problem.node else []
        )
    rest = len(problems) - _MOST_CARDS
    return parts + [page(aside(f"lab.model.check() lists {rest:,} more."))] * (rest > 0)
