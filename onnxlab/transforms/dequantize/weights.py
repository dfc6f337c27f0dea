"""The float values of a quantized weight: the reference's if it has them, else the rounded ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx_ir as ir

from onnxlab.formats.arrays import Array
from onnxlab.graph.names import Namer
from onnxlab.graph.rewrite import Builder
from onnxlab.graph.walk import all_graphs, constant_of, defined_values, name_of
from onnxlab.graph.weights import read_only
from onnxlab.transforms.changes import Change
from onnxlab.transforms.dequantize.naming import Counterparts, plain_tensor

_PROBED = 2**16


@dataclass(frozen=True)
class Rounded:
    """A quantized weight. The scale and the zero point broadcast against the integers."""

    source: ir.Value
    integers: Array
    scale: Array
    zero: Array

    @classmethod
    def along(
        cls, source: ir.Value, integers: Array, scale: Array, zero: Array | None, axis: int, block: int = 0
    ) -> "Rounded":
        """With one scale for the tensor, for each index along `axis`, or for each `block` of them."""

        def spread(array: Array) -> Array:
            if array.size == 1:
                return array.reshape(())
            if block:
                return np.take(array, np.arange(integers.shape[axis]) // block, axis)
            if array.ndim > 1:
                return array
            return array.reshape([-1 if i == axis % integers.ndim else 1 for i in range(integers.ndim)])

        return cls(source, integers, spread(scale), np.zeros(()) if zero is None else spread(zero))

    def values(self, rows: int | None = None) -> Array:
        integers, zero = (self.part(array, rows).astype(np.float32) for array in (self.integers, self.zero))
        return np.asarray((integers - zero) * self.part(self.scale, rows), self.scale.dtype)

    def part(self, array: Array, rows: int | None) -> Array:
        return np.broadcast_to(array, self.integers.shape)[:rows] if self.integers.ndim else array

    def share_near(self, original: Array, steps: float) -> float:
        """Of the first values, the share that lie within so many steps of `original`."""
        rows = max(1, _PROBED * len(original) // max(1, original.size)) if original.ndim else None
        theirs = self.part(original, rows)
        reach = steps * np.abs(self.part(self.scale, rows)) + 1e-6 * np.abs(theirs)
        return float(np.mean(np.abs(self.values(rows) - theirs) <= reach)) if original.size else 1.0


class Weights:
    def __init__(self, model: ir.Model, reference: ir.Model | None, counterparts: Counterparts, fresh: Namer) -> None:
        self._model, self._reference, self._counterparts, self._fresh = model, reference, counterparts, fresh
        self.made: dict[object, ir.Value] = {}
        self.records: list[Change] = []

    @cached_property
    def _originals(self) -> dict[str, ir.TensorProtocol]:
        graphs = all_graphs(self._reference) if self._reference is not None else ()
        tensors = ((name_of(value), constant_of(value)) for graph in graphs for value in defined_values(graph))
        return {name: tensor for name, tensor in tensors if tensor is not None and tensor.dtype.is_floating_point()}

    def restore(self, weight: Rounded, reader: ir.Node) -> ir.Value:
        """A float constant that `reader` can see. Readers in the main graph share one."""
        key = weight.source, weight.integers.shape, weight.scale.tobytes(), weight.zero.tobytes()
        if key in self.made and reader.graph is self._model.graph:
            return self.made[key]
        values = self._original(weight, reader)
        if values is None and self._reference is not None:
            message = f"Its weight {weight.source.name!r} stays rounded: the reference has none that it came from."
            self.records.append(
                Change(name_of(reader), False, message, "rounded_weight", {"tensor": weight.source.name})
            )
        tensor = ir.Tensor(read_only((weight.values() if values is None else values).view()))
        if reader.graph is not self._model.graph:
            return Builder(reader, self._fresh).op("Constant", value=tensor)
        self.made[key] = ir.val(self._fresh(plain_tensor(weight.source)), const_value=tensor)
        self.made[key].type, self.made[key].shape = ir.TensorType(tensor.dtype), tensor.shape
        self._model.graph.register_initializer(self.made[key])
        return self.made[key]

    def _original(self, weight: Rounded, reader: ir.Node) -> Array | None:
        """A name suggests it and the values confirm it. Without a name, they must leave no doubt."""
        original = self._counterparts.of(reader)
        names = [
            plain_tensor(weight.source),
            *(name_of(v) for v in (original.inputs if original else ()) if v is not None),
        ]
        named = [(weight.share_near(array, 1), array) for array in self._shaped(weight, names)]
        share, best = max(named, key=lambda pair: pair[0], default=(0, None))
        if share > 0.9:  # The rest may have been clipped.
            return best
        found = [array for array in self._shaped(weight, list(self._originals)) if weight.share_near(array, 0.51) == 1]
        return found[0] if found and all(np.array_equal(found[0], other) for other in found) else None

    def _shaped(self, weight: Rounded, names: list[str]) -> Iterator[Array]:
        """A quantizer may have transposed a matrix."""
        for tensor in (self._originals[name] for name in dict.fromkeys(names) if name in self._originals):
            if tensor.size == weight.integers.size and tensor.dtype.numpy() == weight.scale.dtype:
                array = tensor.numpy()
                forms = [array, np.swapaxes(array, -1, -2)] if array.ndim > 1 else [array]
                yield from (form for form in forms if form.shape == weight.integers.shape)
