"""A model made ready for a device, of which any part can be run."""

import math
from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx.helper import make_tensor_value_info
from onnx_ir.passes.common import InlinePass

from onnxlab.errors import RunError
from onnxlab.formats import HALF_TYPES
from onnxlab.graph.bulk import in_bulk
from onnxlab.graph.copy import working_copy
from onnxlab.graph.proto import to_proto
from onnxlab.graph.shelf import Shelf, location_of
from onnxlab.graph.walk import constant_of, defined_values, is_op, name_of, read_values
from onnxlab.infer.dtypes import Inference, infer_types
from onnxlab.infer.schemas import opset_of
from onnxlab.infer.stale import drop_stale_shapes
from onnxlab.infer.type_text import element, to_ir, with_element
from onnxlab.runtime.config import PARTIAL, PRODUCTION, Config
from onnxlab.runtime.converter_types import settle_types
from onnxlab.runtime.devices import Device
from onnxlab.runtime.emulation import emulate
from onnxlab.runtime.initializers import files_in_memory, has_inner_weights
from onnxlab.runtime.placement import placement_notes
from onnxlab.runtime.random_ops import draws_anew, fix_draws, random_nodes
from onnxlab.runtime.session import Session
from onnxlab.runtime.signatures import signature
from onnxlab.runtime.worker.client import current_worker

_MOST_MERGED = 16_000
"""Nodes, past which common subexpression elimination takes seconds."""
_MOST_SHARED = 8
"""Values in a constant, as in ONNX Runtime's own constant sharing."""
_MOST_COPIED = 2**27
"""Values, which take half a gigabyte in float32."""


