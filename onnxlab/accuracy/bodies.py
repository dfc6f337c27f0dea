"""The body of a call, an If, a Loop, a Scan or a SequenceMap in both models, as a pair of models of its own."""

import math
from collections.abc import Callable, Collection, Container, Iterator
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir

from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.accuracy.tensor_error import relative_error
from onnxlab.graph.walk import bodies, defined_values, fed_inputs, is_op, name_of, read_values
from onnxlab.infer.schemas import opset_of
from onnxlab.reports.findings import Finding
from onnxlab.runtime.partition import run_part
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Values
from onnxlab.runtime.subgraphs import opened, types_by_name


class Holder(NamedTuple):
    """A node with a body, in the reference and in the candidate."""

    ours: ir.Node
    theirs: ir.Node
    origin: list[ir.Node]
    """The reference's nodes from the nearest paired tensors up to it."""
    nodes: list[ir.Node]
    """The same in the candidate."""
    sources: list[str]
    """Those paired tensors."""

    @property
    def reads(self) -> list[str]:
        """The tensors of the reference that it takes to open the body."""
        handed = (name_of(value) for value in self.ours.inputs if value is not None and any(bodies(self.ours)))
        return list(dict.fromkeys([*self.sources, *handed]))


class Body(NamedTuple):
    """One run of a body, on the inputs that it has in the reference."""

    models: ModelPair
    error: float
    turn: int
    place: Finding
    tensors: set[str]
    """The reference's tensors in it. `models` has some more around them."""


def holders(models: ModelPair) -> list[Holder]:
    """Those that an output depends on, in the reference's order."""
    reference, candidate = models.evaluator.model, models.model
    if not (ours := [node for node in reference.graph if _has_body(reference, node)]):
        return []
    theirs = {node.name: node for node in candidate.graph if _has_body(candidate, node)}
    matched = {node: theirs.get(node.name) for node in ours}
    for pair in models.pairs.values():
        a, b = [node for node in pair.origin if node in matched], [node for node in pair.nodes if node.name in theirs]
        matched.update(zip(a, b, strict=True) if len(a) == len(b) else ())
    names = {pair.counterpart: name for name, pair in models.pairs.items()}
    used, found = set(models.reference.steps(map(name_of, reference.graph.outputs))), []
    for node, other in matched.items():
        if other is not None and any(models.reference.producer.get(name_of(value)) in used for value in node.outputs):
            (origin, basis), (nodes, sources) = _up_to(node, models.pairs), _up_to(other, names)
            found.append(
                Holder(node, other, origin, nodes, list(dict.fromkeys([*map(names.__getitem__, sources), *basis])))
            )
    return found


def _has_body(model: ir.Model, node: ir.Node) -> bool:
    scans = ("Scan",) if opset_of(model.opset_imports) > 8 else ()
    return is_op(node, "If", "Loop", "SequenceMap", *scans) or node.op_identifier() in model.functions


def _up_to(last: ir.Node, paired: Container[str]) -> tuple[list[ir.Node], list[str]]:
    """The nodes between the paired tensors and `last`, which ends the list; and those tensors."""
    pending, nodes, sources = [last], dict[ir.Node, None](), []
    while pending:
        if (node := pending.pop()) not in nodes:
            nodes[node] = None
            read = read_values(node)
            sources += [name_of(value) for value in read if name_of(value) in paired]
            pending += filter(None, (value.producer() for value in read if name_of(value) not in paired))
    return [*(node for node in nodes if node is not last), last], sources


def open_body(
    models: ModelPair,
    holder: Holder,
    values: Values | None = None,
    *,
    turns: slice,
    tolerance: float = math.inf,
    wanted: Collection[int] = (),
) -> Body | None:
    """The worst of `turns`. `None` if there is none, or if the two bodies are not alike.

    Args:
        values: Those of `holder.reads`, if they are at hand.
        wanted: The positions of the outputs of an If or a call that count. All by default.
    """
    ours, theirs, reference = holder.ours, holder.theirs, models.evaluator.model
    values = _values(models, holder.reads) if values is None else values
    arguments = [None if value is None else values.get(name_of(value)) for value in ours.inputs]
    branch = None
    if any(bodies(ours)):
        branch = ("then_branch" if arguments[0] else "else_branch") if is_op(ours, "If") else "body"
    a, b = (dict(bodies(node)).get(branch or "") for node in (ours, theirs))
    if (a is None) != (b is None) or len(ours.outputs) != len(theirs.outputs):
        return None

    carried = [[name_of(value) for value in fed_inputs(body)] if body is not None else [] for body in (a, b)]
    names, types = [*holder.sources, *carried[0]], types_by_name(reference)
    counterparts = [*(models.pairs[name].counterpart for name in holder.sources), *carried[1]]
    if len(names) != len(counterparts) or not all(name in types for name in names):
        return None
    inputs = [(name, types[name]) for name in names]
    repeats = a is not None and branch == "body"
    results = {i: f"the body's output {i}" for i in range(len(a.outputs if a is not None else ours.outputs))}
    inner = opened(reference, holder.origin, ours, branch, dict(zip(names, inputs, strict=True)), results)
    candidate = opened(
        models.model, holder.nodes, theirs, branch, dict(zip(counterparts, inputs, strict=True)), results
    )
    outputs = [name for index, name in results.items() if repeats or not wanted or index in wanted]

    fixed = models.reference_feeds | {name: values[name] for name in holder.sources}
    program = Program(candidate, models.candidate.device, comparable=True)
    expect = Program(inner, models.reference.device, comparable=True).session(results.values())
    session, worst = program.session(outputs), (-math.inf, 0, Values())

    def fed(given: list[Any]) -> Values:
        return fixed | dict(zip(carried[0], given, strict=True))

    passes = enumerate(_passes(ours, arguments, lambda given: expect.run(fed(given))))
    for turn, (given, expected) in islice(passes, turns.start, turns.stop):
        found = session.run(feeds := fed(given))
        error = max(relative_error(expected[name], found[name]) for name in outputs)
        worst = max(worst, (error, turn, feeds), key=lambda entry: entry[0])
        if math.isinf(error):
            break
    error, turn, feeds = worst
    if error < 0:
        return None
    evaluator = OutputEvaluator(inner, feeds, models.reference.device, tolerance, None, outputs=outputs)
    if repeats:
        place = Finding("in_iteration", name_of(theirs), op=theirs.op_type, iteration=turn + 1)
    else:
        place = Finding("in_branch" if branch else "in_function", name_of(theirs), op=theirs.op_type, branch=branch)
    graph = reference.functions[ours.op_identifier()].graph if a is None else a
    return Body(ModelPair(evaluator, candidate, program, 0), error, turn, place, {*map(name_of, defined_values(graph))})


def _values(models: ModelPair, names: Collection[str]) -> Values:
    computed = [name for name in names if name not in models.reference_feeds]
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
    elif is_op(holder, "SequenceMap"):
        for index in range(len(arguments[0])):
            given = [each[index] if isinstance(each, list) else each for each in arguments]
            yield given, run(given)
    else:
        yield [], run([])
