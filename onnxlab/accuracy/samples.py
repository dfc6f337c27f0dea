"""The inputs of a comparison, which can be read any number of times without all being held."""

import copy
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx_ir as ir

from onnxlab.errors import InputError
from onnxlab.graph.walk import fed_inputs
from onnxlab.runtime.generate import generate
from onnxlab.runtime.inputs import Sample, prepare
from onnxlab.runtime.sample_files import files_of
from onnxlab.runtime.session import Values
from onnxlab.runtime.tokens import separate_texts

Inputs = Sample | Iterable[Sample]
"""One sample, an iterable of mappings or paths, or a folder of samples."""

_NAMED = (Mapping, str, os.PathLike)


class Samples:
    """A sequence of prepared samples. Those of a generator are written to a temporary folder."""

    def __init__(
        self,
        model: ir.Model,
        inputs: Inputs | None,
        run: Callable[[Values], object],
        state: Collection[str] = (),
        sizes: Mapping[str, int] | None = None,
    ) -> None:
        """A sample may lack the inputs of `state`, which then start from zeros. `sizes` are for a generated one."""
        self._model, self.generated, self._state = model, inputs is None, state
        self._derived: list[Callable[[], Values]] = []
        self._items: Sequence[Any]
        inputs = separate_texts(inputs)
        if inputs is None:
            self._items = [generate(model, run, sizes)]
        elif isinstance(inputs, str | os.PathLike):
            self._items = files_of(inputs)
        elif isinstance(inputs, Mapping) or hasattr(inputs, "__array__") or not isinstance(inputs, Iterable):
            self._items = [inputs]
        elif isinstance(inputs, Sequence):
            many = not inputs or (isinstance(inputs[0], _NAMED) and not self._takes_text())
            self._items = inputs if many or isinstance(inputs[0], Mapping) else [inputs]
        else:
            self._items = list(self._spool(inputs))
        if not self._items:
            raise InputError("`inputs` holds no sample. A generator can be read only once: create it again.")

    def _takes_text(self) -> bool:
        return [value.dtype for value in fed_inputs(self._model.graph)] == [ir.DataType.STRING]

    def _spool(self, inputs: Iterable[Any]) -> Iterator[Any]:
        self._folder = tempfile.TemporaryDirectory(prefix="onnxlab-")  # It goes when this object does.
        for index, sample in enumerate(inputs):
            if isinstance(sample, str | os.PathLike):
                yield sample
                continue
            feeds = self._prepared(sample, index)
            if not all(isinstance(value, np.ndarray) and value.dtype != object for value in feeds.values()):
                yield copy.deepcopy(feeds)  # Text and sequences could only be stored by pickling them.
                continue
            path = Path(self._folder.name) / f"{index}.npz"
            # NumPy's format knows no bfloat16, and its writer takes some names for arguments of its own.
            np.savez(path, *(v if v.dtype.type.__module__ == "numpy" else v.astype(np.float32) for v in feeds.values()))
            yield _Spooled(path, tuple(feeds))

    def _prepared(self, sample: Any, index: int) -> Values:
        try:
            return prepare(self._model, sample, self._state)
        except InputError as error:
            file = f" ({Path(sample).name})" if isinstance(sample, str | os.PathLike) else ""
            raise InputError(f"Sample {index}{file}: {error}" if index or file else str(error)) from error

    def only(self, index: int, feeds: Values | None = None) -> "Samples":
        """A copy of one sample, which later changes to the caller's arrays and files do not reach."""
        result = Samples(self._model, copy.deepcopy(self[index] if feeds is None else feeds), lambda _: None)
        result.generated = self.generated
        return result

    def file_of(self, index: int) -> str:
        """The name of the file that the caller gave for a sample, if any."""
        item = self._items[index] if index < self.n_given else None
        return Path(item).name if isinstance(item, str | os.PathLike) else ""

    @property
    def n_given(self) -> int:
        """The caller's samples, or the generated one, come before those that were added."""
        return len(self._items)

    def add(self, make: Callable[[], Values]) -> int:
        """Add a sample that is made again whenever it is read. Gives its position."""
        self._derived.append(make)
        return len(self) - 1

    def __len__(self) -> int:
        return len(self._items) + len(self._derived)

    def __getitem__(self, index: int) -> Values:
        if index >= self.n_given:
            return self._derived[index - self.n_given]()
        item = self._items[index]
        return self._prepared(item.read() if isinstance(item, _Spooled) else item, index)


@dataclass(frozen=True)
class _Spooled:
    path: Path
    names: tuple[str, ...]

    def read(self) -> Values:
        with np.load(self.path) as arrays:
            return {name: arrays[f"arr_{index}"] for index, name in enumerate(self.names)}
