"""Run a program piece by piece, node by node, or with chosen tensors replaced."""

from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from onnx.helper import make_graph, make_node, make_tensor_value_info

from onnxlab.formats import float_format
from onnxlab.infer.type_text import element
from onnxlab.runtime.program import Program
from onnxlab.runtime.session import Values


def needs(program: Program, steps: Sequence[int], given: Container[str]) -> list[str]:
    """The tensors that must be fed to the nodes at `steps`."""
    inputs = set(program.inputs)
    return list(dict.fromkeys(name for i in steps for name in program.reads[i] if name in given or name in inputs))


def run_part(
    program: Program,
    outputs: Collection[str],
    given: Mapping[str, Any],
    unrounded: Container[str] = (),
    *,
    in_range: bool = False,
) -> Values:
    """Compute `outputs` from `given`. A node always reads a given value, even if its producer runs too.

    So with all tensors given, each node runs in isolation. The values of `unrounded` are first rounded to their
    16-bit type, which the runtime does several times as fast as NumPy. With `in_range`, which needs an emulation,
    those that would overflow or underflow stay as they are.
    """
    steps = program.steps(outputs, given)
    fed = needs(program, steps, given)
    graph, feeds = onnx.GraphProto(), {}
    for name in fed:
        info = program.describe(name, given[name])
        if name in unrounded:
            graph.node.extend(_rounding(program, name, info.type.tensor_type.elem_type, in_range=in_range))
            info = make_tensor_value_info(f"{name}/unrounded", onnx.TensorProto.FLOAT, None)
        graph.input.append(info)
        feeds[info.name] = given[name]
    renamed = {name: f"{name}/computed" for name in fed}
    nodes = {index: program.nodes[index] for index in steps}
    for index in nodes.keys() & (program.producer.get(name, -1) for name in fed):
        nodes[index] = node = deepcopy(nodes[index])
        node.output[:] = [renamed.get(name, name) for name in node.output]
    graph.node.extend(nodes.values())
    graph.output.extend(program.describe(name, called=renamed.get(name)) for name in outputs)
    results = program.compile(graph, steps).run(feeds)
    return {name: results[renamed.get(name, name)] for name in outputs}


def _rounding(program: Program, name: str, carrier: int, *, in_range: bool) -> Iterator[onnx.NodeProto]:
    """The nodes from `name/unrounded` to `name`."""

    def node(op: str, inputs: str, output: str, **attributes: Any) -> onnx.NodeProto:
        names = [f"{name}/{part}" for part in inputs.split()]
        return make_node(op, names, [f"{name}/{output}" if output else name], **attributes)

    def constant(output: str, value: float) -> onnx.NodeProto:
        return node("Constant", "", output, value=onnx.numpy_helper.from_array(np.array(value, np.float32)))

    narrow = element(program.types[name])
    assert narrow is not None
    if not in_range:
        yield from (node("Cast", "unrounded", "narrow", to=narrow), node("Cast", "narrow", "", to=carrier))
        return
    # The rounding error is taken off, and is 0 outside the range. A Where would take three more such tensors.
    limits = float_format(narrow)
    if program.opset < 11:
        yield node("Clip", "unrounded", "clipped", min=-limits.max, max=limits.max)
    else:
        yield from (constant("min", -limits.max), constant("max", limits.max))
        yield node("Clip", "unrounded min max", "clipped")
    yield from (node("Cast", "clipped", "narrow", to=narrow), node("Cast", "narrow", "rounded", to=carrier))
    yield node("Sub", "clipped rounded", "error")
    # This is `unrounded` again but for the rounding. Reading `error` makes the runtime free the two before it goes on.
    yield from (node("Sub", "unrounded error", "near"), node("Abs", "near", "size"))
    yield from (constant("least", limits.smallest_normal), node("Greater", "size least", "is_normal"))
    yield from (node("Cast", "is_normal", "counts", to=carrier), node("Mul", "error counts", "counted"))
    yield node("Sub", "unrounded counted", "")


class Stepper:
    """Runs a program a piece at a time, and holds only the tensors that a later piece reads."""

    def __init__(self, program: Program, feeds: Mapping[str, Any], wanted: Collection[str]) -> None:
        self._program, self._live = program, dict(feeds)
        self._pending = set(program.steps(wanted))
        self._readers = Counter([*wanted, *(name for index in self._pending for name in program.reads[index])])
        # A weight that is widened, or a Constant, is cheaper to make again than to hold.
        self._fixed: set[str] = set()
        for node in program.nodes:
            source = node.input[0] if node.op_type == "Cast" and node.input else None
            if node.op_type == "Constant" or (source and (source in self._fixed or program.is_weight(source))):
                self._fixed.update(node.output)

    def advance(self, names: Collection[str]) -> Values:
        """The values of `names`. Each of the wanted tensors can be asked for once."""
        program, readers = self._program, self._readers
        missing = [name for name in names if name not in self._live]
        steps = [index for index in program.steps(missing, self._live) if index in self._pending]
        self._pending.difference_update(steps)
        readers.subtract(name for index in steps for name in program.reads[index])
        made = (name for index in steps for name in program.nodes[index].output if name not in self._fixed)
        if outputs := dict.fromkeys([*missing, *(name for name in made if readers[name] > 0)]):
            self._live |= run_part(program, outputs, self._live)
        values = {name: self._live[name] for name in names}
        readers.subtract(names)
        self._live = {
            name: value for name, value in self._live.items() if readers[name] > 0 and name not in self._fixed
        }
        return values


class OverridableSession:
    """One session in which any of `tensors`, given with a sample each, can be replaced, run after run."""

    def __init__(self, program: Program, outputs: Collection[str], tensors: Mapping[str, Any]) -> None:
        steps, self._tensors = program.steps(outputs), tensors
        graph = onnx.GraphProto(input=[program.describe(name) for name in program.inputs])
        for index in steps:
            node = graph.node.add()
            node.CopyFrom(program.nodes[index])
            for position, name in enumerate(program.nodes[index].output):
                if name in tensors:
                    node.output[position] = f"{name}/computed"
                    graph.input.append(make_tensor_value_info(f"{name}/switch", onnx.TensorProto.BOOL, []))
                    graph.input.append(program.describe(name, tensors[name], called=f"{name}/other"))
                    branches: dict[str, Any] = {
                        "then_branch": _passing(program, name, "other", tensors[name]),
                        "else_branch": _passing(program, name, "computed", tensors[name]),
                    }
                    graph.node.append(make_node("If", [f"{name}/switch"], [name], **branches))
        graph.output.extend(program.describe(name) for name in outputs)
        self._session = program.compile(graph, steps)

    def run(self, feeds: Mapping[str, Any], replaced: Mapping[str, Any]) -> Values:
        switches = {f"{name}/switch": np.array(name in replaced) for name in self._tensors}
        others = {f"{name}/other": replaced.get(name, sample) for name, sample in self._tensors.items()}
        return self._session.run({**feeds, **switches, **others})


def _passing(program: Program, name: str, source: str, sample: Any) -> onnx.GraphProto:
    result = program.describe(name, sample, called=f"{name}/{source}/passed")
    return make_graph([make_node("Identity", [f"{name}/{source}"], [result.name])], source, [], [result])
