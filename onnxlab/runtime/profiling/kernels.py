"""The graph that the runtime executes, and the calls of its kernels in a trace."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import onnx

from onnxlab.graph.names import proto_subgraphs

Event = Mapping[str, Any]


class Weight(NamedTuple):
    dtype: int
    dims: tuple[int, ...]


@dataclass(eq=False)
class Kernel:
    """A node of the optimized graph."""

    name: str
    op: str
    domain: str = ""
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    activation: str = ""
    """The operator that it applies to its result."""
    bodies: Sequence["Plan"] = ()
    weights: Sequence[Weight] = ()

    def reads(self) -> Iterator[str]:
        """Its inputs, and those of the kernels inside it."""
        yield from self.inputs
        yield from (name for body in self.bodies for kernel in body.kernels for name in kernel.reads())


@dataclass(eq=False)
class Plan:
    """An optimized graph, with its kernels in the order in which they run."""

    kernels: list[Kernel] = field(default_factory=list)
    outputs: tuple[str, ...] = ()

    @classmethod
    def of(cls, graph: onnx.GraphProto, outer: Mapping[str, Weight] = {}) -> "Plan":
        weights = {**outer, **{w.name: Weight(w.data_type, tuple(w.dims)) for w in graph.initializer}}
        kernels = [
            Kernel(
                node.name,
                node.op_type,
                node.domain,
                tuple(filter(None, node.input)),
                tuple(filter(None, node.output)),
                next((a.s.decode() for a in node.attribute if a.name == "activation"), ""),
                [cls.of(body, weights) for body in proto_subgraphs(node)],
                [weights[name] for name in node.input if name in weights],
            )
            for node in graph.node
        ]
        return cls(kernels, tuple(info.name for info in graph.output))


@dataclass(eq=False)
class Call:
    """One execution of a kernel. Times are in microseconds."""

    event: Event
    inner: list["Call"]
    """What an If, a Loop or a Scan ran."""
    kernel: Kernel = field(init=False)

    @property
    def args(self) -> Event:
        args: Event = self.event["args"]
        return args

    @property
    def key(self) -> tuple[str, str]:
        """The kernel's name and operator. The trace makes a name up where there is none."""
        name, op = self.event["name"].removesuffix("_kernel_time"), self.args["op_name"]
        return "" if name == f"{op}_{self.args['node_index']}" else name, op

    @property
    def device(self) -> str:
        return str(self.args["provider"]).removesuffix("ExecutionProvider").lower()

    @property
    def own_time(self) -> int:
        return max(0, int(self.event["dur"] - sum(call.event["dur"] for call in self.inner)))

    def tensors(self, side: str) -> list[tuple[str, tuple[int, ...]]]:
        """The type and shape of each `input` or `output`, but for sequences and for weights that were repacked."""
        entries = self.args.get(f"{side}_type_shape", ())
        return [(type_, tuple(shape)) for entry in entries for type_, shape in entry.items()]


class Run(NamedTuple):
    start: int
    duration: int
    calls: list[Call]


def read_runs(events: Sequence[Event], plan: Plan) -> list[Run]:
    """The whole runs in a trace. A kernel that `plan` lacks is added to it."""
    runs: list[Run] = []
    calls: list[Call] = []
    for event in events:  # In the order in which they ended.
        if event["name"] == "model_run":
            _match(calls, [plan])
            runs.append(Run(event["ts"], event["dur"], calls))
            calls = []
        elif event.get("cat") == "Node" and event["name"].endswith("_kernel_time"):
            first = len(calls)
            while first and calls[first - 1].event["ts"] >= event["ts"]:
                first -= 1
            calls[first:] = [Call(event, calls[first:])]
    return runs


def all_calls(calls: Sequence[Call]) -> Iterator[Call]:
    for call in calls:
        yield call
        yield from all_calls(call.inner)


def _match(calls: Sequence[Call], plans: Sequence[Plan]) -> None:
    """Give each call its kernel. Kernels of one name and operator are told apart by their order."""
    keys = {call.key for call in calls}
    plans = sorted(plans, key=lambda plan: len(keys ^ {(kernel.name, kernel.op) for kernel in plan.kernels}))
    waiting: dict[tuple[str, str], list[Kernel]] = defaultdict(list)
    for kernel in reversed([kernel for plan in plans for kernel in plan.kernels]):
        waiting[kernel.name, kernel.op].append(kernel)
    found: dict[tuple[object, ...], Kernel] = {}
    for call in calls:
        if (place := (*call.key, call.args["node_index"])) not in found:
            if not waiting[call.key]:
                waiting[call.key].append(Kernel(*call.key))
                plans[0].kernels += waiting[call.key]
            found[place] = waiting[call.key].pop()
        call.kernel = found[place]
        if call.inner:
            call.kernel.bodies = call.kernel.bodies or [Plan()]
            _match(call.inner, call.kernel.bodies)
