"""Follow a fault into the body of a call, an If, a Loop or a Scan, by comparing the two bodies as models."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.accuracy.diagnose import Diagnosis, diagnose
from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.accuracy.layerwise import Row
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.errors import InputError, RunError
from onnxlab.graph.walk import all_nodes, bodies, fed_inputs, is_op, name_of
from onnxlab.infer.schemas import opset_of
from onnxlab.matching.pairs import TensorPair
from onnxlab.reports.findings import Culprit, Finding
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.partition import run_part
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Values
from onnxlab.runtime.subgraphs import opened, types_by_name

_STANDS_OUT = 1e-2


def diagnose_subgraphs(models: ModelPair, diagnosis: Diagnosis) -> Diagnosis:
    """Replace a culprit that has a body with the culprits in that body, if there are any."""
    rows = {row.pair.tensor: row for row in diagnosis.rows}
    culprits: dict[str, Culprit] = {}
    routes: dict[str, list[str]] = {}
    shown = diagnosis.shown
    for culprit in diagnosis.culprits:
        route = diagnosis.routes[culprit.node]
        try:
            inner = _open(models, rows[route[0]])
        except OutOfMemoryError:
            raise
        except (InputError, RunError):  # The bodies differ too much, so the report names the node that holds them.
            inner = None
        found = [culprit]
        if inner is not None and inner.culprits:
            # Where the harm begins before the body or goes on past its end, the nodes out here must stay float32 too.
            outer = culprit.keep if len(culprit.keep) > 1 or culprit.node in diagnosis.with_operand else ()
            found = [replace(c, keep=c.keep and c.keep + outer) for c in inner.culprits]
            shown = inner.shown | shown
        for each in found:  # Two calls of a function can share a culprit.
            first = culprits.setdefault(each.node, each)
            culprits[each.node] = replace(first, keep=tuple(dict.fromkeys(first.keep + each.keep)))
            routes.setdefault(each.node, route)
    return replace(diagnosis, culprits=list(culprits.values()), shown=shown, routes=routes)


def _open(models: ModelPair, row: Row) -> Diagnosis | None:
    """The diagnosis of the body, in its worst iteration."""
    pair, reference = row.pair, models.evaluator.model
    ours, theirs = _holder(reference, pair.origin), _holder(models.model, pair.nodes)
    if ours is None or theirs is None or not row.made > 0:
        return None
    outer = list(dict.fromkeys([*pair.sources, *pair.basis]))
    read = [name_of(value) for value in ours.inputs if value is not None and any(bodies(ours))]
    values = _values(models, [*outer, *read])
    arguments = [None if value is None else values.get(name_of(value)) for value in ours.inputs]
    branch = None
    if any(bodies(ours)):
        branch = ("then_branch" if arguments[0] else "else_branch") if is_op(ours, "If") else "body"
    a, b = (dict(bodies(node)).get(branch or "") for node in (ours, theirs))
    if (a is None) != (b is None) or len(ours.outputs) != len(theirs.outputs):
        return None

    carried = [[name_of(value) for value in fed_inputs(body)] if body is not None else [] for body in (a, b)]
    names, types = [*outer, *carried[0]], types_by_name(reference)
    counterparts = [*(models.pairs[name].counterpart for name in outer), *carried[1]]
    if len(names) != len(counterparts) or not all(name in types for name in names):
        return None
    inputs = [(name, types[name]) for name in names]
    positions = range(len(a.outputs)) if a is not None and branch == "body" else _needed(ours, pair)
    results = {index: f"{ours.name}/result {index}" for index in positions}
    inner = opened(reference, pair.origin, ours, branch, dict(zip(names, inputs, strict=True)), results)
    candidate = opened(models.model, pair.nodes, theirs, branch, dict(zip(counterparts, inputs, strict=True)), results)

    fixed = models.reference_feeds | {name: values[name] for name in outer}
    program = Program(candidate, models.candidate.device, comparable=True)
    expect = Program(inner, models.reference.device, comparable=True).session(results.values())
    session, tolerance = program.session(results.values()), min(_STANDS_OUT, row.made / 2)
    worst: tuple[float, int, Values] = 0.0, 0, {}

    def fed(given: list[Any]) -> Values:
        return fixed | dict(zip(carried[0], given, strict=True))

    for turn, (given, expected) in enumerate(_passes(ours, arguments, lambda given: expect.run(fed(given)))):
        found = session.run(feeds := fed(given))
        error = max(relative_error(expected[name], found[name]) for name in expected)
        worst = max(worst, (error, turn, feeds), key=lambda entry: entry[0])
        if math.isinf(error):
            break
    error, turn, feeds = worst
    if error <= tolerance:
        return None
    within = ModelPair(OutputEvaluator(inner, feeds, models.reference.device, tolerance, None), candidate, program, 0)
    diagnosis = diagnose_subgraphs(within, diagnose(within, error, lambda done, text: None))
    # The nodes that were added to open the body are not in the user's model.
    known = {node.name for model in (reference, models.model) for node in all_nodes(model)}
    if branch == "body":
        place = Finding("in_iteration", name_of(theirs), op=theirs.op_type, iteration=turn + 1)
    else:
        place = Finding("in_branch" if branch else "in_function", name_of(theirs), op=theirs.op_type, branch=branch)
    own = (culprit for culprit in diagnosis.culprits if culprit.node in known)
    culprits = [replace(c, keep=tuple(filter(known.__contains__, c.keep)), inside=(*c.inside, place)) for c in own]
    return replace(diagnosis, culprits=culprits)


def _holder(model: ir.Model, nodes: Sequence[ir.Node]) -> ir.Node | None:
    controls = ("If", "Loop", "Scan") if opset_of(model.opset_imports) > 8 else ("If", "Loop")
    found = [node for node in nodes if is_op(node, *controls) or node.op_identifier() in model.functions]
    return found[0] if len(found) == 1 else None


def _needed(holder: ir.Node, pair: TensorPair) -> list[int]:
    """The positions of the outputs that lead to the pair's tensor. A fault in another may be harmless."""
    wanted = {pair.tensor, *(name_of(value) for node in pair.origin for value in node.inputs if value is not None)}
    return [index for index, value in enumerate(holder.outputs) if value.name in wanted]


