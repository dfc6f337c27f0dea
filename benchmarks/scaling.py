"""How the time of a first float16 run grows with the number of nodes.

python -m benchmarks.scaling
"""

import time

import numpy as np

from tests.support.quantized import with_weights


def seconds(nodes: int) -> float:
    layers = range(nodes // 5)
    step = "m{0} = MatMul (t{0}, w{0}) a{0} = Add (m{0}, b{0}) h{0} = Tanh (a{0}) i{0} = Identity (h{0}) "
    body = " ".join((step + "t{1} = Add (i{0}, t{0})").format(i, i + 1) for i in layers)
    shapes = {f"{name}{i}": shape for i in layers for name, shape in (("w", (8, 8)), ("b", (8,)))}
    half = with_weights(f"g (float[N,8] t0) => (float[N,8] t{len(layers)}) {{ {body} }}", shapes, 0.01).cast("float16")
    start = time.perf_counter()
    half.run(np.ones((2, 8)))
    return time.perf_counter() - start


if __name__ == "__main__":
    seconds(5)
    small = seconds(5_000)
    for nodes in (20_000, 50_000):
        print(
            f"{nodes:,} nodes: {(taken := seconds(nodes)):.1f} s, {taken / small:.1f} times that of 5,000", flush=True
        )