class Program:
    """The nodes of a model's main graph as `device` will run them, addressed by the names of their outputs.

    With `comparable`, random operators draw the same every time, and CUDA does not compute float32 in TF32.
    Without `optimizer`, ONNX Runtime changes nothing in the graph.
    """

    @in_bulk()
    def __init__(
        self,
        model: ir.Model,
        device: Device,
        *,
        faithful: bool = True,
        comparable: bool = False,
        optimizer: bool = True,
    ) -> None:
        self.device, self._comparable, self.optimizer = device, comparable, optimizer
        self.placement: tuple[str, ...] = ()
        """Notes on where the kernels of the latest `session` are."""
        if comparable:
            current_worker()  # It takes a while to start, which it can do meanwhile.
        original, model = model, working_copy(model, RunError)
        drop_stale_shapes(model, signature, original)
        inference = Inference(model, signature)
        types = inference.main_graph()
        # Any call of a function may be the only one that computes in 16 bits.
        self.dtypes = frozenset(element(t) for each in (types, *inference.calls.values()) for t in set(each.values()))
        self.emulated = faithful and device.is_cpu and not self.dtypes.isdisjoint(HALF_TYPES)
        if model.functions:
            # Each call must draw for itself, on both sides of a comparison.
            if self.emulated or (
                comparable and random_nodes(n for f in model.functions.values() for n in f.all_nodes())
            ):
                _inline(model)
            types = infer_types(model, signature)
        self.flaws: tuple[str, ...] = ()
        """Notes on what would keep a device from loading a model that the emulation runs."""
        if self.emulated:
            types, self.flaws = settle_types(model, types)
        if comparable and fix_draws(model, types):
            types = infer_types(model, signature)
        self.types = {name_of(value): types[value] for value in defined_values(model.graph) if value in types}
        """The types that the model declares, whatever type carries them here."""
        if self.emulated:
            emulate(model, types)
        if comparable and optimizer:
            _share_constants(model.graph)

        self.opset = opset_of(model.opset_imports)
        self._shelf = Shelf()
        self._shell = to_proto(model, self._shelf)
        self._has_inner_weights = has_inner_weights(self._shell)
        graph = onnx.GraphProto()
        graph.CopyFrom(self._shell.graph)
        self._shell.ClearField("graph")
        self._shell.ir_version = max(self._shell.ir_version, 4)  # Before that, weights had to be inputs as well.
        self._weights = {weight.name: weight for weight in graph.initializer}
        self.weight_count = sum(tensor.size for tensor in self._shelf.values())
        """The number of values in all large weights."""
        self._infos = {info.name: info for info in (*graph.value_info, *graph.output, *graph.input)}
        self.inputs = [info.name for info in graph.input if info.name not in self._weights]
        self.nodes = list(graph.node)
        self.reads = [tuple(map(name_of, read_values(node))) for node in model.graph]
        self._seeded = {index for index, node in enumerate(model.graph) if comparable and draws_anew(node)}
        self.producer = {name: index for index, node in enumerate(self.nodes) for name in node.output if name}

    def is_weight(self, name: str) -> bool:
        return name in self._weights

    def steps(self, outputs: Iterable[str], given: Container[str] = ()) -> list[int]:
        """The positions of the nodes that compute `outputs`, when the values of `given` are at hand."""
        pending, needed = [self.producer[name] for name in outputs if name in self.producer], set()
        while pending:
            if (index := pending.pop()) not in needed:
                needed.add(index)
                pending += [
                    self.producer[name] for name in self.reads[index] if name in self.producer and name not in given
                ]
        return sorted(needed)

    def session(self, outputs: Collection[str], config: Config = PRODUCTION) -> Session:
        """A session from the model's inputs to `outputs`. The device must take some of its kernels."""
        steps = self.steps(outputs)
        graph = onnx.GraphProto(input=[self._infos[name] for name in self.inputs], node=[self.nodes[i] for i in steps])
        inner = (name for index in steps for name in self.nodes[index].output if name not in outputs)
        graph.value_info.extend(self._infos[name] for name in inner if name in self._infos)
        graph.output.extend(self.describe(name) for name in outputs)
        session = self.compile(graph, steps, config)
        self.placement = placement_notes(session.placement, self.device, graph)
        return session

    def describe(self, name: str, sample: Any = None, *, called: str | None = None) -> onnx.ValueInfoProto:
        """The type that carries tensor `name` here, without a shape. `sample` stands in where that is unknown."""
        info, type_ = onnx.ValueInfoProto(name=called or name), self.types.get(name)
        if type_ and self.emulated and element(type_) in HALF_TYPES and name not in self._weights:
            type_ = with_element(type_, ir.DataType.FLOAT)
        if (known := to_ir(type_)) is not None:
            info.type.CopyFrom(ir.serde.serialize_type(known))
        elif isinstance(sample, np.ndarray):
            info.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(sample.dtype)
        elif name in self._infos:
            info.type.CopyFrom(self._infos[name].type)
        return info

    def compile(self, graph: onnx.GraphProto, steps: Sequence[int], config: Config = PARTIAL) -> Session:
        """A session for `graph`, which holds the nodes at `steps`. The weights that they read are added."""
        read = dict.fromkeys([*(name for i in steps for name in self.reads[i]), *(info.name for info in graph.output)])
        proto = onnx.ModelProto()
        proto.CopyFrom(self._shell)
        proto.graph.CopyFrom(graph)
        proto.graph.name = "onnxlab"
        own = [self._weights[name] for name in read if name in self._weights]
        lent = self._to_lend(own) if not config.save_to else {}
        proto.graph.initializer.extend(weight for weight in own if weight.name not in lent)
        proto.graph.input.extend(make_tensor_value_info(w.name, w.data_type, w.dims) for w in own if w.name in lent)
        config = replace(
            config,
            level=config.level if self.optimizer else "DISABLE_ALL",
            tf32=not self._comparable,
            eliminates_repeats=not self.emulated or len(steps) <= _MOST_MERGED,
            reloads=any(index in self._seeded for index in steps),
        )
        files = files_in_memory(proto, self._shelf, self._has_inner_weights)
        return Session(proto, self.device, config, files, lent)

    def _to_lend(self, weights: Sequence[onnx.TensorProto]) -> dict[str, ir.TensorProtocol]:
        """The runtime copies a weight, and packs a matrix into another copy. One that is fed stays where it is.

        A run is slower for that, so it is done only in a comparison, and only where copies might not fit.
        """
        if not (self._comparable and self.device.is_cpu) or sum(math.prod(w.dims) for w in weights) <= _MOST_COPIED:
            return {}
        matrices = (w for w in weights if len(w.dims) == 2 and w.data_type in (ir.DataType.FLOAT, ir.DataType.FLOAT16))
        return {w.name: self._shelf[location] for w in matrices if (location := location_of(w))}


def _share_constants(graph: ir.Graph) -> None:
    """PyTorch writes a Constant for every axis and index. The optimizer would merge them again in each session."""
    first: dict[tuple[bytes, tuple[int, ...]], ir.Value] = {}
    for value in (node.outputs[0] for node in graph if is_op(node, "Constant") and node.outputs):
        tensor = constant_of(value)
        if tensor is not None and tensor.dtype is ir.DataType.INT64 and tensor.size <= _MOST_SHARED:
            same = first.setdefault((tensor.tobytes(), tuple(tensor.shape.numpy())), value)
            for reader, index in value.uses() if same is not value else ():
                if reader.graph is graph:
                    reader.replace_input_with(index, same)


def _inline(model: ir.Model) -> None:
    """A function's body has other types for each caller, so only an inlined one can be rounded."""
    for function in model.functions.values():
        for domain in function.opset_imports.keys() & model.opset_imports.keys():
            # ONNX requires that the two agree on every operator that the function uses.
            function.opset_imports[domain] = model.opset_imports[domain]
    try:
        InlinePass()(model)
    except (ir.passes.PassError, ir.passes.InvariantError, ValueError, RuntimeError) as error:
        raise RunError(f"The model's functions cannot be expanded: {error.__cause__ or error}") from error
