"""Where the explorer runs a model, on what, and what it counts as error."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from onnxlab.accuracy.samples import Inputs
from onnxlab.errors import InputError
from onnxlab.model import Model
from onnxlab.runtime.devices import DeviceSpec, find_device
from onnxlab.runtime.generate import GENERATED_NOTE, generate
from onnxlab.runtime.inputs import Sample, prepare
from onnxlab.runtime.sample_files import files_of
from onnxlab.runtime.session import Values
from onnxlab.runtime.tokens import separate_texts
from onnxlab.widgets.criteria import Criteria


class Conditions:
    def __init__(self, model: Model, inputs: Inputs | None, device: DeviceSpec, criteria: Criteria) -> None:
        self.use_device(device)
        self.criteria = criteria.checked(model)
        # Every button reads them again.
        self._passed: Inputs | None = separate_texts(list(inputs) if isinstance(inputs, Iterator) else inputs)
        self.file: Path | None = None
        self.sizes: dict[str, int] = {}
        """Of open dimensions. With any, inputs are generated."""
        self._opened = self._chosen_for = model
        self._given(model)

    def use_device(self, device: DeviceSpec) -> None:
        self.device_name, self.device = find_device(device).name, device

    def use_inputs(self, model: Model, file: Path | None, sizes: Mapping[str, int]) -> None:
        """With neither, those passed to `explore` serve again. A file that does not fit changes nothing."""
        if file is not None:
            self._prepared(model, files_of(file)[0])
        self.file, self.sizes = file, {} if file else dict(sizes)
        self._chosen_for = model if file else self._opened

    def inputs(self, model: Model) -> Inputs | None:
        if self.sizes:
            return generate(model._ir, lambda feeds: model.run(feeds, faithful=False), self.sizes)
        return self._given(model)

    def sample(self, model: Model) -> Sample | None:
        sample = _first(self.inputs(model))
        return sample if sample is None or self.criteria.steps is None else self._prepared(model, sample)

    def _prepared(self, model: Model, sample: Sample) -> Values:
        """With steps, a sample may lack its state."""
        return prepare(model._ir, sample, () if self.criteria.steps is None else self.criteria.state_inputs(model))

    @property
    def notes(self) -> list[str]:
        """What a result cannot know of its inputs."""
        sizes = ", ".join(f"{name} = {size}" for name, size in self.sizes.items())
        return [f"With {sizes}. {GENERATED_NOTE}"] if sizes else []

    def source(self, model: Model) -> str:
        with contextlib.suppress(InputError):  # The form that asks this is where to choose others.
            if self.sizes or self._given(model) is None:
                return "generated"
        return "yours" if self.file is None else self.file.name

    def _given(self, model: Model) -> Inputs | None:
        """Generated ones serve only once a change, such as an extract, has given the model other inputs."""
        given = self.file or self._passed
        if (sample := _first(given)) is None:
            return None
        try:
            self._prepared(model, sample)
        except InputError:
            self._prepared(self._chosen_for, sample)  # This raises if it is the inputs that have changed.
            return None
        return given


def _first(inputs: Inputs | None) -> Sample | None:
    if isinstance(inputs, list | tuple) and inputs and isinstance(inputs[0], Mapping | str | os.PathLike):
        return inputs[0]
    if isinstance(inputs, str | os.PathLike):
        return files_of(inputs)[0]
    return inputs  # type: ignore[return-value]
