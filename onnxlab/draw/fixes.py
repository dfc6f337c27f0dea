"""How the result of autocast looks in a notebook."""

import re
from collections.abc import Mapping, Sequence

from onnxlab.draw.markup import Html, aside, first, line, page, table, tag
from onnxlab.draw.numbers import count
from onnxlab.draw.pages import verdict

_MOST_ROWS = 8


def by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    """The nodes that share each reason. Those that name a fault come first."""
    groups: dict[str, list[str]] = {}
    for node, reason in reasons.items():
        groups.setdefault(reason, []).append(node)
    return dict(
        sorted(
            groups.items(),
            key=lambda group: bool(re.match("With it|It goes with|It would|ONNX Runtime fuses|All that", group[0])),
        )
    )


def fix_page(
    error: float, tolerance: float, reasons: Mapping[str, str], excluded: Sequence[str], notes: Sequence[str]
) -> Html:
    rows = [(first(nodes, 3), reason) for reason, nodes in by_reason(reasons).items()]
    heading = f"{count(len(reasons), 'node')} kept in float32" if reasons else "No node kept in float32."
    parts = [verdict(error, tolerance), line(notes[0]), *map(aside, notes[1:])]
    parts.append(table([heading, "Why"], rows[:_MOST_ROWS]) if rows else line(heading))
    if more := rows[_MOST_ROWS:]:
        parts.append(tag("details", tag("summary", count(len(more), "more reason")), table(["", ""], more)))
    if excluded:
        parts.append(line("For ONNX Runtime's quantizer: ", tag("code", f"nodes_to_exclude={list(excluded)!r}")))
    return page(parts)
