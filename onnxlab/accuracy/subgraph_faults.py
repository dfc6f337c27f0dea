"""Measure the tensors inside bodies, and follow a fault into them, by comparing two bodies as models."""

import math
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from onnxlab.accuracy.bodies import Body, Holder, holders, open_body
from onnxlab.accuracy.diagnose import Diagnosis, diagnose
from onnxlab.accuracy.layerwise import Row
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.errors import InputError, RunError
from onnxlab.graph.walk import all_nodes, name_of
from onnxlab.matching.pairs import TensorPair
from onnxlab.reports.findings import Culprit, Finding
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.partition import Stepper
from onnxlab.runtime.session import Values

_STANDS_OUT = 1e-2
_TURNS = 64
"""Of a loop that is no culprit."""
_WORK, _LEAST_WORK = 50_000, 200
"""To open a body takes a pass over the nodes of the model around it."""

Path = tuple[tuple[str, int], ...]
"""The nodes that hold a body, the outermost first, each with the turn."""


class Line(NamedTuple):
    """A row of the table."""

    row: Row
    depth: int
    path: Path


@dataclass(frozen=True)
class DeepDiagnosis:
    """That of a graph and of all the bodies in it."""

    diagnosis: Diagnosis
    """With the culprits in a body in place of the node that holds it."""
    lines: list[Line]
    sites: dict[str, tuple[Path, str]]
    """By a culprit's node, where its result is, and its name."""
    spread_in: ModelPair
    """The body that makes the whole error without any node standing out, or else the graph itself."""


def diagnose_subgraphs(models: ModelPair, diagnosis: Diagnosis, error: float, *, table: bool = True) -> DeepDiagnosis:
    """Without `table`, only the bodies of culprits are opened."""
    opener = _Opener(_WORK if table else 0)
    deep = opener.deepen(models, diagnosis, error, None)
    if table and opener.left_out:
        deep.diagnosis.notes.append(Finding("bodies_left_out", number=opener.left_out))
    return deep


def reopened(models: ModelPair, path: Path) -> ModelPair:
    for name, turn in path:
        holder = next(holder for holder in holders(models) if holder.ours.name == name)
        body = open_body(models, holder, turns=slice(turn, turn + 1))
        assert body is not None
        models = body.models
    return models


class _Opened(NamedTuple):
    holder: Holder
    body: Body
    inner: DeepDiagnosis


@dataclass
class _Opener:
    work: int
    left_out: int = 0
    called: set[object] = field(default_factory=set)
    """The functions that have their rows, which are those of one call."""

    def deepen(self, models: ModelPair, outer: Diagnosis, error: float, own: Container[str] | None) -> DeepDiagnosis:
        """`own` has the tensors of the body that `models` stands for, if it is one."""
        pairs = (models.pairs[outer.routes[culprit.node][0]] for culprit in outer.culprits)
        blamed = {node: pair for pair in pairs for node in pair.origin}
        made: dict[object, float] = {}
        for row in outer.rows:
            made |= {node: max(made.get(node, 0.0), row.made) for node in row.pair.origin}
        found = [h for h in holders(models) if own is None or any(name_of(value) in own for value in h.ours.outputs)]
        if error > models.evaluator.tolerance and not outer.culprits:  # A sequence at an output has no row.
            suspects = {h.ours for h in found if h.ours not in made}
        else:
            suspects = {node for node in blamed if made[node] > 0}
        ranked = sorted(found, key=lambda h: (h.ours not in suspects, -made.get(h.ours, 0)))
        chosen = {h.ours for h in ranked if self._takes(models, h, h.ours in suspects)}
        found = [holder for holder in found if holder.ours in chosen]
        reference = Stepper(models.reference, models.reference_feeds, [name for h in found for name in h.reads])
        inside: dict[str, _Opened] = {}
        for holder in found:
            tolerance = math.inf
            if holder.ours in suspects:
                tolerance = min(_STANDS_OUT, made.get(holder.ours, 2 * models.evaluator.tolerance) / 2)
            try:
                values = reference.advance(holder.reads)
                opening = self._open(models, holder, values, blamed.get(holder.ours), tolerance)
            except OutOfMemoryError:
                raise
            except (InputError, RunError):  # The bodies differ too much, so only the node that holds them is measured.
                opening = None
            if opening is not None:
                inside[name_of(holder.ours)] = opening
        return _merged(models, outer, inside, own)

    def _takes(self, models: ModelPair, holder: Holder, is_suspect: bool) -> bool:
        model, key = models.evaluator.model, holder.ours.op_identifier()
        if not is_suspect:
            if key in self.called:
                return False
            if self.work <= 0:
                self.left_out += 1
                return False
            self.work -= _LEAST_WORK + sum(1 for _ in all_nodes(model))
        self.called.update([key] if key in model.functions else ())
        return True

    def _open(
        self, models: ModelPair, holder: Holder, values: Values, blamed: TensorPair | None, tolerance: float
    ) -> _Opened | None:
        wanted: list[int] = []
        if blamed is not None:  # A fault in another output may be harmless.
            read = {blamed.tensor, *(v.name for node in blamed.origin for v in node.inputs if v is not None)}
            wanted = [index for index, value in enumerate(holder.ours.outputs) if value.name in read]
        turns = slice(_TURNS if math.isinf(tolerance) else None)
        if (body := open_body(models, holder, values, turns=turns, tolerance=tolerance, wanted=wanted)) is None:
            return None
        diagnosis = diagnose(body.models, body.error, lambda done, text: None)
        return _Opened(holder, body, self.deepen(body.models, diagnosis, body.error, body.tensors))


