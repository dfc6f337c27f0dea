"""Which of the model's nodes each kernel does the work of.

Most tensors of the optimized graph carry one of the model's own, if in another layout, type or memory. The nodes
between those that a kernel reads and those that it writes are the ones that it replaces.
"""

import re
from collections import ChainMap, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import onnx_ir as ir

from onnxlab.graph.walk import bodies, is_op, read_values
from onnxlab.runtime.profiling.kernels import Kernel, Plan
from onnxlab.runtime.profiling.source import Source

COPIES = ("MemcpyToHost", "MemcpyFromHost")
CONVERSIONS = (*COPIES, "Cast", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "ReorderInput", "ReorderOutput")
"""What the optimizer puts around a kernel to hand it a tensor in the form that it wants."""

_NAMED_AFTER_NODE = re.compile(r"<n\d+>(_token_\d+)*(?:_out(\d+))?(_token_\d+)*")


@dataclass
class Mapped:
    covers: dict[Kernel, list[ir.Node]] = field(default_factory=dict)
    """In the model's order. A conversion covers no node."""
    serves: dict[Kernel, Kernel] = field(default_factory=dict)
    """For a conversion, the kernel that makes it necessary."""
    beside: dict[Kernel, ir.Node] = field(default_factory=dict)
    """For a conversion that serves no kernel, the node next to it."""


def map_kernels(source: Source, plan: Plan) -> Mapped:
    mapped = Mapped()
    _Mapper(source, plan, {}, mapped).run()
    return mapped


class _Mapper:
    def __init__(self, source: Source, plan: Plan, outer: Mapping[str, ir.Value | None], mapped: Mapped) -> None:
        self._source, self._plan, self._mapped = source, plan, mapped
        self._carried: ChainMap[str, ir.Value | None] = ChainMap({}, dict(outer))
        self._writer = {name: kernel for kernel in plan.kernels for name in kernel.outputs}
        self._readers: dict[str, list[Kernel]] = defaultdict(list)
        for kernel in plan.kernels:
            for name in kernel.reads():
                self._readers[name].append(kernel)

    def run(self) -> None:
        kernels, covers = self._plan.kernels, self._mapped.covers
        for kernel in kernels:
            self._carried.update({name: self._identify(kernel, i) for i, name in enumerate(kernel.outputs)})
        computed = set(self._values(self._carried))
        for kernel in kernels:
            covers[kernel] = []
            if results := self._values(kernel.outputs):
                self._cover(kernel, results, computed)
            for body in kernel.bodies:
                _Mapper(self._source, body, self._carried, self._mapped).run()
        for kernel in kernels:
            node = None if covers[kernel] else self._namesake(kernel)
            if node is not None and (kernel.op not in CONVERSIONS or kernel.name == node.name):
                covers[kernel] = [node]
        for kernel in kernels:
            if not covers[kernel]:
                self._blame(kernel)

    def _value(self, name: str) -> ir.Value | None:
        return self._carried[name] if name in self._carried else self._source.value_in(name)

    def _values(self, names: Iterable[str]) -> list[ir.Value]:
        return [value for value in map(self._value, names) if value is not None]

    def _namesake(self, kernel: Kernel) -> ir.Node | None:
        """The node after which, or after whose result, `kernel` is named."""
        value = self._source.value_in(kernel.name)
        return self._source.node_in(kernel.name) or (value.producer() if value else None)

    def _identify(self, kernel: Kernel, index: int) -> ir.Value | None:
        """The model's tensor that an output of `kernel` carries."""
        name, node = kernel.outputs[index], self._source.node_in(kernel.name)
        if (value := self._source.value_in(name)) is not None:
            return value
        if kernel.op in CONVERSIONS and not (node and node.op_type == kernel.op):
            return self._value(kernel.inputs[0])
        if (match := _NAMED_AFTER_NODE.fullmatch(name)) and (last := self._source.node_in(name)):
            return _output(last, int(match[2] or index))
        if kernel.domain == "com.microsoft.nchwc" and (value := self._source.value_in(kernel.name)) is not None:
            # It got its name before it took in an Add, as its fourth input, and an activation.
            return _activated(_after(value, "Add", "Sum") if len(kernel.inputs) == 4 else value, kernel.activation)
        if node is not None and node.op_type == kernel.op and "Fusion" not in kernel.name:
            return value if (value := _output(node, index)) is None else _activated(value, kernel.activation)
        return None

    def _cover(self, last: Kernel, results: list[ir.Value], computed: Collection[ir.Value]) -> None:
        """Kernels that hand `last` tensors which the model lacks do the same nodes' work together with it."""
        team = [last]
        for kernel in team:
            writers = (self._writer.get(name) for name in kernel.inputs if self._value(name) is None)
            team += [writer for writer in dict.fromkeys(writers) if writer and writer not in team]
        given = set(self._values(name for kernel in team for name in kernel.reads()))
        if last.op in CONVERSIONS:
            results = [value for value in results if value not in given]
        results = [_in_branch(value, last) for value in results]
        named = {node for kernel in team if (node := self._namesake(kernel))}
        nodes = self._between(given, results, computed, named)
        for kernel in [kernel for kernel in team if kernel.op not in CONVERSIONS] or [last]:
            self._mapped.covers[kernel] = self._mapped.covers[kernel] or nodes

    def _between(
        self, given: set[ir.Value], results: list[ir.Value], computed: Collection[ir.Value], named: set[ir.Node]
    ) -> list[ir.Node]:
        ends = {node for value in results if (node := value.producer())}
        found, pending = set(ends), list(ends)
        while pending:
            reads = (value for value in read_values(pending.pop()) if value not in given and value not in computed)
            fresh = {node for value in reads if (node := value.producer())} - found
            found |= fresh
            pending += fresh
        # What does not follow from the kernel's inputs was folded into a constant, or is a duplicate of another node.
        nodes, reached = [], set(given)
        for node in sorted(found, key=self._source.order.__getitem__):
            follows = not is_op(node, "Shape", "Size") and not reached.isdisjoint(read_values(node))
            if follows or node in ends or node in named:
                nodes.append(node)
                reached.update(node.outputs)
        return [node for node in nodes if not is_op(node, "Identity", "Dropout")] or nodes

    def _blame(self, kernel: Kernel) -> None:
        """A conversion serves the kernel that reads its result, unless it undoes what the one before it did."""
        undoes = kernel.op == "MemcpyFromHost" or (
            kernel.op != "MemcpyToHost" and any(name in self._source.values for name in kernel.outputs)
        )
        for backwards in (undoes, not undoes):
            if (cause := next(self._neighbours(kernel, backwards), None)) is not None:
                self._mapped.serves[kernel] = cause
                return
        for value in self._values((*kernel.inputs, *kernel.outputs)):
            if (node := value.producer() or next(iter(value.consumers()), None)) is not None:
                self._mapped.beside[kernel] = node

    def _neighbours(self, kernel: Kernel, backwards: bool) -> Iterator[Kernel]:
        """The nearest kernels in one direction that cover a node."""
        line = [kernel]
        for step in line:
            if self._mapped.covers[step]:
                yield step
            elif backwards:
                line += [self._writer[name] for name in step.inputs if name in self._writer]
            else:
                line += [reader for name in step.outputs for reader in self._readers[name]]


