"""Lower a model's precision, and keep in float32 only what its accuracy needs."""

import math
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from numbers import Real

import numpy.typing as npt

from onnxlab.accuracy.evaluation import Aggregate
from onnxlab.accuracy.evaluator import Metric, OutputEvaluator
from onnxlab.accuracy.samples import Inputs
from onnxlab.accuracy.steps import Stepping
from onnxlab.errors import InputError
from onnxlab.formats import HALF_TYPES
from onnxlab.graph.elements import Nodes, dtype_name
from onnxlab.model import Source, load
from onnxlab.runtime.devices import CPU, DeviceSpec, find_device
from onnxlab.runtime.failures import frees_sessions
from onnxlab.runtime.progress import Progress, reporting
from onnxlab.search.budget import Budget
from onnxlab.search.held_out import HeldOut
from onnxlab.search.result import Fix, report
from onnxlab.search.schemes.base import Scheme
from onnxlab.search.schemes.cast import CastScheme
from onnxlab.search.schemes.dequantize import DequantizeScheme
from onnxlab.search.search import Search
from onnxlab.transforms.cast import KeepIO, float_type
from onnxlab.transforms.dequantize import own_names


@frees_sessions
def autocast(
    model: Source,
    inputs: Inputs | None = None,
    *,
    dtype: npt.DTypeLike = "float16",
    device: DeviceSpec = "cpu",
    tolerance: float = 1e-2,
    metric: Metric | None = None,
    outputs: str | Iterable[str] | None = None,
    aggregate: Aggregate = "max",
    steps: int | None = None,
    state: Mapping[str, str] | None = None,
    executor: Executor | None = None,
    keep: Nodes | None = None,
    keep_io: KeepIO = True,
    budget_s: float | None = None,
    headroom: float = 2.0,
    reference: "Source | None" = None,
    progress: Progress | bool = True,
) -> Fix:
    """Cast `model` to `dtype`, searching by experiment for few nodes to keep in float32 so that it meets `tolerance`.

    Args:
        model: A float32 model, or anything that `load` takes.
        inputs: As in `compare`. Of several samples, every fourth is held out of the search, and more are derived.
        dtype: `float16` or `bfloat16`.
        device: Where the result is measured. The reference runs on the CPU.
        tolerance: The largest error that is `ok`.
        metric: Replaces the relative error, as in `compare`. `onnxlab.metrics` has ready ones.
        outputs: Names or globs of the outputs that count. All by default.
        aggregate: How the errors of the samples combine: `max`, `mean`, or a quantile such as 0.95.
        steps: Validate over so many steps, in which each model reads back its own cache or state.
        state: For `steps`, the output that has each state input's next value, where names and shapes do not tell.
        executor: Runs the samples of each validation on its workers.
        keep: Nodes that stay float32 in any case.
        keep_io: Whether the inputs and outputs keep their types, or the names or globs of those that do.
        budget_s: After so many seconds, or on Ctrl-C, the best so far is measured and returned.
        headroom: A tensor stays float32 if it would overflow, and do harm, when it grew by this factor.
        reference: The float original of a quantized `model`. Then nothing is cast, and a kept layer is dequantized.
        progress: `False` for no bar, or a function that takes the fraction done and a text.
    """
    deadline = time.monotonic() + (math.inf if budget_s is None else _at_least(0, "budget_s", budget_s))
    if math.isinf(headroom := _at_least(1, "headroom", headroom)):
        raise InputError("`headroom` is inf, which no tensor has. Use a factor such as 2.")
    model, target, where = load(model), float_type(dtype), find_device(device)
    if target not in HALF_TYPES:
        raise InputError(f"autocast narrows to float16 or bfloat16. For {dtype_name(target)}, use model.cast.")
    if not isinstance(keep_io, bool | str) and isinstance(keep_io, Iterable):
        keep_io = list(keep_io)
    if reference is not None and keep_io is not True:
        raise InputError("With `reference` nothing is cast, so `keep_io` has no use. Leave it out.")
    original = model if reference is None else load(reference)
    pinned = model._names(keep) if reference is None else own_names(model._catalog, keep or (), original._catalog)
    with reporting(progress) as show:
        budget = Budget(deadline, show)
        budget.show(0.0, "Loading the model")
        evaluator = OutputEvaluator(
            original._ir,
            inputs,
            CPU,
            tolerance,
            metric,
            outputs=outputs,
            aggregate=aggregate,
            stepping=Stepping.of(original._ir, steps, state),
            executor=executor,
            deadline=deadline,
        )
        scheme: Scheme
        if reference is None:
            scheme = CastScheme(model, target, headroom, keep_io, evaluator, budget)
        else:
            evaluator.check_interface(model._ir)
            scheme = DequantizeScheme(model, original, evaluator, budget)
            pinned = frozenset(scheme.own_names(pinned or ())).intersection(scheme.names)
        search = Search(scheme, evaluator, HeldOut(evaluator, scheme.loudest), where, pinned or frozenset(), budget)
        with evaluator.loop_limit.applied():
            return report(search, search.run())


def _at_least(least: float, name: str, value: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real | float | int) or not value >= least:
        raise InputError(f"`{name}` is {value!r}, and must be a number of at least {least}.")
    return float(value)
