"""Show as one the findings that repeat across the layers of a model."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from onnxlab.draw.markup import first
from onnxlab.reports.findings import Finding, KeptNode, NodeFinding

T = TypeVar("T", bound=NodeFinding)

_NUMBERED = re.compile(r"(|.*?\D)[._\[]?(\d{1,9})\]?")
_OWN_FAULT = ("culprit", "result_too_large", "input_too_large", "in_keep")


@dataclass(frozen=True, repr=False)
class FindingGroup(Generic[T]):
    """Findings of one kind at the same operator in several layers, or a single finding."""

    members: tuple[T, ...]
    """The worst first."""
    place: Finding | None = None
    """For several, their operators, their modules and the numbers of their layers."""

    @property
    def kind(self) -> str:
        return self.members[0].kind

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(member.node for member in self.members)

    @property
    def message(self) -> str:
        worst = self.members[0]
        if self.place is None:
            return worst.message
        return str(Finding("repeated", *self.nodes, place=self.place, fault=self.kind, worst=worst))

    def __str__(self) -> str:
        return self.message

    def __repr__(self) -> str:
        return f"<FindingGroup {str(self.place or self.nodes[0])!r}: {self.kind}>"


def group_by_layer(
    findings: Sequence[T], key: Callable[[T], Hashable] = lambda each: (each.kind, each.op)
) -> list[FindingGroup[T]]:
    """Each group stands where its first member does. A layer is a numbered scope, and the outermost that varies."""
    groups: dict[str, FindingGroup[T]] = {}
    for depth in range(max((len(each.scope) for each in findings), default=0)):
        alike: dict[tuple[Hashable, str], list[tuple[T, int]]] = {}
        for each in (each for each in findings if each.node not in groups and depth < len(each.scope)):
            if found := _NUMBERED.fullmatch(each.scope[depth]):
                alike.setdefault(((key(each), each.scope[:depth]), found[1]), []).append((each, int(found[2])))
        for (_, container), pairs in alike.items():
            members, layers = tuple(each for each, _ in pairs), tuple(sorted({number for _, number in pairs}))
            if len(layers) > 1:
                ops, modules = _distinct(m.op for m in members), _distinct(m.scope[depth + 1 :] for m in members)
                place = Finding("layers", ops=ops, modules=modules, container=container, layers=layers)
                groups |= dict.fromkeys((each.node for each in members), FindingGroup(members, place))
    every = (groups.get(each.node) or FindingGroup((each,)) for each in findings)
    return list({id(group): group for group in every}.values())


def reason_rows(kept: Sequence[KeptNode]) -> list[tuple[str, str]]:
    """Nodes and the reason that they share. Nodes with a fault of their own come before those that follow them."""
    ordered = sorted(kept, key=lambda each: each.kind not in _OWN_FAULT)
    rows: dict[Finding, list[str]] = {}
    for group in group_by_layer(ordered, lambda each: each.kind):
        cause = group.members[0].cause
        if any(member.cause != cause for member in group.members):
            cause = Finding("for_example", group.nodes[0], reason=cause)
        rows.setdefault(cause, []).append(str(group.place or group.nodes[0]))
    return [(first(places, 3), str(cause)) for cause, places in rows.items()]


def _distinct(items: Iterable[Hashable]) -> tuple[Hashable, ...]:
    return tuple(dict.fromkeys(items))