class _Blame(NamedTuple):
    culprit: Culprit
    route: list[str]
    site: tuple[Path, str]


def _merged(
    models: ModelPair, outer: Diagnosis, inside: Mapping[str, _Opened], own: Container[str] | None
) -> DeepDiagnosis:
    # The nodes that were added to open a body are not in the user's model.
    known = {name_of(node) for model in (models.evaluator.model, models.model) for node in all_nodes(model)}
    notes, spread_in, blames = list(outer.notes), models, list[_Blame]()
    for culprit in outer.culprits:
        route = outer.routes[culprit.node]
        openings = [inside[name] for name in map(name_of, models.pairs[route[0]].origin) if name in inside]
        # Where the harm begins before the body or goes on past its end, the nodes out here must stay float32 too.
        around = culprit.keep if len(culprit.keep) > 1 or culprit.node in outer.with_operand else ()
        found = [blame for each in openings for blame in _blames_in(each, known, route, around)]
        whole = next((each for each in openings if each.body.error > models.evaluator.tolerance), None)
        if not found and whole and len(outer.culprits) == 1 and culprit.cause.kind == "whole_body":
            notes, spread_in = [*notes, Finding("spread")], whole.inner.spread_in
        else:
            blames += found or [_Blame(culprit, route, ((), route[0]))]
    if not outer.culprits and (blames := [b for each in inside.values() for b in _blames_in(each, known, [], ())]):
        notes = [note for note in notes if note.kind != "spread"]
    first: dict[str, _Blame] = {}
    keep: dict[str, tuple[str, ...]] = {}
    for blame in blames:  # Two calls of a function can share a culprit.
        first.setdefault(node := blame.culprit.node, blame)
        keep[node] = tuple(dict.fromkeys(keep.get(node, ()) + blame.culprit.keep))
    inner = [each.inner.diagnosis for each in inside.values()]
    # The error of a node that holds a body is shown where it is made.
    emptied = {name_of(each.holder.theirs) for each in inside.values() if each.inner.lines} - first.keys()
    shown = {node: size for each in inner for node, size in each.shown.items() if node in known} | outer.shown
    diagnosis = replace(
        outer,
        culprits=[replace(blame.culprit, keep=keep[node]) for node, blame in first.items()],
        routes={node: blame.route for node, blame in first.items()},
        shown={node: size for node, size in shown.items() if node not in emptied},
        diffuse=outer.diffuse.union(*(each.diffuse for each in inner)),
        notes=notes,
    )
    sites = {node: blame.site for node, blame in first.items()}
    return DeepDiagnosis(diagnosis, list(_lines(outer, inside, own)), sites, spread_in)


def _blames_in(opening: _Opened, known: Container[str], route: list[str], around: tuple[str, ...]) -> Iterator[_Blame]:
    holder, body, inner = opening
    for culprit in (culprit for culprit in inner.diagnosis.culprits if culprit.node in known):
        keep, (path, tensor) = tuple(filter(known.__contains__, culprit.keep)), inner.sites[culprit.node]
        placed = replace(culprit, keep=keep and keep + around, inside=(*culprit.inside, body.place))
        yield _Blame(placed, route, (((name_of(holder.ours), body.turn), *path), tensor))


def _lines(outer: Diagnosis, inside: Mapping[str, _Opened], own: Container[str] | None) -> Iterator[Line]:
    """Those of a body come before the results of the node that holds it, and add to their depth."""
    depths: dict[str, int] = {}
    ends: dict[str, int] = {}
    seen: set[str] = set()

    def of_body(name: str) -> Iterator[Line]:
        holder, body, inner = inside[name]
        start = max((depths.get(source, 0) for source in holder.sources), default=0)
        ends[name] = start + max((line.depth for line in inner.lines), default=0)
        for row, depth, path in (line for line in inner.lines if line.row.pair.tensor not in seen):
            seen.add(row.pair.tensor)
            yield Line(row, start + depth, ((name, body.turn), *path))

    for row in (row for row in outer.rows if own is None or row.pair.tensor in own):
        names = [name for name in map(name_of, row.pair.origin) if name in inside]
        yield from (line for name in names if name not in ends for line in of_body(name))
        before = (*(depths.get(source, 0) for source in row.pair.sources), *(ends[name] for name in names))
        depths[row.pair.tensor] = 1 + max(before, default=0)
        yield Line(row, depths[row.pair.tensor], ())
    yield from (line for name in inside if name not in ends for line in of_body(name))
