"""Raise the precision of a quantized model: a layer that is kept is dequantized."""

from collections.abc import Collection, Iterable, Iterator

import onnx_ir as ir

from onnxlab.accuracy.calibration import calibrate
from onnxlab.accuracy.evaluator import OutputEvaluator
from onnxlab.errors import InputError
from onnxlab.graph.summary import bytes_by_dtype
from onnxlab.graph.walk import all_nodes, constant_of, name_of
from onnxlab.model import Model
from onnxlab.reports.findings import Finding
from onnxlab.runtime.session import Values
from onnxlab.search.arithmetic import flops_by_node, hides_products
from onnxlab.search.budget import Budget
from onnxlab.search.schemes.base import Choice, Scheme
from onnxlab.search.units import Unit, Workload, make_units
from onnxlab.transforms.dequantize import own_names
from onnxlab.transforms.dequantize.forms import is_dequantize, is_quantize, is_quantized
from onnxlab.transforms.dequantize.naming import Counterparts, layers_of, plain_name


class DequantizeScheme(Scheme):
    """The layers that are not kept stay quantized as they are."""

    loudest = 1.1  # A quantizer's range ends at the loudest input that it saw, so a far louder one always clips.

    def __init__(self, model: Model, reference: Model, evaluator: OutputEvaluator, budget: Budget) -> None:
        self.model, self.precision = model, "integers"
        self._reference, self._evaluator, self._budget = reference, evaluator, budget
        self._layers = {name_of(node): node for node in all_nodes(model._ir) if is_quantized(node)}
        self.names = list(self._layers)
        if not self.names:
            raise InputError(
                "`reference` is for a quantized model, and this one has no quantized layer. "
                "To cast a float model, leave `reference` out."
            )

    def prepare(self, samples: Iterable[tuple[int, Values]], allowed: float) -> dict[str, Finding]:
        evaluator, reference = self._evaluator, self._reference._ir
        self.calibration = calibrate(reference, evaluator.program, samples, self._budget.check)
        flops = None if hides_products(reference) else flops_by_node(reference, self.calibration.shapes)
        if flops is not None:
            counterparts = Counterparts(self.model._ir, self._reference._ir)
            for name, layer in self._layers.items():
                if (counterpart := counterparts.of(layer)) is not None:
                    flops[name] = flops.pop(name_of(counterpart), 0)
        nodes = (node for node in all_nodes(self.model._ir) if not is_quantize(node) and not is_dequantize(node))
        self.workload = Workload({name_of(node): dict(_weights(node)) for node in nodes}, flops)
        return {}

    def units(self, *, fused: bool) -> list[Unit]:
        return make_units(self.names, {}, self.model._catalog.scopes.__getitem__, self.workload)

    def own_names(self, names: Collection[str]) -> Collection[str]:
        """The quantized layers that these nodes belong to."""
        catalog = self.model._catalog
        nodes = map(catalog.node, own_names(catalog, names, self._reference._catalog))
        return {name_of(layer) for node in nodes for layer in layers_of(node)}

    def build(self, choice: Choice) -> Model:
        return self.model.dequantize(choice.kept, reference=self._reference)

    def weight_share(self, result: Model) -> float:
        sizes = {
            dtype: size / dtype.itemsize for dtype, size in bytes_by_dtype(result._ir).items() if _is_weight(dtype)
        }
        return sum(size for dtype, size in sizes.items() if dtype.bitwidth <= 8) / (sum(sizes.values()) or 1)

    def nodes_to_exclude(self, kept: Collection[str]) -> list[str]:
        return [plain_name(layer) for name, layer in self._layers.items() if name in kept]


def _is_weight(dtype: ir.DataType) -> bool:
    return dtype.is_floating_point() or (dtype.is_integer() and dtype.bitwidth <= 8)


def _weights(node: ir.Node) -> Iterator[tuple[ir.Value, int]]:
    for value in node.inputs:
        while value is not None and (source := value.producer()) and (is_quantize(source) or is_dequantize(source)):
            value = source.inputs[0]
        if value is not None and (tensor := constant_of(value)) is not None and _is_weight(tensor.dtype):
            yield value, tensor.size
