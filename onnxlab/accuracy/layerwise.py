"""Measure every tensor, a piece of the graph at a time, so that only a few are ever in memory.

Each piece runs three times: in the reference, in the candidate, and in the candidate with every node reading the
reference's values. The last tells the error that a node makes from the error that it inherits.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from onnxlab.accuracy import masks
from onnxlab.accuracy.model_pair import ModelPair
from onnxlab.accuracy.tensor_error import Agreement, agreement, relative_error
from onnxlab.errors import RunError
from onnxlab.formats import HALF_TYPES, Fit
from onnxlab.formats.arrays import Array, chunks, count_true
from onnxlab.graph.walk import constant_of, name_of, read_values
from onnxlab.matching.pairs import TensorPair
from onnxlab.matching.quantized_tensors import format_of
from onnxlab.runtime.partition import Stepper
from onnxlab.runtime.session import Values, size_of
from onnxlab.runtime.threads import threads
from onnxlab.runtime.worker.shared import sharing
from onnxlab.transforms.dequantize.forms import is_droppable, is_quantize

_PIECE_BYTES = 24 * 2**20
_PIECE_WEIGHTS = 2**26
_AHEAD_BYTES = 2**29
_MOST_TENSORS = 128
_SMALL_BYTES = 2**23
_SMALL_WEIGHTS = 2**25


class Clipping(NamedTuple):
    """A tensor of the reference, and how it exceeds the range of a quantized format."""

    tensor: str
    format: str
    fit: Fit


@dataclass(frozen=True)
class Row:
    """The measurements of one pair of tensors."""

    pair: TensorPair
    fit: Fit
    """How the reference's values fit the candidate's narrowest type."""
    agreement: Agreement
    made: float
    """The node's error on the reference's inputs, rounded but without overflow or underflow."""
    inherited: float
    """How much the candidate's own inputs change the node's result."""
    from_inputs: float
    """How much the overflow or underflow of those inputs changes it. That is the fault of the node that made them."""
    gives_nan: bool
    """Whether it turns numbers into NaN."""
    clipping: Clipping | None
    """The worst clipping of its result, or of an input that is quantized only for this node."""
    has_mask: bool


@sharing()
def measure_layers(models: ModelPair, step: Callable[[float], None]) -> tuple[dict[str, Row], Values, Values]:
    """A row for each pair; and the reference's tensors that the evaluator needs, and the candidate's outputs."""
    pairs, evaluator = list(models.pairs.values()), models.evaluator
    reference = Stepper(models.reference, models.reference_feeds, [*models.pairs, *evaluator.wanted])
    candidate = Stepper(
        models.candidate, models.candidate_feeds, [*(pair.counterpart for pair in pairs), *evaluator.outputs]
    )
    readers = Counter(name for pair in pairs for name in pair.sources)
    fits: dict[str, Fit] = {}
    held: Values = {}
    measured: list[Future[list[Row]]] = []
    running = True
    with threads(1) as submit:
        for piece, expected in _pieces(pairs, reference, size_of(models.reference_feeds)):
            step(len(fits) / len(pairs))
            held |= expected
            try:
                found = candidate.advance([pair.counterpart for pair in piece]) if running else {}
            except RunError as failure:
                if not evaluator.is_finding(failure, models.candidate):
                    raise
                found, running = {}, False
            fits |= {name: models.format.fit(value) for name, value in expected.items()}
            measured.append(submit(_measure, models, piece, held, found, fits))
            # Loading a piece and reducing its tensors each keep only one core busy, so the next piece runs meanwhile.
            # That takes the memory of two, and a device takes one session at a time.
            overlaps = models.on_cpu and size_of(expected) <= _PIECE_BYTES
            for future in measured[-2 : -1 if overlaps else None]:
                future.result()
            readers.subtract(name for pair in piece for name in pair.sources)
            held = {name: value for name, value in held.items() if readers[name] > 0}
            del found, expected
        rows = {row.pair.tensor: row for future in measured for row in future.result()}
    models.is_small = (
        all(4 * fit.size <= _SMALL_BYTES for fit in fits.values()) and models.reference.weight_count <= _SMALL_WEIGHTS
    )
    outputs = reference.advance(evaluator.wanted), candidate.advance(evaluator.outputs) if running else {}
    return rows, *deepcopy(outputs)


def _pieces(pairs: list[TensorPair], reference: Stepper, input_bytes: int) -> Iterator[tuple[list[TensorPair], Values]]:
    """Runs of pairs that fit the budget, each with the reference's values.

    Sizes are known only once the tensors exist. So the reference runs as far ahead as those so far allow.
    """
    start, length, largest = 0, max(1, min(8, _PIECE_BYTES // (8 * input_bytes + 1))), 1
    while ahead := pairs[start : start + length]:
        ahead = _within(ahead, map(_weight_bytes, ahead), _PIECE_WEIGHTS)
        values = reference.advance([pair.tensor for pair in ahead])
        start, largest = start + len(ahead), max(largest, *(value.nbytes for value in values.values()))
        length = min(len(ahead) * _PIECE_BYTES // max(1, size_of(values) * 4 // 3), _AHEAD_BYTES // largest, 2 * length)
        length = max(1, min(length, _MOST_TENSORS))
        while piece := _within(ahead, (values[pair.tensor].nbytes for pair in ahead), _PIECE_BYTES):
            yield piece, {pair.tensor: values.pop(pair.tensor) for pair in piece}
            ahead = ahead[len(piece) :]


def _within(pairs: list[TensorPair], sizes: Iterable[int], budget: int) -> list[TensorPair]:
    """The first pairs, and at least one."""
    return pairs[: max(1, sum(total <= budget for total in accumulate(sizes)))]


def _weight_bytes(pair: TensorPair) -> int:
    tensors = (constant_of(value) for node in pair.origin for value in read_values(node))
    return sum(tensor.nbytes for tensor in tensors if tensor is not None)


def _measure(
    models: ModelPair, piece: Sequence[TensorPair], expected: Values, found: Values, fits: Mapping[str, Fit]
) -> list[Row]:
    alone = models.isolated(piece, expected)
    made = {name: relative_error(expected[name], value, norm=fits[name].norm) for name, value in alone.items()}

    def is_cut_off(name: str) -> bool:
        return models.pairs[name].dtype in HALF_TYPES and bool(fits[name].n_over or fits[name].n_tiny)

    affected = [p for p in piece if made.get(p.tensor, 0) > models.noise_of(p) and any(map(is_cut_off, p.sources))]
    for pair in affected:  # One more result is about to join it, and it loses nothing in its own type.
        if pair.dtype in HALF_TYPES and alone[pair.tensor].nbytes > _PIECE_BYTES:
            with np.errstate(over="ignore"):
                alone[pair.tensor] = alone[pair.tensor].astype(pair.dtype.numpy())
    in_range_values = models.isolated(affected, expected, in_range=True) if affected else {}
    rows = []
    for pair in piece:
        name, from_inputs, gives_nan = pair.tensor, 0.0, False
        norm, tiny = fits[name].norm, models.format.smallest_normal
        own = in_range_values.get(name, alone.get(name))
        if name in in_range_values:
            made[name] = relative_error(expected[name], in_range_values[name], norm=norm)
            from_inputs = relative_error(in_range_values[name], alone[name])
            gives_nan = math.isinf(from_inputs) and _count_nan(alone[name]) > _count_nan(in_range_values[name])
        actual = pair.decode(found[pair.counterpart]) if found else None
        agreed = Agreement(math.inf) if actual is None else agreement(expected[name], actual, tiny, norm)
        is_real = masks.unmasked(expected[name]) if fits[name].peak >= masks.LEAST else None
        if is_real is not None and pair.quantized and name in made:  # A float's steps do not grow with other values.
            made[name] = max(made[name], masks.error_beside(is_real, expected[name], own))
        if is_real is not None:  # Or else the Softmax after it would seem to make the error that it inherits.
            agreed = replace(agreed, error=max(agreed.error, masks.error_beside(is_real, expected[name], actual)))
        row = Row(
            pair,
            fits[name],
            agreed,
            made.get(name, math.nan),
            math.nan if actual is None or own is None else relative_error(own, actual, norm=norm),
            from_inputs,
            gives_nan,
            _clipping(models, pair, expected) if pair.quantized else None,
            is_real is not None,
        )
        rows.append(row)
    return rows


def _count_nan(values: Array) -> int:
    return sum(count_true(part != part) for (part,) in chunks(values))


def _clipping(models: ModelPair, pair: TensorPair, expected: Values) -> Clipping | None:
    values = models.reference_feeds | expected
    names = {name: name for name in models.reference_feeds} | {
        models.pairs[name].counterpart: name for name in pair.sources
    }
    # A quantizer gives the input of a Relu the range of its output, since the rest is cut off anyway.
    readers = [reader for value in pair.origin[-1].outputs for reader in value.consumers()]
    formats = [] if readers and all(map(is_droppable, readers)) else [(pair.tensor, pair.format)]
    for node in filter(is_quantize, pair.nodes):
        if (source := node.inputs[0]) is not None and source.name in names:
            formats.append((names[name_of(source)], format_of(node.outputs[0])))
    found = (Clipping(name, each.name, each.fit(values[name])) for name, each in formats if each is not None)
    return max((each for each in found if each.fit.n_over), key=lambda each: each.fit.clip_error, default=None)
