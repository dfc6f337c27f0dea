"""What autocast reaches on published models, how long it takes, and how its fix does on inputs that it never saw.

python -m benchmarks.autocast [minilm] [piper] [kokoro] [samples] [int8]
"""

import statistics
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime as ort

import onnxlab as ol
from tests.support.models import distance
from tests.support.real import ADDRESSES, INT8_MINILM, inputs_of

OTHERS = 8
DRAWS = 10


def other_inputs(name: str, seed: int) -> dict[str, np.ndarray]:
    """Other tokens and, for Kokoro, another voice. Piper's phonemes lie between pads, a start and an end."""
    inputs, rng = inputs_of(name, seed), np.random.default_rng(seed)
    if name == "piper":
        inputs["input"][0, 2:-1:2] = rng.integers(14, 60, 6)
    if name == "kokoro":
        inputs["input_ids"][0, 1:-1] = rng.permutation(inputs["input_ids"][0, 1:-1])
    return inputs


def fix(name: str, samples: int = 1) -> None:
    model, inputs = ol.load(ADDRESSES[name]), inputs_of(name)
    given = [inputs, *(other_inputs(name, OTHERS + seed) for seed in range(1, samples))]
    with tempfile.TemporaryDirectory() as folder:
        session = ort.InferenceSession(model.save(Path(folder) / "model.onnx"))
        plain = statistics.median(timeit.repeat(partial(session.run, None, inputs), number=1, repeat=6)[1:])
        start = time.perf_counter()
        found = ol.autocast(model, given, progress=False)
        took = time.perf_counter() - start
        ort.InferenceSession(found.model.save(Path(folder) / "fixed.onnx"))
    print(f"{name}, given {samples}: {found!r}, which loads in plain ONNX Runtime")
    print(f"  {took:.0f} s, or {took / plain:,.0f} plain runs of {plain:.3f} s")
    print(f"  weights {found.weight_share:.2%}, arithmetic {found.arithmetic_share:.1%}, {found.casts_added} Casts")
    errors, spectra, output = [], [], model.outputs[0].name
    for sample in (other_inputs(name, seed) for seed in range(1, OTHERS + 1)):
        expected, actual = {output: session.run(None, sample)[0]}, found.model.run(sample)
        is_alike = expected[output].shape == actual[output].shape
        errors.append(distance(expected[output], actual[output]) if is_alike else np.inf)
        spectra += [ol.metrics.spectrum(expected, actual)] if name != "minilm" else []
    for label, values in {"error": errors, "spectrum": spectra}.items():
        print(f"  {label} on other inputs: {' '.join(f'{value:.1e}' for value in sorted(values))}")


def int8() -> None:
    """Dequantize the first findings, or as many layers drawn at random."""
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


def main() -> None:
    ort.set_default_logger_severity(4)
    parts = {name: partial(fix, name) for name in ADDRESSES} | {"samples": partial(fix, "piper", 8), "int8": int8}
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
