"""Why each node was kept in float32."""

import math
from collections.abc import Collection

from onnxlab.fixing.frontier import Group
from onnxlab.fixing.search import Search
from onnxlab.fixing.units import names_of
from onnxlab.reports.findings import Finding, KeptNode


def reasons(search: Search, kept: Collection[str]) -> tuple[KeptNode, ...]:
    """In the model's order. Where a node has several reasons, the most specific one counts."""
    recipe, found = search.recipe, dict[str, Finding]()
    for group in search.frontier.groups if search.frontier else ():
        found |= dict.fromkeys(names_of(group.units), _measured(search, group))
    measured = dict(found)
    for culprit in reversed(search.culprits):
        for name in measured.keys() & recipe.own_names(culprit.keep):
            found[name] = Finding("with_culprit", culprit.node, fault=culprit.kind, effect=measured[name])
    for culprit in search.culprits:
        found |= dict.fromkeys(recipe.own_names([culprit.node]), Finding("culprit", culprit.node, culprit=culprit))
    found |= dict.fromkeys(search.lone.get(frozenset(kept), ()), Finding("between_casts"))
    for holder in search.required:
        found |= dict.fromkeys(recipe.within([holder]), Finding("in_kept_node", holder))
    forced = search.required | dict.fromkeys(recipe.within(search.pinned), Finding("in_keep"))
    for unit in search.units:
        if cause := next((name for name in unit.names if name in forced), None):
            found |= dict.fromkeys(unit.names, Finding("fused", cause, kernel=unit.kernel))
    found |= dict.fromkeys(recipe.holders(kept), Finding("body_kept")) | forced
    listed, scopes = {*kept, *recipe.holders(kept)}, recipe.model._catalog.scopes
    causes = ((node, found.get(node.name, Finding("not_tried"))) for node in recipe.model.nodes if node.name in listed)
    return tuple(KeptNode(node=n.name, kind=why.kind, op=n.op, scope=scopes[n.name], cause=why) for n, why in causes)


def _measured(search: Search, group: Group) -> Finding:
    trials, others, format_ = search.trials, len(names_of(group.units)) - 1, search.recipe.precision
    if (flips := trials.flips(names_of(group.context.union(group.units)))) is not None:
        return Finding("shape_risk", others=others, format=format_, chance=-math.expm1(-flips))
    kind = "over_tolerance" if group.cost > 1 else "within_budget"
    return Finding(kind, others=others, format=format_, error=trials.excess(group.cost))