def _values(models: ModelPair, names: Sequence[str]) -> Values:
    computed = [name for name in dict.fromkeys(names) if name not in models.reference_feeds]
    return models.reference_feeds | (run_part(models.reference, computed, models.reference_feeds) if computed else {})


def _passes(
    holder: ir.Node, arguments: list[Any], run: Callable[[list[Any]], Values]
) -> Iterator[tuple[list[Any], Values]]:
    """What the reference's body takes and gives, each time that it runs."""
    if is_op(holder, "Loop"):
        most, goes_on, *state = arguments
        for turn in count() if most is None else range(int(most.item())):
            if goes_on is not None and not goes_on:
                return
            given = [np.array(turn), np.array(True) if goes_on is None else goes_on, *state]
            yield given, (results := run(given))
            goes_on, *state = list(results.values())[: 1 + len(state)]
    elif is_op(holder, "Scan"):
        number = holder.attributes.get_int("num_scan_inputs", 0)
        state, scanned = arguments[:-number], arguments[-number:]
        axes, backwards = (holder.attributes.get_ints(f"scan_input_{k}", [0] * number) for k in ("axes", "directions"))
        rows = (np.moveaxis(x, axis, 0)[:: 1 - 2 * way] for x, axis, way in zip(scanned, axes, backwards, strict=True))
        for items in zip(*rows, strict=True):
            given = [*state, *map(np.asarray, items)]
            yield given, (results := run(given))
            state = list(results.values())[: len(state)]
    else:
        yield [], run([])
