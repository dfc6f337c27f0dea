"""What a repeated `run` costs, in float32 and faithfully in 16 bits, beside a bare ONNX Runtime session.

python -m benchmarks.run_cost
"""

import gc
import statistics
import time
from collections.abc import Callable
from functools import partial

import onnxruntime as ort

from benchmarks.profiling import subjects

ROUNDS, REPEATS = 7, 5
DTYPES = ("float32", "float16", "bfloat16")


def seconds(work: Callable[[], object]) -> float:
    """The median after a warm-up. No other session may be alive: its threads would compete for the same cores."""
    gc.collect()
    times = []
    for _ in range(2 + REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def main() -> None:
    bare_session = partial(ort.InferenceSession, providers=["CPUExecutionProvider"])
    for name, model, inputs in subjects():
        source, bare, ratios = model.to_proto().SerializeToString(), [], {dtype: [] for dtype in DTYPES}
        for _ in range(ROUNDS):  # In turns, so that other load on the machine hits all alike.
            bare.append(seconds(partial(bare_session(source).run, None, inputs)))
            for dtype in DTYPES:  # Each cast is a new model, whose session goes with it.
                ratios[dtype].append(seconds(partial(model.cast(dtype).run, inputs)) / bare[-1])
        print(f"{name}: a bare float32 run takes {1000 * statistics.median(bare):.0f} ms")
        for dtype, each in ratios.items():
            low, middle, high = statistics.quantiles(each)
            print(f"  {dtype}: {middle:.2f} times that (quartiles {low:.2f} and {high:.2f})", flush=True)


if __name__ == "__main__":
    main()