def _output(node: ir.Node, index: int) -> ir.Value | None:
    return next(iter([value for value in node.outputs if value.name][index:]), None)


def _after(value: ir.Value, *ops: str) -> ir.Value:
    """The result of the reader of `value` that is one of `ops`, or else `value`."""
    for reader in value.consumers():
        if is_op(reader, *ops):
            return reader.outputs[0]
        if is_op(reader, "Identity", "Dropout") and (later := _after(reader.outputs[0], *ops)) is not reader.outputs[0]:
            return later
    return value


def _activated(value: ir.Value, activation: str) -> ir.Value:
    if not activation or ((node := value.producer()) is not None and node.op_type == activation):
        return value
    return _after(value, activation, *(["Mul"] if activation == "HardSwish" else []))  # It is x * HardSigmoid(x).


def _in_branch(value: ir.Value, kernel: Kernel) -> ir.Value:
    """An If whose condition is constant gives way to one branch, whose last kernel then writes the If's result."""
    node = value.producer()
    if node is None or not is_op(node, "If") or (kernel.op == "If" and "_if_" not in kernel.name):
        return value
    ends = {name: body.outputs[value.index() or 0] for name, body in bodies(node)}
    taken = [name for name in ends if name in kernel.name]
    taken = taken or [name for name, end in ends.items() if (last := end.producer()) and last.op_type in kernel.op]
    if len(taken) != 1:
        return value
    return ends[taken[0]] if kernel.op == "If" else _in_branch(ends[taken[0]], kernel)
