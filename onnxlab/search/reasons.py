"""Why each node was kept in float32."""

from collections.abc import Collection

from onnxlab.reports.findings import Finding, KeptNode
from onnxlab.search.frontier import Group
from onnxlab.search.search import Search
from onnxlab.search.units import names_of


def reasons(search: Search, kept: Collection[str]) -> tuple[KeptNode, ...]:
    """In the model's order. Where a node has several reasons, the most specific one counts."""
    scheme, found = search.scheme, dict[str, Finding]()
    for group in search.frontier.groups if search.frontier else ():
        found |= dict.fromkeys(names_of(group.units), _measured(search, group))
    measured = dict(found)
    for culprit in reversed(search.culprits):
        for name in measured.keys() & scheme.own_names(culprit.keep):
            found[name] = Finding("with_culprit", culprit.node, fault=culprit.kind, effect=measured[name])
    for culprit in search.culprits:
        found |= dict.fromkeys(scheme.own_names([culprit.node]), Finding("culprit", culprit.node, culprit=culprit))
    found |= dict.fromkeys(search.space.between_casts.get(frozenset(kept), ()), Finding("between_casts"))
    for holder in search.space.required:
        found |= dict.fromkeys(scheme.within([holder]), Finding("in_kept_node", holder))
    forced = search.space.required | dict.fromkeys(scheme.within(search.space.pinned), Finding("in_keep"))
    for unit in search.space.units:
        if cause := next((name for name in unit.names if name in forced), None):
            found |= dict.fromkeys(unit.names, Finding("fused", cause, kernel=unit.kernel))
    found |= dict.fromkeys(scheme.holders(kept), Finding("body_kept")) | forced
    listed, scopes = {*kept, *scheme.holders(kept)}, scheme.model._catalog.scopes
    causes = ((node, found.get(node.name, Finding("not_tried"))) for node in scheme.model.nodes if node.name in listed)
    return tuple(KeptNode(node=n.name, kind=why.kind, op=n.op, scope=scopes[n.name], cause=why) for n, why in causes)


def _measured(search: Search, group: Group) -> Finding:
    trials, others, format_ = search.trials, len(names_of(group.units)) - 1, search.scheme.precision
    kind = "over_tolerance" if group.cost > 1 else "within_budget"
    return Finding(kind, others=others, format=format_, error=trials.excess(group.cost))
