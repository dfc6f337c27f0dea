"""Why each node was kept, in a sentence."""

import math
from collections.abc import Collection

from onnxlab.draw.numbers import count, error_text
from onnxlab.fixing.frontier import Group
from onnxlab.fixing.search import Search
from onnxlab.fixing.units import names_of


def reasons(search: Search, kept: Collection[str]) -> dict[str, str]:
    """In the model's order. Where there are several reasons, the most telling counts."""
    recipe, found = search.recipe, dict[str, str]()
    for group in search.frontier.groups if search.frontier else ():
        found |= dict.fromkeys(names_of(group.units), _measured(search, group))
    for culprit in reversed(search.culprits):
        harmful = {name for name in recipe.own_names(culprit.keep) if name in found}
        found |= {name: f"It goes with {culprit.node!r} ({culprit.kind}). {found[name]}" for name in harmful}
    for culprit in search.culprits:
        found |= dict.fromkeys(recipe.own_names([culprit.node]), culprit.message)
    found |= dict.fromkeys(search.lone.get(frozenset(kept), ()), "It would be alone between two Casts.")
    for holder in search.required:
        found |= dict.fromkeys(recipe.within([holder]), f"It lies inside {holder!r}, which needs float32's range.")
    forced = search.required | dict.fromkeys(recipe.within(search.pinned), "It is in `keep`.")
    for unit in search.units:
        if cause := next((name for name in unit.names if name in forced), None):
            found |= dict.fromkeys(unit.names, f"ONNX Runtime fuses it with {cause!r} into one {unit.kernel}.")
    found |= dict.fromkeys(recipe.holders(kept), "All that it holds is kept.") | forced
    listed = {*kept, *recipe.holders(kept)}
    unknown = "It was not tried by itself."
    return {node.name: found.get(node.name, unknown) for node in recipe.model.nodes if node.name in listed}


def _measured(search: Search, group: Group) -> str:
    others = len(names_of(group.units)) - 1
    who = f"With it and {count(others, 'node')} near it" if others else "With it"
    start, trials = f"{who} in {search.recipe.precision}", search.trials
    if (flips := trials.flips(names_of(group.context.union(group.units)))) is not None:
        return f"{start}, an output would change its shape on about {-math.expm1(-flips):.0%} of such inputs."
    effect = f"{start}, the error grows by {error_text(trials.excess(group.cost))}"
    return f"{effect}." if group.cost > 1 else f"{effect}, which other nodes put to better use."
