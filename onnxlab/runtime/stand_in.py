"""A model in the place of an `InferenceSession`, inside the user's own pipeline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx_ir as ir

from onnxlab.errors import DeviceError, InputError, RunError, suggestion
from onnxlab.graph.elements import plain_shape
from onnxlab.graph.walk import fed_inputs, name_of
from onnxlab.infer.type_text import from_ir
from onnxlab.runtime.config import Config
from onnxlab.runtime.devices import DeviceSpec, find_device
from onnxlab.runtime.failures import frees_sessions
from onnxlab.runtime.inputs import prepare
from onnxlab.runtime.program import Program
from onnxlab.runtime.run import as_declared, run_notes

_PAST_RUN = ("io_binding", "run_with_iobinding", "run_with_ort_values", "run_with_ortvaluevector", "run_async")


@dataclass(frozen=True)
class Port:
    """An input or an output, as ONNX Runtime's `NodeArg` describes it."""

    name: str
    type: str
    shape: list[int | str | None]


class StandIn:
    """Answers as an `InferenceSession` does. `notes` says how it computes."""

    @frees_sessions
    def __init__(self, model: ir.Model, device: DeviceSpec) -> None:
        self._model, self._program = model, Program(model, find_device(device))
        self._session = self._program.session(dict.fromkeys(map(name_of, model.graph.outputs)), Config(in_process=True))
        self.notes = run_notes(self._program)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: Any = None
    ) -> list[Any]:
        """The named outputs, or all of them. The inputs are converted as those of `Model.run` are."""
        known = list(map(name_of, self._model.graph.outputs))
        if isinstance(output_names, str):
            raise InputError(f"`output_names` is a list, as in [{output_names!r}], or None for all.")
        for name in output_names or ():
            if name not in known:
                raise InputError(f"The model has no output {name!r}.{suggestion(str(name), known)} It gives {known}.")
        values = as_declared(self._program, self._session.run(prepare(self._model, input_feed), options=run_options))
        return [values[name] for name in output_names or known]

    def get_inputs(self) -> list[Port]:
        return _ports(fed_inputs(self._model.graph), self._session.runtime.get_inputs())

    def get_outputs(self) -> list[Port]:
        return _ports(self._model.graph.outputs, self._session.runtime.get_outputs())

    def get_modelmeta(self) -> Any:
        meta, graph = self._session.runtime.get_modelmeta(), self._model.graph
        meta.graph_name, meta.graph_description = graph.name or "", graph.doc_string or ""
        return meta

    def set_providers(self, providers: Sequence[Any] | None = None, provider_options: Any = None) -> None:
        """Pipelines call this to choose a device. Only the one that the session has is accepted."""
        device = self._program.device
        if (
            providers
            and (first := providers[0] if isinstance(providers[0], str) else providers[0][0]) != device.provider
        ):
            raise DeviceError(f"This session runs on {device.name}. For another, call model.session(device={first!r}).")

    def enable_fallback(self) -> None:
        """Does nothing: a failure is never retried on another device."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or "_session" not in vars(self):
            raise AttributeError(name)
        runtime = self._session.runtime
        if name in _PAST_RUN:
            carried = {(port.name, port.type) for port in (*runtime.get_inputs(), *runtime.get_outputs())}
            if changed := [p for p in (*self.get_inputs(), *self.get_outputs()) if (p.name, p.type) not in carried]:
                return _refusal(name, changed[0])
        return getattr(runtime, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Pipelines check `isinstance(session, InferenceSession)`."""
        return type(self._session.runtime)

    def __repr__(self) -> str:
        return f"<Session on {self._program.device.name}{', faithful' if self._program.emulated else ''}>"


def _ports(values: Sequence[ir.Value], loaded: Sequence[Any]) -> list[Port]:
    """What the model declares, since another type may carry it here. The runtime fills in what the model leaves out."""
    inferred = dict(zip(dict.fromkeys(values), loaded, strict=True))
    return [
        Port(
            name_of(value),
            from_ir(value.type) or inferred[value].type,
            inferred[value].shape if (shape := plain_shape(value.shape)) is None else list(shape),
        )
        for value in values
    ]


def _refusal(method: str, port: Port) -> Any:
    def refuse(*_: Any, **__: Any) -> None:
        raise RunError(
            f"`{method}` cannot pass {port.name!r} as {port.type}, since float32 carries it here. "
            "Call `run`, or cast with keep_io=True."
        )

    return refuse
