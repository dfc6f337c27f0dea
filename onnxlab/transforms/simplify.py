"""The same values from fewer nodes.

ONNX Runtime computes what is folded, so a constant has the value that a run gave it. onnxscript's folder does not keep
values: it drops `saturate` from a CastLike, and its evaluator sums float16 in float16.
"""

import contextlib
import math

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common

from onnxlab.errors import RunError
from onnxlab.graph.ir_version import leave_ir3
from onnxlab.graph.walk import RANDOM_OPS, bodies, constant_of, is_op, name_of
from onnxlab.graph.weights import read_only
from onnxlab.infer import facts
from onnxlab.infer.analysis import Analysis
from onnxlab.infer.facts import Fact
from onnxlab.runtime.devices import CPU
from onnxlab.runtime.partition import run_part
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Values, convert
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.constant_ifs import inline_constant_ifs
from onnxlab.transforms.prune import merge_repeats, remove_unused
from onnxlab.transforms.site import Known

_ROUNDS = 8
_GROWTH = 4096  # Bytes by which a folded result may be larger than what it is made of.
_UNFOLDED = (*RANDOM_OPS, "Dropout", "QuantizeLinear", "DequantizeLinear")  # Runtimes fuse the last two.


def simplify(model: ir.Model) -> None:
    """Folding and skipping work in the main graph. The rest also reaches subgraphs and functions."""
    leave_ir3(model)
    for _ in range(_ROUNDS):
        size = len(model.graph)
        # A caller may feed a weight that is an input as well, so its values are not known.
        known = Analysis.of(model, signature, {value: facts.declared(value) for value in model.graph.inputs}).by_name
        _fix_known_shapes(model.graph, known)
        _fold(model, known)
        _skip_no_ops(model.graph, known)
        has_inlined = inline_constant_ifs(model, known)
        common.IdentityEliminationPass()(model)
        merge_repeats(model)
        remove_unused(model)
        if len(model.graph) == size and not has_inlined:
            break


def _make_weight(value: ir.Value, tensor: ir.TensorProtocol) -> None:
    """Under the name of `value`, whose node is then unused."""
    assert value.graph is not None
    weight = ir.Value(
        name=value.name, type=ir.TensorType(tensor.dtype), shape=ir.Shape(tensor.shape.numpy()), const_value=tensor
    )
    weight.doc_string = value.doc_string
    weight.metadata_props.update(value.metadata_props)
    value.replace_all_uses_with(weight)
    value.name = f"{value.name} (folded)"
    value.graph.register_initializer(weight)


def _fix_known_shapes(graph: ir.Graph, known: Known) -> None:
    """A Shape that is known, or the known part that a Gather or a Slice takes of one."""
    for node in graph:
        source = node.inputs[0].producer() if node.inputs and node.inputs[0] is not None else None
        reads_shape = is_op(node, "Gather", "Slice") and source is not None and is_op(source, "Shape")
        if (reads_shape or is_op(node, "Shape", "Size")) and not (value := node.outputs[0]).is_graph_output():
            tensor = known.get(name_of(value), Fact()).const_value
            if tensor is not None:
                _make_weight(value, ir.Tensor(read_only(tensor.numpy().copy())))


def _fold(model: ir.Model, known: Known) -> None:
    sizes: dict[ir.Value, int] = {}
    for node in model.graph:
        sources = [value for value in node.inputs if value is not None]
        for value in sources:
            if (tensor := constant_of(value)) is not None and not value.is_graph_input():
                sizes[value] = tensor.size * _itemsize(tensor.dtype)
        if (
            node.domain
            or is_op(node, "Constant", *_UNFOLDED)
            or any(bodies(node))
            or not all(v in sizes for v in sources)
        ):
            continue
        results = {value: _size(known.get(name_of(value), Fact())) for value in node.outputs if value.name}
        if sum(results.values()) <= sum(sizes[value] for value in sources) + _GROWTH:
            sizes |= {value: int(size) for value, size in results.items()}
    folded = {value.producer() for value in sizes if constant_of(value) is None}
    wanted = [
        value
        for value in sizes
        if constant_of(value) is None
        and not value.is_graph_output()
        and any(
            reader not in folded or any(v.is_graph_output() for v in reader.outputs) for reader in value.consumers()
        )
    ]
    found = _evaluate(model, [name_of(value) for value in wanted]) if wanted else {}
    for value in (value for value in wanted if value.name in found):
        dtype = facts.dtype_of(known[name_of(value)])
        assert dtype is not None
        _make_weight(value, ir.Tensor(read_only(np.array(convert(found[name_of(value)], dtype.numpy()))), dtype))


def _itemsize(dtype: ir.DataType) -> int:
    return 0 if dtype is ir.DataType.STRING else math.ceil(dtype.itemsize)


def _size(fact: Fact) -> float:
    """Infinite for what is not to become a weight: text, a sequence, a packed type, or a tensor of unknown size."""
    dtype = facts.dtype_of(fact)
    if dtype is None or dtype is ir.DataType.STRING or dtype.bitwidth < 8 or facts.kind_of(fact):
        return math.inf
    return (
        math.prod(fact.shape.numpy()) * dtype.itemsize
        if fact.shape is not None and fact.shape.is_static()
        else math.inf
    )


def _evaluate(model: ir.Model, names: list[str]) -> Values:
    """What the runtime cannot compute stays as it is."""
    program, pending = Program(model, CPU), [names]
    found: Values = {}
    while pending:
        part = pending.pop()
        with contextlib.suppress(RunError):
            found |= run_part(program, part, {})
            continue
        if len(part) > 1:
            pending += [part[: len(part) // 2], part[len(part) // 2 :]]
    return found


def _skip_no_ops(graph: ir.Graph, known: Known) -> None:
    """A Reshape or an Expand to the shape that it is given, and a Cast to the same type unless it may saturate."""
    for node in graph:
        if not is_op(node, "Cast", "Reshape", "Expand") or (source := node.inputs[0]) is None:
            continue
        before, after = (known.get(name_of(value), Fact()) for value in (source, node.outputs[0]))
        is_fixed = before.shape is not None and before.shape.is_static() and before.shape == after.shape
        is_same = before.type is not None and before.type == after.type and "float8" not in facts.text_of(before)
        if (is_same if is_op(node, "Cast") else is_fixed) and not node.outputs[0].is_graph_output():
            node.outputs[0].replace_all_uses_with(source)
