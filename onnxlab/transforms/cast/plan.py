"""Decide which groups take the new type."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import onnx_ir as ir

from onnxlab.formats import HALF_TYPES
from onnxlab.graph.elements import dtype_name
from onnxlab.graph.walk import constant_of, is_op, name_of
from onnxlab.infer.dtypes import ValueTypes
from onnxlab.infer.ties import Use
from onnxlab.infer.type_text import is_tensor
from onnxlab.transforms.cast.constants import can_store
from onnxlab.transforms.cast.exact import exact_groups
from onnxlab.transforms.cast.extremes import Extremes
from onnxlab.transforms.cast.groups import Group, Obstacle, find_groups, takes_any_type
from onnxlab.transforms.cast.targets import Targets
from onnxlab.transforms.changes import Change

_EXACT = Obstacle("exact", "it computes sizes, scales or indices, which must stay exact")


@dataclass(frozen=True)
class Plan:
    dtype: ir.DataType
    types: ValueTypes
    targets: Targets
    groups: list[Group]
    converted: set[Group]
    stored: set[Use]
    """Uses that keep their type, and may read their weight from the new one."""

    def records(self) -> Iterator[Change]:
        by_node: dict[ir.Node, list[Group]] = {}
        for group in self.groups:
            if group.dtype != self.dtype:
                by_node.setdefault(group.node, []).append(group)
        calls = {calls[0]: calls for calls in self.targets.callers.values()}
        for node, groups in by_node.items():
            old, new = dtype_name(groups[0].dtype), dtype_name(self.dtype)
            if not self.converted.isdisjoint(groups):
                kind, message = "cast", f"Computes in {new}."
            elif node in self.targets.kept:
                kind, message = "kept", f"Stays {old}: it is kept."
            elif node in self.targets.chosen and (obstacle := groups[0].obstacle):
                kind, message = obstacle.kind, f"Stays {old}: {obstacle.text}."
            else:
                continue
            for same in calls.get(node, [node]):
                yield Change(name_of(same), kind == "cast", message, kind, {"old": old, "new": new})


def make_plan(model: ir.Model, types: ValueTypes, dtype: ir.DataType, targets: Targets) -> Plan:
    groups = find_groups(model, types, dtype, targets)
    exact = list(exact_groups(model, groups, types, dtype))
    for group in exact:
        if not (dtype is ir.DataType.FLOAT and (group.dtype in HALF_TYPES or not group.writes)):
            group.obstacle = group.obstacle or _EXACT
    _hold_comparisons(model, groups, dtype)
    _hold_partners(groups)
    _hold_borders(groups, targets)
    converted = {g for g in groups if g.node in targets.chosen and g.dtype != dtype and not g.obstacle}
    _hold_sequences(groups, converted, types)
    stored = set(_stored_uses(groups, targets, dtype)) - {use for group in exact for use in group.reads}
    return Plan(dtype, types, targets, groups, converted, stored)


def _stored_uses(groups: list[Group], targets: Targets, dtype: ir.DataType) -> Iterator[Use]:
    for use in (use for group in groups if group.node in targets.stored for use in group.reads):
        if (
            isinstance(use.owner, ir.Node)
            and (tensor := constant_of(use.value)) is not None
            and can_store(tensor, dtype)
        ):
            yield use


def _hold_comparisons(model: ir.Model, groups: list[Group], dtype: ir.DataType) -> None:
    """A constant that is clamped no longer compares as it did, so it must come to a comparison as it is."""
    comparisons = [g for g in groups if is_op(g.node, "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")]
    if not comparisons:
        return
    extremes, writers = Extremes(model, groups, dtype), {value: group for group in groups for value in group.writes}
    for comparison in comparisons:
        if values := [use.value for use in comparison.reads if extremes.of(use.value)]:
            reason = f"{extremes.of(values[0])[0].constant!r} does not fit {dtype_name(dtype)}, and is compared"
            for group in (comparison, *(writers[value] for value in extremes.carriers(values) if value in writers)):
                group.obstacle = group.obstacle or Obstacle("compared_constant", reason)


def _hold_partners(groups: list[Group]) -> None:
    """Where a node's result cannot change type, rounding its other inputs would lose accuracy for nothing."""
    results: dict[ir.Node, Group] = {}
    for group in groups:
        if any(value.producer() is group.node and value.index() == 0 for value in group.writes):
            results[group.node] = group
    for group in groups:
        if not group.writes and group.node in results and all(use.owner is group.node for use in group.reads):
            group.obstacle = group.obstacle or results[group.node].obstacle


def _hold_borders(groups: list[Group], targets: Targets) -> None:
    """What a kept node reads or gives crosses the border of a subgraph or a function without being rounded."""
    ties = [group for group in groups if group.is_tie]
    writers = {value: tie for tie in ties for value in tie.writes}
    readers: dict[ir.Value, list[Group]] = {}
    for tie in ties:
        for use in tie.reads:
            readers.setdefault(use.value, []).append(tie)

    def spread(start: Iterable[Group], following: Callable[[Group], Iterable[Group]]) -> None:
        seen = set(pending := list(start))
        for tie in pending:
            tie.obstacle = tie.obstacle or Obstacle("kept_border", "it passes a value of a node that is kept")
            pending += (new := [other for other in following(tie) if other not in seen])
            seen.update(new)

    spread(
        (tie for tie in ties if any(use.value.producer() in targets.kept for use in tie.reads)),
        lambda tie: (other for value in tie.writes for other in readers.get(value, ())),
    )
    spread(
        (tie for tie in ties if any(not targets.kept.isdisjoint(value.consumers()) for value in tie.writes)),
        lambda tie: (writers[use.value] for use in tie.reads if use.value in writers),
    )


def _hold_sequences(groups: list[Group], converted: set[Group], types: ValueTypes) -> None:
    """No Cast takes a sequence or an optional, so one changes type only if all that touch it do."""
    touching: dict[ir.Value, list[Group]] = {}
    containers: dict[Group, list[ir.Value]] = {}
    for group in groups:
        for value in (*(use.value for use in group.reads), *group.writes):
            if not is_tensor(types[value]):
                touching.setdefault(value, []).append(group)
                containers.setdefault(group, []).append(value)

    def is_free(value: ir.Value) -> bool:
        uses = {Use(*use) for use in value.uses()}
        if value.graph is not None:
            uses |= {Use(value.graph, i) for i, output in enumerate(value.graph.outputs) if output is value}
        covered = {use for group in touching[value] for use in group.reads}
        return (
            converted.issuperset(touching[value])
            and any(value in group.writes for group in touching[value])
            and all(use in covered or takes_any_type(use) for use in uses)
        )

    pending = list(touching)
    while pending:
        if not is_free(value := pending.pop()):
            for group in converted.intersection(touching[value]):
                converted.remove(group)
                reason = f"the sequence or optional {value.name!r} must keep its type elsewhere"
                group.obstacle = Obstacle("sequence", reason)
                pending += containers[group]
