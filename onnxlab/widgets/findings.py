"""A model's problems and a diff's records, as cards that lead to their nodes."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

import ipywidgets as w

from onnxlab.difference.result import Diff
from onnxlab.draw.markup import Html, aside, line, page, tag
from onnxlab.draw.numbers import count
from onnxlab.draw.pages import finding
from onnxlab.infer.problems import Problem
from onnxlab.widgets.controls import button, row
from onnxlab.widgets.links import node_link

_MOST_CARDS = 20


def diff_list(diff: Diff) -> Html:
    """The records as the graph has them: a weight's stand at the nodes that read it."""
    names = [*dict.fromkeys([*diff._overlay().notable, *diff._notes])]
    cards = (line(node_link(name, name), map(aside, diff._notes[name][:3])) for name in names[:_MOST_CARDS])
    rest = [aside(f"and {count(len(names) - _MOST_CARDS, 'more node')}")] if len(names) > _MOST_CARDS else []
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
    return parts + ([page(aside(f"lab.model.check() lists {rest:,} more."))] if rest > 0 else [])
