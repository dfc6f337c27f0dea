"""The result of autocast."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING

from onnxlab.accuracy.coverage import Coverage, coverage
from onnxlab.accuracy.notes import limit_notes
from onnxlab.draw.markup import join
from onnxlab.draw.numbers import count, error_text
from onnxlab.draw.pages import finding, verdict
from onnxlab.errors import InputError
from onnxlab.graph.walk import all_nodes, is_op
from onnxlab.model import Model
from onnxlab.reports.findings import Finding, KeptNode
from onnxlab.reports.groups import reason_rows
from onnxlab.reports.html import fix_page
from onnxlab.runtime.failures import frees_sessions
from onnxlab.runtime.profiling.measure import profile
from onnxlab.runtime.profiling.result import Profile
from onnxlab.search.notes import held_out_errors, input_notes, search_notes, speed_note
from onnxlab.search.reasons import reasons
from onnxlab.search.schemes.base import Choice
from onnxlab.search.schemes.dequantize import DequantizeScheme
from onnxlab.search.search import Search
from onnxlab.search.validation import Validation, validate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_REPEATS = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fix:
    """A model in low precision, and the error that was measured on exactly that model."""

    model: Model
    reason_data: tuple[KeptNode, ...]
    """The kind and the figures of each of the `reasons`."""
    stored: list[str]
    """Those of `kept` whose weights are stored in low precision."""
    error: float
    """On the caller's samples."""
    unseen_error: float
    """What 9 in 10 other inputs of their kind can be expected to stay within. It counts for `ok` too."""
    errors: "pd.DataFrame"
    """As in a report. The derived samples follow the caller's."""
    worst_output: str
    coverage: Coverage
    """What the samples tried, the derived ones among them, and what they did not."""
    noise_floor: float
    """How far the reference is from itself on the first sample, with the optimizer off against on."""
    held_out_error: float | None
    """The worst over those of the caller's samples that were held out of the search. `None` if there are none."""
    tolerance: float
    device: str
    """Where `error` was measured."""
    weight_share: float
    arithmetic_share: float | None
    """`None` if it is not known, as for products inside a subgraph or a function."""
    casts_added: int
    nodes_to_exclude: list[str]
    """For a quantized model, the kept layers by the names that ONNX Runtime's quantizer takes."""
    profiles: tuple[Profile, Profile] | None
    """On a device other than the CPU, that of the original and that of `model`."""
    note_data: tuple[Finding, ...]
    """The kind and the figures of each of the `notes`."""
    _search: Search
    _choice: Choice

    @cached_property
    def reasons(self) -> Mapping[str, str]:
        """Why each node of `kept` stays float32."""
        return MappingProxyType({each.node: each.message for each in self.reason_data})

    @property
    def reason_groups(self) -> list[tuple[str, str]]:
        """Pairs of nodes and their reason, in words. Nodes that share a reason, or repeat across layers, are one."""
        return reason_rows(self.reason_data)

    @property
    def notes(self) -> tuple[str, ...]:
        """The figures in words, and what limits them."""
        return tuple(map(str, self.note_data))

    @property
    def kept(self) -> list[str]:
        """The nodes that stay float32, those that the caller asked for among them."""
        return list(self.reasons)

    @property
    def ok(self) -> bool:
        return max(self.error, self.unseen_error) <= self.tolerance

    @cached_property
    def points(self) -> "pd.DataFrame":
        """`weight_share arithmetic_share kept error chosen` for each choice that was tried, the least cast first."""
        import pandas as pd

        columns = ["weight_share", "arithmetic_share", "kept", "error", "chosen"]
        return pd.DataFrame([row[1:] for row in self._points], columns=columns).astype({"arithmetic_share": float})

    @cached_property
    def _points(self) -> list[tuple[Choice, float, float | None, int, float, bool]]:
        search, scheme = self._search, self._search.scheme
        own = self._choice, self.weight_share, self.arithmetic_share, len(self.kept), self.error, True
        if not search.is_prepared:
            return [own]
        rows = []
        for choice, error in search.points.items():
            low = set(scheme.names) - scheme.within(choice.kept)
            shares = scheme.workload.weight_share(low | choice.stored), scheme.workload.arithmetic_share(low)
            rows.append((choice, *shares, len(choice.kept | scheme.holders(choice.kept)), error, False))
        # By figures that do not depend on which point is chosen, so that all fixes of a search number them alike.
        return [own if row[0] == self._choice else row for row in sorted(rows, key=lambda row: (row[1], -row[3]))]

    @frees_sessions
    def at(self, point: int) -> "Fix":
        """The fix at a row of `points`, which `plot` shows by its number, measured again on all samples."""
        if not isinstance(point, Integral | int) or not -len(self._points) <= point < len(self._points):
            raise InputError(f"There is no point {point!r}. Choose one from 0 to {len(self._points) - 1}.")
        search, choice = self._search, self._points[point][0]
        with search.evaluator.loop_limit.applied():
            return report(search, validate(search.scheme, search.evaluator, search.held_out, search.device, choice))

    def plot(self, ax: "Axes | None" = None, *, by: str = "weights") -> "Axes":
        """The error of each of `points` against its share of the `weights` or `arithmetic` in low precision."""
        from onnxlab.reports.plots import plot_tradeoff

        if by not in ("weights", "arithmetic"):
            raise InputError(f"`by` is {by!r}, and must be 'weights' or 'arithmetic'.")
        if by == "arithmetic" and self.arithmetic_share is None:
            raise InputError("This model's arithmetic is not known. Plot by 'weights'.")
        points = [(row[1] if by == "weights" else row[2] or 0.0, row[4], row[5]) for row in self._points]
        return plot_tradeoff(points, self.tolerance, f"{by} in {self._search.scheme.precision}", ax)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        generated = "; generated inputs" if Finding("generated_inputs") in self.note_data else ""
        state = "ok" if self.ok else "not ok"
        text = f"{state}: error {error_text(self.error)}, {count(len(self.kept), 'node')} kept{generated}"
        return f"<Fix: {self._sensitivity} Here, {text}>" if self._sensitivity else f"<Fix {text}>"

    @property
    def _sensitivity(self) -> Finding | None:
        return next((note for note in self.note_data if note.kind == "noise_floor"), None)

    def _repr_html_(self) -> str:
        head = join(
            finding(str(self._sensitivity)) if self._sensitivity else "",
            verdict(self.error, self.tolerance, self.unseen_error),
        )
        notes = [str(note) for note in self.note_data if note not in (self._sensitivity, self.coverage.note)]
        return fix_page(head, len(self.kept), self.reason_groups, self.nodes_to_exclude, notes, self.coverage.sentences)


