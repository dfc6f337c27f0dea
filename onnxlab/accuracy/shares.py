"""Each scope's share of the error, by experiment: the candidate computes that scope, and the reference all else."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import closing, nullcontext
from functools import partial
from itertools import groupby

from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.errors import RunError
from onnxlab.graph.scopes import Scope, common_scope, node_scopes
from onnxlab.matching.pairs import TensorPair
from onnxlab.runtime.failures import OutOfMemoryError
from onnxlab.runtime.partition import run_part
from onnxlab.runtime.session import Values
from onnxlab.runtime.threads import two_at_a_time

_MOST_SCOPES = 10
_RUNS = 6


def scope_shares(models: ModelPair, step: Callable[[float], None] = lambda _: None) -> dict[str, float]:
    """Fractions that sum to 1, the largest first. Independent errors add as squares, so it is those that are shared."""
    parts, errors = divide(models), {}
    whole = partial(run_part, models.reference, models.evaluator.wanted, models.reference_feeds)
    runs: list[Callable[[], Values]] = [whole, *(partial(_mixed_run, models, set(pairs)) for pairs in parts.values())]
    with closing(two_at_a_time(runs)) if models.on_cpu and models.is_small else nullcontext(iter(runs)) as results:
        expected = next(results)()
        for done, (name, result) in enumerate(zip(parts, results, strict=True)):
            step(done / len(parts))
            try:
                errors[name] = models.evaluator.error(expected, result())
            except OutOfMemoryError:
                raise
            except RunError:
                errors[name] = math.inf
    # A user's metric need not be 0 for equal outputs.
    base = models.evaluator.error(expected, expected)
    worst = max(errors.values(), default=base) - base
    if not worst > 0:
        return {}
    sizes = {
        k: float(math.isinf(e)) if math.isinf(worst) else max(0, (e - base) / worst) ** 2 for k, e in errors.items()
    }
    return {name: sizes[name] / sum(sizes.values()) for name in sorted(sizes, key=lambda name: -sizes[name])}


def _mixed_run(models: ModelPair, chosen: Collection[TensorPair]) -> Values:
    runs = [(side, list(pairs)) for side, pairs in groupby(_in_few_runs(models, chosen), chosen.__contains__)]
    last_read = {name: i for i, (_, pairs) in enumerate(runs) for p in pairs for name in (*p.sources, *p.basis)}
    last_read |= dict.fromkeys(models.evaluator.outputs, len(runs))
    given: Values = {}
    for index, (is_chosen, pairs) in enumerate(runs):
        wanted = [pair for pair in pairs if last_read.get(pair.tensor, -1) > index]
        if wanted and is_chosen:
            given |= models.computed(wanted, given)
        elif wanted:
            given |= run_part(models.reference, [pair.tensor for pair in wanted], models.reference_feeds | given)
        given = {name: value for name, value in given.items() if last_read[name] > index}
    rest = [name for name in models.evaluator.outputs if name not in given]
    return given | (run_part(models.reference, rest, models.reference_feeds | given) if rest else {})


def _in_few_runs(models: ModelPair, chosen: Collection[TensorPair]) -> list[TensorPair]:
    """An order that changes between the models as seldom as it can, since each change costs a session."""
    turns: dict[str, int] = {}
    for name, pair in models.pairs.items():
        turn = max((turns.get(source, 0) for source in (*pair.sources, *pair.basis)), default=0)
        turns[name] = turn + (turn % 2 != (pair in chosen))
    return sorted(models.pairs.values(), key=lambda pair: turns[pair.tensor])


def divide(models: ModelPair) -> dict[str, list[TensorPair]]:
    """The largest scope is opened for as long as the parts stay few. One with no parts is cut into runs of nodes."""
    scopes = node_scopes(models.shown)
    pairs = list(models.pairs.values())

    def opened(members: Sequence[TensorPair]) -> dict[Scope, list[TensorPair]]:
        depth = len(common_scope(scopes.get(pair.node, ()) for pair in members))
        parts: dict[Scope, list[TensorPair]] = {}
        for pair in members:
            parts.setdefault(scopes.get(pair.node, ())[: depth + 1], []).append(pair)
        return parts

    parts = opened(pairs)
    while len(parts) > 1:
        largest = max(parts, key=lambda scope: len(parts[scope]))
        inner = opened(parts[largest])
        if len(inner) == 1 or len(parts) - 1 + len(inner) > _MOST_SCOPES:
            break
        del parts[largest]
        parts |= inner
    named = {"/" + "/".join(scope) if scope else "outside any scope": members for scope, members in parts.items()}
    if len(named) <= 1:
        named = {pair.node: [] for pair in pairs}
        for pair in pairs:
            named[pair.node].append(pair)
    if len(named) <= _MOST_SCOPES:
        return named
    names, length = list(named), math.ceil(len(named) / _RUNS)
    runs = (names[start : start + length] for start in range(0, len(names), length))
    return {" to ".join(dict.fromkeys([s[0], s[-1]])): [pair for name in s for pair in named[name]] for s in runs}
