"""Which kernels a device left to the CPU."""

from collections.abc import Iterator, Mapping

import onnx

from onnxlab.draw.markup import first
from onnxlab.draw.numbers import count
from onnxlab.errors import DeviceError
from onnxlab.runtime.devices import Device
from onnxlab.runtime.providers import CPU_PROVIDER, short_name

# GPU kernels give a shape in the host's memory, and these read all their inputs but the first from there.
_GIVES_ON_HOST = ("Shape", "Size")
_READS_ON_HOST = ("Expand", "Pad", "Reduce", "Reshape", "Resize", "Slice", "Split", "Squeeze", "Tile", "Unsqueeze")


def placement_notes(
    kernels: Mapping[str, list[tuple[str, str]]], device: Device, graph: onnx.GraphProto
) -> tuple[str, ...]:
    """Where the nodes of a session for `graph` are. Raises `DeviceError` if the device took none of them.

    The runtime records this after folding constants and before most fusions, so a profile has fewer kernels.
    """
    if device.is_cpu:
        return ()
    total = sum(map(len, kernels.values()))
    if not total:
        return ("No kernel ran: every output is an input or a constant.",)
    notes = []
    for provider, nodes in kernels.items():
        if provider != device.provider:
            where = "the CPU" if provider == CPU_PROVIDER else short_name(provider)
            listed = first([f"{name} ({op})" for name, op in nodes], 3)
            notes.append(f"{len(nodes):,} of {count(total, 'node')} landed on {where}: {listed}.")
    if device.provider not in kernels:
        raise DeviceError(
            f"Nothing would run on {device.name}, which has no kernel for these operators in these types. "
            f"{' '.join(notes)} Cast the model to float32 or float16, or choose another device."
        )
    if CPU_PROVIDER in kernels:
        placed = {name: provider == CPU_PROVIDER for provider, nodes in kernels.items() for name, _ in nodes}
        copied = _copied(graph, placed)
        notes.append(
            f"They cause about {len(copied):,} {'copy' if len(copied) == 1 else 'copies'} "
            f"between the CPU and {device.name}: {first(copied, 3)}."
            if copied
            else f"They seem to cause no copy between the CPU and {device.name}."
        )
    return tuple(notes) or (f"Every node is on {device.name}.",)


def _copied(graph: onnx.GraphProto, on_cpu: dict[str, bool]) -> list[str]:
    """The tensors that cross. The runtime adds its copies after it has recorded the placement, so this estimates."""
    fed = {info.name for info in graph.input}
    made_on_cpu: dict[str, bool] = {}
    sides_read: dict[str, bool] = {}
    copied: dict[str, None] = {}
    for node in _nodes(graph):
        if node.name not in on_cpu:
            # It was folded, removed, or replaced by a kernel of another name, which is taken to be where its input is.
            sides = [made_on_cpu.get(name, False) for name in node.input if name in made_on_cpu or name in fed]
            if sides and node.op_type not in _GIVES_ON_HOST:
                made_on_cpu |= dict.fromkeys(node.output, all(sides))
            continue
        for position, name in enumerate(node.input):
            reads_on_cpu = on_cpu[node.name] or (position > 0 and node.op_type.startswith(_READS_ON_HOST))
            if name in fed and sides_read.setdefault(name, reads_on_cpu) != reads_on_cpu:
                copied[name] = None  # An input is handed over once, on one side.
            if name and node.op_type not in _GIVES_ON_HOST and made_on_cpu.get(name, reads_on_cpu) != reads_on_cpu:
                copied[name] = None
        made_on_cpu |= dict.fromkeys(node.output, on_cpu[node.name] or node.op_type in _GIVES_ON_HOST)
    return list(copied)


def _nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _nodes(attribute.g)
        yield node
