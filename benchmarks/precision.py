"""Time and peak memory of `compare`, beside Polygraphy, and whether its findings hold on published models.

pip install polygraphy
python -m benchmarks.precision [peer] [batch] [image] [heavy] [planted] [int8]
"""

import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

import onnxlab as ol
from benchmarks.memory import PeakMemory
from benchmarks.models import heavy
from tests.support.planted import places, plant
from tests.support.quantized import with_weights
from tests.support.real import ADDRESSES, INT8_MINILM, inputs_of

Inputs = dict[str, np.ndarray]
Work = Callable[[], str]


def ours(reference: Path, candidate: Path, inputs: Inputs) -> Work:
    import pandas  # noqa: F401  # Imports are not timed, on either side.

    compare = ol.compare

    def work() -> str:
        report = compare(reference, candidate, inputs, progress=False)
        return f"{len(report.tensors)} tensors, error {report.error:.2g}"

    return work


def polygraphy(reference: Path, candidate: Path, inputs: Inputs) -> Work:
    """What `polygraphy run --onnxrt --onnx-outputs mark all` does, for two models."""
    from polygraphy import constants
    from polygraphy.backend.onnx import BytesFromOnnx, ModifyOutputs, OnnxFromPath
    from polygraphy.backend.onnxrt import OnnxrtRunner, SessionFromOnnx
    from polygraphy.comparator import Comparator, CompareFunc

    def work() -> str:
        marked = (ModifyOutputs(OnnxFromPath(str(path)), outputs=constants.MARK_ALL) for path in (reference, candidate))
        runners = [OnnxrtRunner(SessionFromOnnx(BytesFromOnnx(model))) for model in marked]
        with Path(os.devnull).open("w") as sink, redirect_stdout(sink), np.errstate(all="ignore"):
            results = Comparator.run(runners, data_loader=[inputs])
            Comparator.compare_accuracy(results, compare_func=CompareFunc.simple(rtol=1e-2, atol=1e-2))
        return f"{len(results[0][1][0])} tensors"

    return work


def plain(reference: Path, candidate: Path, inputs: Inputs) -> Work:
    return lambda: f"{len(ort.InferenceSession(reference).run(None, inputs))} output"


def _measure(prepare: Callable[[], Work]) -> tuple[float, float, str]:
    work = prepare()
    with PeakMemory() as peak:
        start = time.perf_counter()
        text = work()
        seconds = time.perf_counter() - start
    return seconds, peak.bytes / 1e9, text


def measured(way: Callable[..., Work], *arguments: object, repeats: int = 1) -> tuple[float, float]:
    """Median seconds and peak gigabytes, each run in a fresh process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        times, peaks, texts = zip(*pool.map(_measure, [partial(way, *arguments)] * repeats), strict=True)
    seconds, peak = statistics.median(times), statistics.median(peaks)
    print(f"  {way.__name__}: {seconds:.1f} s, {peak:.2f} GB; {texts[0]}", flush=True)
    return seconds, peak


def files(model: ol.Model, folder: Path) -> tuple[Path, Path]:
    return model.save(folder / "model.onnx"), model.cast("float16").save(folder / "half.onnx")


def peer(folder: Path) -> None:
    job = *files(ol.load(ADDRESSES["minilm"]), folder), inputs_of("minilm")
    own, other = measured(ours, *job, repeats=3), measured(polygraphy, *job)
    print(f"  {other[0] / own[0]:.1f} times as fast, in {own[1] / other[1]:.2f} of the memory")


def batch(folder: Path) -> None:
    inputs = {name: np.tile(value, (10, 1)) for name, value in inputs_of("minilm").items()}
    job = *files(ol.load(ADDRESSES["minilm"]), folder), inputs
    measured(ours, *job)
    measured(plain, *job)


def image(folder: Path) -> None:
    """Four convolutions on 2048 x 2048 pixels that overflow. Each inner tensor takes 268 MB."""
    rng, widths = np.random.default_rng(0), [3, 16, 16, 16, 3]
    body = " ".join(f"c{i} = Conv <pads = [1, 1, 1, 1]> (r{i}, w{i}) r{i + 1} = Relu (c{i})" for i in range(4))
    weights = {f"w{i}": rng.normal(0, (2 / 9 / widths[i]) ** 0.5, (widths[i + 1], widths[i], 3, 3)) for i in range(4)}
    model = with_weights(f"g (float[1,3,H,W] r0) => (float[1,3,H,W] r4) {{ {body} }}", weights)
    job = *files(model, folder), {"r0": rng.random((1, 3, 2048, 2048), np.float32) * 3e4}
    own, bare = measured(ours, *job), measured(plain, *job)
    print(f"  {own[1] / (2 * bare[1] + 2**30 / 1e9):.2f} of the budget")


def over_two_gigabytes(folder: Path) -> None:
    source = heavy(folder / "heavy.onnx", layers=36, seeded=True)
    half = ol.load(source).cast("float16").save(folder / "half.onnx", external_data=True)
    job = source, half, {"t0": np.random.default_rng(0).normal(size=(8, 4096)).astype(np.float32)}
    measured(ours, *job)
    measured(plain, *job)


def planted(folder: Path, trials: int = 40) -> None:
    model, first = ol.load(ADDRESSES["minilm"]), 0
    inputs = {name: value[:2, 68:116] for name, value in inputs_of("minilm").items()}
    for index, node in enumerate(random.Random(0).sample(places(model), trials)):
        kind = ("overflow", "underflow")[index % 2]
        faulty, place = plant(model, node, kind, inputs)
        report = ol.compare(faulty, faulty.cast("float16"), inputs, progress=False)
        if report.culprits and report.culprits[0].node in place and report.culprits[0].kind == kind:
            first += 1
        else:
            print(f"  missed {kind} at {node}: {report!r}", flush=True)
    print(f"  {first} of {trials} planted faults come first, with their kind")


def int8(folder: Path) -> None:
    model, inputs = ol.load(ADDRESSES["minilm"]), inputs_of("minilm")
    twin = ol.load(INT8_MINILM)
    expected = model.run(inputs)["last_hidden_state"]

    def error_without(nodes: list[str]) -> float:
        session = ort.InferenceSession(twin.dequantize(nodes, reference=model).to_proto().SerializeToString())
        return float(np.linalg.norm(session.run(None, inputs)[0] - expected) / np.linalg.norm(expected))

    report = ol.compare(model, twin, inputs, progress=False)
    ranked = [culprit.node for culprit in report.culprits]
    every = [*(node.name for node in twin.select(op="MatMulInteger")), *(n for n in ranked if n.endswith("Gather"))]
    print(f"  error {report.error:.3f}, {len(ranked)} findings")
    alone = [error_without([other for other in every if other != node]) for node in ranked]
    agreement = np.corrcoef(range(len(ranked)), np.argsort(np.argsort(alone)[::-1]))[0, 1]
    print(f"  rank correlation with the error of each layer quantized alone: {agreement:.3f}")


PARTS = {"peer": peer, "batch": batch, "image": image, "heavy": over_two_gigabytes, "planted": planted, "int8": int8}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(part, flush=True)
        with tempfile.TemporaryDirectory() as place:
            PARTS[part](Path(place))
