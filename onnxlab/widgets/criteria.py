"""What Compare and Autocast count as error, and the form that changes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import ipywidgets as w

from onnxlab.accuracy.evaluation import Aggregate, check_aggregate
from onnxlab.accuracy.steps import Stepping
from onnxlab.draw.markup import aside, first, page
from onnxlab.draw.numbers import count
from onnxlab.errors import InputError
from onnxlab.graph.patterns import matching_names
from onnxlab.model import Model
from onnxlab.runtime.state import find_state
from onnxlab.transforms.contract import parse_literal
from onnxlab.widgets.controls import FIRST, WIDE, button, on_enter, row, text


@dataclass(frozen=True)
class Criteria:
    """The keywords that `compare` and `autocast` share."""

    tolerance: float
    outputs: tuple[str, ...] | None = None
    aggregate: Aggregate = "max"
    steps: int | None = None
    state: Mapping[str, str] | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        """`state` is remembered while there are no steps."""
        return vars(self) | ({"state": None} if self.steps is None else {})

    @property
    def summary(self) -> str:
        """What differs from the defaults."""
        parts = [first(self.outputs, 1)] if self.outputs else []
        parts += [] if self.aggregate == "max" else [str(self.aggregate)]
        return ", ".join(parts if self.steps is None else [*parts, count(self.steps, "step")])

    def fitted(self, model: Model) -> "Criteria":
        """Without the pairs of `state` that a change to the model has removed."""
        ends = {tensor.name for tensor in (*model.inputs, *model.outputs)}
        return replace(self, state={a: b for a, b in (self.state or {}).items() if {a, b} <= ends} or None)

    def state_inputs(self, model: Model) -> Mapping[str, str]:
        return find_state(model._ir, self.fitted(model).state)

    def checked(self, model: Model) -> "Criteria":
        check_aggregate(self.aggregate)
        if self.outputs is not None:
            matching_names(self.outputs, [tensor.name for tensor in model.outputs], "`outputs`", "output")
        if self.state is not None:
            find_state(model._ir, self.state)
        Stepping.of(model._ir, self.steps, self.keywords["state"])
        return self


def criteria_form(model: Model, now: Criteria, use: Callable[[Callable[[], Criteria]], None]) -> list[w.Widget | str]:
    """`use` gets a function that reads the form, and raises `InputError` for what does not suit `model`."""
    names, state = [tensor.name for tensor in model.outputs], now.state_inputs(model)

    def read() -> Criteria:
        typed = outputs.value.strip()
        chosen = (typed,) if typed in names else tuple(filter(None, map(str.strip, typed.split(","))))
        limit = parse_literal(tolerance.value)
        if isinstance(limit, bool) or not isinstance(limit, int | float):
            raise InputError(f"The tolerance is {tolerance.value!r}, and must be a number such as 0.01.")
        return replace(
            now.fitted(model),
            tolerance=limit,
            outputs=chosen or None,
            aggregate=parse_literal(aggregate.value.strip() or "max"),
            steps=parse_literal(steps.value) if state else None,
        ).checked(model)

    def field(value: object, hint: str) -> w.Text:
        return on_enter(w.Text(str(value), placeholder=hint, layout=WIDE), lambda: use(read))

    def entry(label: str, control: w.Text, hint: str) -> list[w.Widget | str]:
        name = text(page(label))
        name.layout.width = "70px"
        return [row(name, control), page(aside(hint))]

    tolerance = field(now.tolerance, "0.01").add_class(FIRST)
    outputs, aggregate = field(", ".join(now.outputs or ()), "all"), field(now.aggregate, "max")
    parts = [
        *entry("tolerance", tolerance, "The largest error that is OK."),
        *entry("outputs", outputs, f"Names or globs, with commas between. Choose from: {first(names, 3)}."),
        *entry("aggregate", aggregate, "How the samples' errors combine: max, mean, or a quantile such as 0.95."),
    ]
    if state:
        steps = field(now.steps or "", "one run")
        parts += entry("steps", steps, f"From step to step, each model reads back its own {first(list(state), 1)}.")
    return [*parts, row(button("Apply", "Use these in Compare and Autocast", lambda: use(read), "primary"))]
