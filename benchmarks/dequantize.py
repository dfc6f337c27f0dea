"""How well the findings in an INT8 model tell which layers to dequantize, and what autocast makes of them.

python -m benchmarks.dequantize
"""

import time

import numpy as np
import onnxruntime as ort

import onnxlab as ol
from tests.support.models import distance
from tests.support.real import ADDRESSES, INT8_MINILM, inputs_of

DRAWS = 10


def main() -> None:
    """Dequantize the first findings, or as many layers drawn at random."""
    ort.set_default_logger_severity(4)
    model, twin, inputs = ol.load(ADDRESSES["minilm"]), ol.load(INT8_MINILM), inputs_of("minilm")
    expected, rng = next(iter(model.run(inputs).values())), np.random.default_rng(0)

    def error(layers: list[str]) -> float:
        return distance(expected, next(iter(twin.dequantize(layers, reference=model).run(inputs).values())))

    ranked = [culprit.node for culprit in ol.compare(model, twin, inputs, progress=False).culprits]
    layers = [node.name for node in twin.select(op="MatMulInteger") | twin.select(name="*_embeddings/Gather")]
    print(f"int8: error {error([]):.3f}, with {len(ranked)} findings among {len(layers)} layers")
    for size in (1, 4, 8):
        drawn = sorted(error(rng.choice(layers, size, replace=False).tolist()) for _ in range(DRAWS))
        print(
            f"  first {size}: {error(ranked[:size]):.3f}; at random: median {np.median(drawn):.3f}, best {drawn[0]:.3f}"
        )
    start = time.perf_counter()
    found = ol.autocast(twin, inputs, reference=model, tolerance=0.1, progress=False)
    print(f"  autocast to 0.1: {found!r}, {found.weight_share:.0%} of the weights, {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