def report(search: Search, validation: Validation) -> Fix:
    scheme, evaluator, device = search.scheme, search.evaluator, search.device
    why, weights = reasons(search, validation.choice.kept), scheme.weight_share(validation.model)
    low = set(scheme.names) - scheme.within(validation.choice.kept)
    arithmetic = scheme.workload.arithmetic_share(low) if search.is_prepared else None
    casts = sum(
        is_op(node, "Cast") and node.name not in scheme.model._catalog.nodes for node in all_nodes(validation.model._ir)
    )
    evaluation, stored = validation.evaluation, validation.choice.stored
    worst, held = evaluation.worst, held_out_errors(search, validation)
    assert worst is not None
    held_out = max((error for sample, error in held.items() if sample < evaluator.samples.n_given), default=None)
    floor = search.noise_floor
    notes = [
        *filter(None, [floor.finding]),
        Finding("shares", weights=weights, arithmetic=arithmetic, format=scheme.precision),
    ]
    notes += [Finding("casts_added", number=casts)] if casts else []
    notes += [Finding("weights_stored", *sorted(stored), number=len(stored), format=scheme.precision)] if stored else []
    notes += [
        *input_notes(search, validation),
        *evaluation.first(evaluator.samples.n_given).notes(),
        *search_notes(search, validation),
    ]
    covered = coverage(evaluator, evaluation, scheme.calibration if search.is_prepared else None)
    notes += filter(None, [covered.note])
    limits = list(limit_notes(evaluator, worst.sample, validation.model._ir, validation.program))
    evaluator.release()
    error = validation.error
    if any(note.kind in ("load_fails", "load_crashes") for note in limits):
        notes.append(Finding("not_validated", error=error))
        error = math.inf
    profiles = None
    if not device.is_cpu and math.isfinite(validation.error):
        original, fixed = (
            profile(model, evaluator.samples[0], (device.name, dict(device.options)), _REPEATS, lambda *_: None)
            for model in (evaluator.model, validation.model._ir)
        )
        profiles = original, fixed
        notes.append(speed_note(original, fixed))
    return Fix(
        model=validation.model,
        reason_data=why,
        stored=[each.node for each in why if each.node in validation.choice.stored],
        error=error,
        unseen_error=validation.unseen_error if search.is_prepared else math.inf,
        errors=validation.evaluation.table(by_step=evaluator.stepping.steps > 1),
        worst_output=worst.output,
        held_out_error=held_out,
        coverage=covered,
        noise_floor=floor.error,
        tolerance=evaluator.tolerance,
        device=device.name,
        weight_share=weights,
        arithmetic_share=arithmetic,
        casts_added=casts,
        nodes_to_exclude=scheme.nodes_to_exclude({each.node for each in why})
        if isinstance(scheme, DequantizeScheme)
        else [],
        profiles=profiles,
        note_data=(*notes, *limits),
        _search=search,
        _choice=validation.choice,
    )
