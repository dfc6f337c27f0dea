"""Run a model once."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.draw.pages import outputs_page
from onnxlab.errors import InputError, suggestion
from onnxlab.formats import HALF_TYPES
from onnxlab.graph.elements import shape_text
from onnxlab.graph.walk import all_graphs, defined_values, name_of
from onnxlab.infer.type_text import element
from onnxlab.runtime.devices import Device, DeviceSpec, find_device
from onnxlab.runtime.failures import frees_sessions
from onnxlab.runtime.generate import GENERATED_NOTE, generate
from onnxlab.runtime.inputs import Sample, prepare
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Session, Values, convert
from onnxlab.runtime.session_cache import keep


class Outputs(Mapping[str, Any]):
    """The arrays of one run, by tensor name. `notes` says how they were computed."""

    def __init__(self, values: Values, notes: tuple[str, ...]) -> None:
        self._values, self.notes = values, notes

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            raise KeyError(f"{name!r}. Outputs go by name, and these are {list(self._values)}.")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        parts = [
            f"{name!r}: {v.dtype}{shape_text(v.shape)}"
            if isinstance(v, np.ndarray)
            else f"{name!r}: {type(v).__name__}"
            for name, v in list(self._values.items())[:4]
        ]
        more = f", and {len(self) - 4} more" if len(self) > 4 else ""
        return f"<Outputs {', '.join(parts)}{more}{'; generated inputs' if GENERATED_NOTE in self.notes else ''}>"

    def _repr_html_(self) -> str:
        return outputs_page(self._values, self.notes)


@frees_sessions
def run(
    model: ir.Model,
    sample: Sample | None,
    device: DeviceSpec,
    outputs: str | Iterable[str] | None,
    faithful: bool,
    owner: object,
) -> Outputs:
    """The session is kept for as long as `owner` lives."""
    names = tuple(map(name_of, model.graph.outputs)) if outputs is None else _tensor_names(model, outputs)
    feeds = None if sample is None else prepare(model, sample)
    key = find_device(device), tuple(dict.fromkeys(names)), faithful
    program, session = keep(owner, key, lambda: _session(model, *key))
    values = session.run(generate(model, session.run) if feeds is None else feeds)
    return Outputs(as_declared(program, values), (*run_notes(program), *([GENERATED_NOTE] if sample is None else [])))


def as_declared(program: Program, values: Values) -> Values:
    """16-bit tensors in their own type, where float32 has carried them."""
    for name, value in values.items():
        if (dtype := element(program.types.get(name))) in HALF_TYPES:
            values[name] = convert(value, dtype.numpy())
    return values


def run_notes(program: Program) -> tuple[str, ...]:
    return ran_on(program), *program.flaws, *program.placement


def ran_on(program: Program) -> str:
    if program.emulated:
        return "Ran on the CPU, with every 16-bit result rounded as on a GPU."
    return f"Ran on {'the CPU' if program.device.is_cpu else program.device.name}."


def _session(model: ir.Model, device: Device, outputs: tuple[str, ...], faithful: bool) -> tuple[Program, Session]:
    program = Program(model, device, faithful=faithful)
    return program, program.session(outputs)


def _tensor_names(model: ir.Model, outputs: str | Iterable[Any]) -> tuple[str, ...]:
    items = outputs if isinstance(outputs, Iterable) and not isinstance(outputs, str) else [outputs]
    names = tuple(getattr(item, "name", item) for item in items)
    known = {name_of(value): graph for graph in all_graphs(model) for value in defined_values(graph)}
    for name in names:
        if name not in known:
            raise InputError(f"The model has no tensor {name!r}.{suggestion(str(name), known)}")
        if known[name] is not model.graph:
            raise InputError(
                f"Tensor {name!r} lies in a subgraph or a function, where it may have many values or none. "
                "Ask for an output of the node that holds it."
            )
    if not names:
        raise InputError("`outputs` is empty. Name a tensor, or leave it out for the model's own outputs.")
    return names
