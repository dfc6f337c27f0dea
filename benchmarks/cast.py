"""Time a cast to float16, file to file, beside ONNX Runtime's converter.

python -m benchmarks.cast MODEL.onnx...
"""

import gc
import logging
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16

import onnxlab as ol


def ours(source: Path, target: Path) -> None:
    ol.load(source).cast("float16").save(target)


def theirs(source: Path, target: Path) -> None:
    onnx.save(convert_float_to_float16(onnx.load(source), keep_io_types=True), target)


def main() -> None:
    warnings.simplefilter("ignore")
    logging.disable()
    for source in map(Path, sys.argv[1:]):
        times: dict[object, list[tuple[float, float]]] = {ours: [], theirs: []}
        for convert in (ours, theirs) * 5:  # In turns, so that a busy machine slows both.
            with tempfile.TemporaryDirectory() as folder:
                gc.collect()
                wall, cpu = time.perf_counter(), time.process_time()
                convert(source, Path(folder) / "half.onnx")
                times[convert].append((time.perf_counter() - wall, time.process_time() - cpu))
        (wall, cpu), (peer_wall, peer_cpu) = (map(statistics.median, zip(*t, strict=True)) for t in times.values())
        print(
            f"{source.name}: {wall:.3g} s, {cpu:.3g} s of CPU; "
            f"the peer takes {peer_wall / wall:.1f} and {peer_cpu / cpu:.1f} times as long",
            flush=True,
        )


if __name__ == "__main__":
    main()
