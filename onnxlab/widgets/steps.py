"""The calls that the explorer has made, which can be made again and written as Python."""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from onnxlab.draw.numbers import count
from onnxlab.formats import HALF_TYPES
from onnxlab.graph.elements import dtype_name
from onnxlab.model import Model

HALF_NAMES = tuple(map(dtype_name, sorted(HALF_TYPES)))
_LINE = 100


@dataclass(frozen=True)
class Step:
    """A call of one of `Model`'s methods. A tuple among the options holds names of nodes."""

    method: str
    arguments: tuple[Any, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    source: str = ""
    """For `edit`, the definition of its function, as the user typed it."""
    reference: Model | None = None
    """For `dequantize`, the model with the float weights."""

    @property
    def is_cast(self) -> bool:
        return self.method in ("cast", "cast_resize_io")

    @property
    def narrows(self) -> bool:
        return self.method == "cast" and self.arguments[0] in HALF_NAMES

    @property
    def title(self) -> str:
        """The call, with a number in place of each list of nodes."""
        options = (f"{k}={count(len(v), 'node') if isinstance(v, tuple) else repr(v)}" for k, v in self.options.items())
        return f"{self.method}({', '.join([*map(repr, self.arguments), *options])})"

    def apply(self, model: Model) -> Model:
        if self.source:
            scope: dict[str, Any] = {}
            exec(compile(self.source, "<edit>", "exec"), scope)
            return model.edit(scope["edit"])
        extra = {} if self.reference is None else {"reference": self.reference}
        result: Model = getattr(model, self.method)(*self.arguments, **self.options, **extra)
        return result

    def keeping(self, names: Collection[str]) -> "Step":
        options = {**self.options, "keep": (*self.options.get("keep", ()), *names)}
        if "store" in options:
            options["store"] = tuple(name for name in options["store"] if name not in names)
        return replace(self, options=options)

    def fitted(self, model: Model) -> "Step":
        """With only the nodes that `model` has, each once and in its order. Casts come and go between versions."""
        order = {node.name: index for index, node in enumerate(model.nodes)}
        options: dict[str, Any] = {
            key: tuple(sorted(order.keys() & value, key=order.__getitem__)) if isinstance(value, tuple) else value
            for key, value in self.options.items()
        }
        return replace(
            self, options={key: value for key, value in options.items() if value or key not in ("keep", "store")}
        )

    def lines(self) -> list[str]:
        if self.source:
            return [*ast.unparse(ast.parse(self.source)).splitlines(), "model = model.edit(edit)"]

        def literal(value: Any) -> str:
            return repr(list(value) if isinstance(value, tuple) else value)

        parts = [*map(repr, self.arguments), *(f"{key}={literal(value)}" for key, value in self.options.items())]
        extra = [] if self.reference is None else ["reference=reference"]
        if len(call := f"model = model.{self.method}({', '.join(parts + extra)})") <= _LINE:
            return [call]
        lines = [f"{argument!r}," for argument in self.arguments]
        for key, value in self.options.items():
            is_list = isinstance(value, tuple)
            lines += [f"{key}=[", *(f"    {name!r}," for name in value), "],"] if is_list else [f"{key}={value!r},"]
        return [f"model = model.{self.method}(", *(f"    {line}" for line in lines + extra), ")"]


def source_code(steps: Sequence[Step], start: Model | None) -> str:
    """The definition of `rebuild`. `start` is the model that the steps begin with, if it is not the one opened."""
    head, body = ["def rebuild(model):"], []
    other = start or next((step.reference for step in reversed(steps) if step.reference is not None), None)
    name = "reference" if start is None else "model"
    if other is not None and other._origin is not None:
        head, body = ["import onnxlab as ol", "", "", *head], [f"{name} = ol.load({other._origin!r})"]
    elif other is not None:
        head, body = ["def rebuild(model, reference):"], [] if start is None else ["model = reference"]
    body += [line for step in steps for line in step.lines()]
    return "\n".join([*head, *(f"    {line}" for line in (*body, "return model")), ""])
