"""Which tensor of a candidate stands for which of the reference: by name, then by structure."""

from collections.abc import Iterator, Mapping

import onnx_ir as ir

from onnxlab.difference.search import find
from onnxlab.graph.elements import Catalog
from onnxlab.graph.walk import is_op, name_of
from onnxlab.infer.lazy import LazyTypes
from onnxlab.infer.type_text import FLOATS, element, is_tensor
from onnxlab.matching.quantized_tensors import has_plain_integers
from onnxlab.runtime.program import Program
from onnxlab.runtime.signatures import signature
from onnxlab.transforms.dequantize import forms
from onnxlab.transforms.dequantize.naming import quantized_tensor

Tensors = Mapping[str, ir.Value]


def computed(model: ir.Model, program: Program) -> dict[str, ir.Value]:
    """The node outputs of the main graph that an output depends on."""
    steps = program.steps(map(name_of, model.graph.outputs))
    used = {name for index in steps for name in program.reads[index]} | set(map(name_of, model.graph.outputs))
    values = (value for node in model.graph if not is_op(node, "Constant") for value in node.outputs)
    return {name: v for v in values if (name := name_of(v)) in used and is_tensor(program.types.get(name))}


def match_tensors(
    reference: ir.Model, candidate: ir.Model, ours: Tensors, theirs: Tensors, found: Program
) -> tuple[dict[str, str], set[str]]:
    """The candidate's name for tensors of the reference, and those of them that only the structure paired."""
    named = {name: _before_widening(theirs[name], ours, found) for name in ours if name in theirs}
    # In the operator form no float is left.
    integers = {name: quantized_tensor(name) for name in ours if name not in named}
    named |= {
        name: counterpart
        for name, counterpart in integers.items()
        if counterpart in theirs and counterpart not in ours and has_plain_integers(theirs[counterpart])
    }
    if 2 * len(named) > len(ours) and not any(
        _are_unrelated(ours[n], theirs[t], ours, theirs) for n, t in named.items()
    ):
        taken = set(named.values())
        spare = {_op(value) for name, value in theirs.items() if name not in taken}
        if any(_op(value) in spare for name, value in ours.items() if name not in named):
            return _filled_in(named, _by_structure(reference, candidate, ours, theirs), ours, theirs)
        return named, set()

    # The structure decides, except at the outputs.
    shaped = _by_structure(reference, candidate, ours, theirs)
    agreeing = [named[name] == counterpart for name, counterpart in shaped.items() if name in named]
    outputs = set(map(name_of, reference.graph.outputs))
    credible = {} if 2 * sum(agreeing) < len(agreeing) else {n: t for n, t in named.items() if n not in shaped}
    # A Conv that was fused with a Relu has the name of the Relu's output, and stands for that tensor.
    taken_in = {counterpart for name, counterpart in shaped.items() if name not in named}
    ranked = [
        *((name, counterpart) for name, counterpart in named.items() if name in outputs),
        *((name, counterpart) for name, counterpart in credible.items() if counterpart in taken_in),
        *shaped.items(),
        *credible.items(),
    ]
    counterparts: dict[str, str] = {}
    taken = set()
    for name, counterpart in ranked:
        if name not in counterparts and counterpart not in taken:
            counterparts[name] = counterpart
            taken.add(counterpart)
    return counterparts, {name for name, counterpart in counterparts.items() if named.get(name) != counterpart}


def _op(value: ir.Value) -> object:
    node = value.producer()
    return node and node.op_identifier()


def _sources(value: ir.Value, tensors: Tensors) -> list[str]:
    node = value.producer()
    return [name_of(source) for source in (node.inputs if node else ()) if source and source.name in tensors]


def _are_unrelated(a: ir.Value, b: ir.Value, ours: Tensors, theirs: Tensors) -> bool:
    """Whether tensors of one name have different operators, not due to a fusion. Names such as 17 vary by export."""
    if _op(a) == _op(b) or any(map(forms.is_quantized, _nodes_near(b))):
        return False
    is_fused = any(n not in theirs for n in _sources(a, ours)) or any(n not in ours for n in _sources(b, theirs))
    return name_of(a).isdigit() or not is_fused


def _nodes_near(value: ir.Value, steps: int = 3) -> Iterator[ir.Node]:
    """An integer product is followed by a Cast and a Mul."""
    if steps and (node := value.producer()) is not None:
        yield node
        for source in filter(None, node.inputs[:2]):
            yield from _nodes_near(source, steps - 1)


def _filled_in(
    named: dict[str, str], shaped: Mapping[str, str], ours: Tensors, theirs: Tensors
) -> tuple[dict[str, str], set[str]]:
    """Among what a fusion leaves over, the structure can be far off. So a new pair must read paired tensors."""
    counterparts, taken = dict(named), set(named.values())
    for name in (name for name in ours if name in shaped and name not in named and shaped[name] not in taken):
        read = _sources(theirs[shaped[name]], theirs)
        read += [source for cast in read if cast not in taken for source in _sources(theirs[cast], theirs)]
        if all(counterparts.get(source) in read for source in _sources(ours[name], ours)):
            counterparts[name] = shaped[name]
            taken.add(shaped[name])
    return counterparts, counterparts.keys() - named.keys()


def _by_structure(reference: ir.Model, candidate: ir.Model, ours: Tensors, theirs: Tensors) -> dict[str, str]:
    """Only like operators count: a MatMulInteger takes a MatMul's place, and gives other numbers."""
    pairs = find(*(Catalog(model, LazyTypes(model, signature)) for model in (reference, candidate))).pairs
    alike = ((x, y) for x, y in pairs.items() if x.kind == "node" and x.op == y.op)
    names = ((name_of(a), name_of(b)) for x, y in alike for a, b in zip(x.values, y.values, strict=False))
    return {name: counterpart for name, counterpart in names if name in ours and counterpart in theirs}


def _before_widening(value: ir.Value, ours: Tensors, found: Program) -> str:
    """At an output, a cast moves the name to a new Cast node. The tensor that other nodes read comes before it."""
    node, own = value.producer(), ours[name_of(value)].producer()
    if node is not None and own is not None and is_op(node, "Cast") and not is_op(own, "Cast"):
        source = node.inputs[0]
        assert source is not None
        narrow, wide = (element(found.types.get(name_of(v))) for v in (source, value))
        maker = source.producer()
        is_made = maker is not None and not is_op(maker, "Constant") and source.name not in ours
        if is_made and narrow in FLOATS and wide in FLOATS and narrow and wide and narrow.bitwidth < wide.bitwidth:
            return name_of(source)
    return name_of(value)
