"""What a repeated `run` costs, in float32 and faithfully in 16 bits, beside a bare ONNX Runtime session.

python -m benchmarks.run_cost
"""

import statistics
import time
from collections.abc import Callable
from functools import partial

import onnxruntime as ort

from benchmarks.profiling import subjects

ROUNDS, REPEATS = 15, 3


def seconds(work: Callable[[], object]) -> float:
    time.sleep(0.1)  # A session's threads spin for a while after its run, and would slow the other's.
    times = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def ratio(ours: Callable[[], object], bare: Callable[[], object]) -> str:
    """In turns, so that other load on the machine hits both alike."""
    pairs = [(seconds(ours), seconds(bare)) for _ in range(ROUNDS)]
    low, middle, high = statistics.quantiles(a / b for a, b in pairs)
    plain = 1000 * statistics.median(b for _, b in pairs)
    return f"{middle:.2f} times a bare float32 run of {plain:.0f} ms (quartiles {low:.2f} and {high:.2f})"


def main() -> None:
    for name, model, inputs in subjects():
        session = ort.InferenceSession(model.to_proto().SerializeToString(), providers=["CPUExecutionProvider"])
        for dtype in ("float32", "float16", "bfloat16"):
            ours = partial((model if dtype == "float32" else model.cast(dtype)).run, inputs)
            print(f"{name}, {dtype}: {ratio(ours, partial(session.run, None, inputs))}", flush=True)


if __name__ == "__main__":
    main()
