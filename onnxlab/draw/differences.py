"""How the differences between two models look."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set

from onnxlab.draw.markup import Html, aside, join, line, page, table, tag
from onnxlab.draw.overlays import GREY, Overlay, Tone
from onnxlab.draw.pages import picture
from onnxlab.draw.scene import first_scene
from onnxlab.graph.network import Network

_SIGNS = {"added": "+", "removed": "−", "changed": "~", "retyped": "t"}
# Tints of Okabe and Ito's palette, which also differ in lightness.
_TONES = {
    "added": Tone("+ added", "#8fd9c0"),
    "removed": Tone("− removed (gone)", "#b8480a", "#ffffff"),
    "changed": Tone("~ changed (edit)", "#f8d06a"),
    "retyped": Tone("t retyped (type)", "#b9dff6"),
}
_SEVERAL, _SAME = Tone("several kinds", "#dba9c8"), Tone("same", GREY)
_WORDS = {"added": "added", "removed": "gone", "changed": "edit", "retyped": "type"}
_WIDEST = 9
_MOST_HIDDEN = 12
_MOST_ROWS = 4


def diff_overlay(network: Network, verbs: Mapping[str, Set[str]]) -> Overlay:
    """`verbs` says of each node that differs whether it was `added`, `removed`, `retyped` or `changed`."""

    def paint(names: Sequence[str]) -> tuple[Tone, str]:
        counts = Counter(verb for name in names for verb in verbs.get(name, ()))
        if not counts:
            return _SAME, ""
        tone = _TONES[next(iter(counts))] if len(counts) == 1 else _SEVERAL
        if len(names) > 1:
            return tone, _tally(counts)
        return tone, "".join((_WORDS if len(counts) == 1 else _SIGNS)[verb] for verb in _SIGNS if verb in counts)

    return Overlay("Difference", (*_TONES.values(), _SEVERAL, _SAME), paint, notable=_notable(network, verbs))


def _tally(counts: Counter[str]) -> str:
    """As much as fits: `+3 −1 ~2`, `+30−10~20`, or `+ − ~`."""
    parts = [f"{sign}{counts[verb]}" for verb, sign in _SIGNS.items() if verb in counts]
    choices = " ".join(parts), "".join(parts), " ".join(part[0] for part in parts)
    return next(text for text in choices if len(text) <= _WIDEST)


def _notable(network: Network, verbs: Mapping[str, Set[str]]) -> list[str]:
    """A Constant shows at its readers. Many hidden nodes, as `simplify` removes them, would bury the rest."""
    urgency = {"changed": 0, "removed": 1, "added": 2, "retyped": 3}
    names = sorted(
        (name for name in network if name in verbs), key=lambda name: min(map(urgency.__getitem__, verbs[name]))
    )
    shown = [name for name in names if network.nodes[name]["role"] == "data"]
    hidden = [
        name
        for name in names
        if (node := network.nodes[name])["role"] != "data" and node["op"] != "Constant" and verbs[name] != {"retyped"}
    ]
    return shown + hidden[:_MOST_HIDDEN]


def diff_page(
    summary: str, records: Mapping[str, Sequence[tuple[str, str, str]]], network: Network, overlay: Overlay
) -> Html:
    """`records` has the kind, the name and the message of each, by verb."""
    heading = line(tag("b", summary[0].upper() + summary[1:]))
    if not any(records.values()):
        return page(heading)
    rows = []
    for verb, tone in _TONES.items():
        chip = tag("span", verb, style=f"background:{tone.fill};color:{tone.ink};padding:0 6px;white-space:nowrap")
        rows += [
            (chip, join(f"{kind} ", tag("b", name)), message) for kind, name, message in records[verb][:_MOST_ROWS]
        ]
    rest = sum(map(len, records.values())) - len(rows)
    more = [aside(f"and {rest:,} more")] if rest > 0 else []
    return page(heading, table(["", "", ""], rows), more, picture(first_scene(network, overlay)))
