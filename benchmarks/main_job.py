"""Time each step of the main job on published models, as a ratio to a peer in the same run.

pip install onnxconverter-common sympy
python -m benchmarks.main_job [minilm] [piper] [kokoro]
"""

import logging
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import onnx
import onnxruntime as ort
from onnxconverter_common import float16 as converter_common
from onnxruntime.transformers import float16 as ort_transformers

import onnxlab as ol
from benchmarks.models import chain
from tests.support.real import ADDRESSES, inputs_of


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median of `repeats` runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def loads(path: Path) -> bool:
    try:
        ort.InferenceSession(path)
    except Exception:  # ONNX Runtime's errors have no common base.
        return False
    return True


def casts(source: Path, target: Path) -> None:
    def peer(convert: Callable[..., onnx.ModelProto]) -> None:
        onnx.save(convert(onnx.load(source), keep_io_types=True), target)

    ways = {
        "onnxlab": lambda: ol.load(source).cast("float16").save(target),
        "onnxruntime.transformers": partial(peer, ort_transformers.convert_float_to_float16),
        "onnxconverter-common": partial(peer, converter_common.convert_float_to_float16),
    }
    times = {}
    for name, work in ways.items():
        times[name] = seconds(work, 5)
        ratio = times[name] / times["onnxlab"]
        print(f"  cast, {name}: {times[name]:.2f} s, {ratio:.1f} times ours; loads: {loads(target)}")


def runs(name: str, source: Path) -> None:
    model, inputs = ol.load(source), inputs_of(name)
    half, session = model.cast("float16"), ort.InferenceSession(source)
    session.run(None, inputs)
    plain = seconds(partial(session.run, None, inputs), 5)
    print(f"  plain float32 run: {plain:.3f} s")
    start = time.perf_counter()
    report = ol.compare(model, half, inputs, progress=False)
    took = time.perf_counter() - start
    print(f"  compare: {took:.0f} s, {took / plain:.0f} plain runs; {report!r:.60} {report.notes[0]}")


def scaling(folder: Path) -> None:
    times = []
    for blocks in (1_000, 10_000):
        onnx.save(chain(blocks), folder / "chain.onnx")
        times.append(seconds(lambda: ol.load(folder / "chain.onnx").cast("float16").save(folder / "half.onnx"), 3))
    print(f"cast of 50,000 nodes: {times[1]:.1f} s, {times[1] / times[0]:.1f} times that of 5,000")


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    ort.set_default_logger_severity(4)
    for name in sys.argv[1:] or ADDRESSES:
        print(name)
        with tempfile.TemporaryDirectory() as folder:
            source = ol.load(ADDRESSES[name]).save(Path(folder) / "model.onnx")
            casts(source, Path(folder) / "half.onnx")
            runs(name, source)
    with tempfile.TemporaryDirectory() as folder:
        scaling(Path(folder))


if __name__ == "__main__":
    main()
