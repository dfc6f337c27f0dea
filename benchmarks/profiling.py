"""Whether a profile can be trusted: its latency beside a hand-written loop's, and how much of it names a node.

python -m benchmarks.profiling [cpu | cuda | webgpu]
"""

import statistics
import sys
import time
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import onnxruntime as ort

import onnxlab as ol
from benchmarks.models import resnet
from tests.support.real import ADDRESSES, inputs_of

ROUNDS, REPEATS = 9, 10


def subjects() -> Iterator[tuple[str, ol.Model, dict[str, Any]]]:
    yield "MiniLM", ol.load(ADDRESSES["minilm"]), inputs_of("minilm")
    image = np.random.default_rng(0).normal(size=(1, 3, 224, 224)).astype(np.float32)
    yield "ResNet-18", ol.load(resnet()), {"pixel_values": image}


def by_hand(source: bytes, inputs: dict[str, Any], device: str) -> float:
    """The median milliseconds of a loop as ONNX Runtime's users write it. On a GPU it includes the copies."""
    options, providers = ort.SessionOptions(), ["CUDAExecutionProvider" if device == "cuda" else "CPUExecutionProvider"]
    if device == "webgpu":  # The profile before this has registered the plugin.
        options.add_provider_for_devices([d for d in ort.get_ep_devices() if "WebGpu" in d.ep_name][:1], {})
    session = ort.InferenceSession(source, options, None if device == "webgpu" else providers)
    times = []
    for _ in range(2 + REPEATS):
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[2:])


def main() -> None:
    (device,) = sys.argv[1:] or ["cpu"]
    for name, model, inputs in subjects():
        source, names = model.to_proto().SerializeToString(), {node.name for node in model.nodes}
        profiles, loops = [], []
        for _ in range(ROUNDS):  # In turns, so that other load on the machine hits both alike.
            profiles.append(model.profile(inputs, device=device, repeats=REPEATS, progress=False))
            loops.append(by_hand(source, inputs, device))
        ratios = [profile.latency_ms / loop for profile, loop in zip(profiles, loops, strict=True)]
        tables = [profile.nodes for profile in profiles]
        named = min(t.time_ms[t.node.isin(names)].sum() / t.time_ms.sum() for t in tables)
        own = min(t.time_ms[t.covers.map(bool)].sum() / t.time_ms.sum() for t in tables)
        alarms = sum(not a.versus(b).within_noise for a, b in pairwise(profiles))
        print(f"{name} on {device}: the loop takes {statistics.median(loops):.1f} ms")
        print(f"  latency_ms: {statistics.median(ratios):.2f} times that (from {min(ratios):.2f} to {max(ratios):.2f})")
        print(f"  kernel time under a node's name: at least {named:.1%}; in a node's own work: {own:.1%}")
        print(f"  successive profiles that `versus` calls different: {alarms} of {ROUNDS - 1}")


if __name__ == "__main__":
    main()
